"""For Jupyter and its kin: one output that updates in place."""

from html import escape
from typing import Any

from traineta.forecast.status import Status
from traineta.views import wording


class Notebook:
    """The view for a notebook."""

    gap_s = 0.25

    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, status: Status) -> None:
        fraction = status.forecast.fraction
        value = "" if fraction is None else f' value="{fraction:.4f}"'
        progress = escape(" · ".join(wording.progress(status)))
        outlook = escape(" · ".join(wording.outlook(status)))
        part = escape(" · ".join(wording.present_part(status)))
        part_row = f"<br><small>{part}</small>" if part else ""
        html = (
            f"<div><b>{escape(status.name)}</b> "
            f'<progress{value} style="width:14em;vertical-align:middle"></progress> '
            f"{progress}<br>{outlook}{part_row}</div>"
        )
        self._display(html, wording.one_line(status))

    def finish(self, status: Status) -> None:
        line = wording.closing(status)
        self._display(f"<div>{escape(line)}</div>", line)

    def close(self) -> None:
        """Does nothing, since the output stays in its cell."""

    def _display(self, html: str, text: str) -> None:
        from IPython.display import display

        bundle = {"text/html": html, "text/plain": text}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
