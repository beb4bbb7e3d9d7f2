"""`traineta report`: one HTML page on a run."""

import hashlib
import json
import os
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
    signature = _signature(run.path)
    if output is None:
        output = _default_output(run.state.started.name, signature)
    is_named_as_a_page = output.suffix.lower() in (".html", ".htm")
    if not is_named_as_a_page and output.is_file():
        raise TrainetaError(f"{output} is there already, and is no page; pass another --output")
    page = render_report(report_data(run, record.events, time.time(), min_delta))
    output.write_text(page + signature, encoding="utf-8", errors="replace")
    if as_json:
        print(json.dumps({"output": str(output)}))
    else:
        print(output)


def _signature(log: Path) -> str:
    """The last line of a report, which tells its log from others of the same name."""
    from traineta.logs.readers.optuna_storage import without_login

    place = log.resolve() if log.exists() else without_login(log)
    digest = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
    return f"\n<!-- log {digest} -->\n"


def _default_output(run_name: str, signature: str) -> Path:
    """A file in the working folder, such as vision-train-report.html for "vision/train".

    Only a report of the same log is written over. Beside any other file, the name gets a number.
    """
    stem = re.sub(r"\W+", "-", run_name).strip("-")[:60] or "run"
    output = Path(f"{stem}-report.html")
    number = 1
    while output.exists() and not _is_signed(output, signature):
        number += 1
        output = Path(f"{stem}-{number}-report.html")
    return output


def _is_signed(page: Path, signature: str) -> bool:
    return page.is_file() and page.read_text(encoding="utf-8", errors="replace").endswith(signature)
