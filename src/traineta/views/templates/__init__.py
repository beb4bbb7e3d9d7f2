"""The HTML of the report and of the dashboard. All that is filled in is escaped."""

import base64
import hashlib
from datetime import datetime, timezone
from importlib.resources import files

import jinja2
from markupsafe import Markup

from traineta.forecast.forecast import later
from traineta.views import list_wording, wording

_EPOCH = datetime.fromtimestamp(0, timezone.utc)
_FOLDER = files(__package__)
_SCRIPT = "".join(
    (_FOLDER / name).read_text() for name in ("local_times.js", "hover.js", "sort.js")
)
_SCRIPT_HASH = base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode()
# A page may use its own styles, and run the one script that stands in it.
CONTENT_POLICY = (
    "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    f"script-src 'sha256-{_SCRIPT_HASH}'"
)


def _moment(posix_s: float, form: str = "") -> Markup:
    """A time that the browser rewrites in its own zone. `form` is as local_times.js has it."""
    moment = later(later(_EPOCH, 0), posix_s)
    return Markup('<time datetime="{}" data-form="{}">{}</time>').format(
        moment.isoformat(timespec="seconds"), form, f"{moment:%Y-%m-%d %H:%M %Z}"
    )


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {
    "at_least": wording.at_least,
    "chance": wording.chance,
    "duration": wording.duration,
    "moment": _moment,
    "not_counted": wording.not_counted,
    "place": wording.place,
    "printable": wording.printable,
}
TEMPLATES.globals |= {
    "content_policy": CONTENT_POLICY,
    "listing": list_wording,
    "inline_script": Markup(_SCRIPT),
}
