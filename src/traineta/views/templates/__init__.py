"""The HTML of the report and of the dashboard. All that is filled in is escaped."""

import jinja2

from traineta.views import wording

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {"duration": wording.duration, "printable": wording.printable}
