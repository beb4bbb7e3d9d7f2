"""`traineta report`"""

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
    run = latest_run(path, overrides, to_the_end=True, sinks=(record := EventList(),))
    stem = re.sub(r"\W+", "-", run.state.started.name).strip("-")[:60] or "run"
    output = output or Path(f"{stem}-report.html")
    if output.suffix.lower() not in (".html", ".htm") and output.is_file():
        raise TrainetaError(f"{output} is there already, and is no page; pass another --output")
    report = report_data(run, record.events, time.time(), min_delta)
    output.write_text(render_report(report), encoding="utf-8", errors="replace")
    print(json.dumps({"output": str(output)}) if as_json else output)
