"""`traineta report`"""

import json
import re
import time
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options
from traineta.forecast.engine import Engine
from traineta.forecast.hindsight import Hindsight
from traineta.forecast.methods import METHODS, method_named
from traineta.logs.run import Overrides
from traineta.logs.watching import assumptions_of, latest_run, sighting_of
from traineta.stopping.rules import Patience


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
    """Write one HTML page on a run: its curve, its forecasts, and how right they were."""
    from traineta.views.report.page import Subject, page_of

    overrides = Overrides(metric, mode, patience, min_delta, max_epochs)
    run = latest_run(path, overrides, to_the_end=True)
    started, rule = run.state.started, run.state.plan.stop
    stem = re.sub(r"\W+", "-", started.name).strip("-")[:60] or "run"
    output = output or Path(f"{stem}-report.html")
    if output.suffix.lower() not in (".html", ".htm") and output.is_file():
        raise ValueError(f"{output} is there already, and is no page; pass another --output")
    method = method_named(started.method if started.method in METHODS else "auto")
    subject = Subject(
        past=Hindsight(started, list(run.record()), method),
        now=sighting_of(run, Engine(method), time.time()).status,
        metric=run.metric or "Reported values",
        rule=rule or Patience(1, min_delta or 0, run.mode),
        has_rule=rule is not None,
        is_timed=run.is_timed,
        notes=assumptions_of(run),
    )
    output.write_text(page_of(subject), encoding="utf-8", errors="replace")
    print(json.dumps({"output": str(output)}) if as_json else output)
