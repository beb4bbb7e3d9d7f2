"""`traineta report`: one HTML page on a run."""

import json
import re
import time
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError


def report(
    path: options.LogPath,
    metric: options.Metric = None,
    mode: options.Direction = None,
    patience: options.Patience = None,
    min_delta: options.MinDelta = None,
    max_epochs: options.MaxEpochs = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, NAME-report.html here.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Write one HTML page on a run, to share."""
    from traineta.logs.reporting import report_data
    from traineta.logs.watching import latest_run
    from traineta.loops.overrides import Overrides
    from traineta.session.sinks.event_list import EventList
    from traineta.views.report.page import render_report

    overrides = Overrides(metric, mode, patience, min_delta, max_epochs)
    record = EventList()
    run = latest_run(path, overrides, to_the_end=True, sinks=(record,))
    if output is None:
        output = _default_output(run.state.started.name)
    is_named_as_a_page = output.suffix.lower() in (".html", ".htm")
    if not is_named_as_a_page and output.is_file():
        raise TrainetaError(f"{output} is there already, and is no page; pass another --output")
    page = render_report(report_data(run, record.events, time.time(), min_delta))
    output.write_text(page, encoding="utf-8", errors="replace")
    if as_json:
        print(json.dumps({"output": str(output)}))
    else:
        print(output)


def _default_output(run_name: str) -> Path:
    """A file in the working folder, such as vision-train-report.html for "vision/train"."""
    stem = re.sub(r"\W+", "-", run_name).strip("-")[:60]
    return Path(f"{stem or 'run'}-report.html")
