"""`traineta watch`"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError, logger

if TYPE_CHECKING:
    from traineta.logs.watching import WatchedRun, WatchResult
    from traineta.readers.inference import Overrides

POLL_S, LONGEST_JSON_GAP_S = 0.5, 5.0
LONGEST_WAIT_S = 3600  # for the first check, since the path last changed
SETTLED_S = 10  # a last line that has stood this long is not being written


def watch(
    path: options.LogPath,
    metric: options.Metric = None,
    mode: options.Direction = None,
    patience: options.Patience = None,
    min_delta: options.MinDelta = None,
    max_epochs: options.MaxEpochs = None,
    once: Annotated[bool, typer.Option("--once", help="Answer once, and do not follow.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Forecast a run from the logs that it writes anyway."""
    from traineta.readers.inference import Overrides

    run = _open(path, Overrides(metric, mode, patience, min_delta, max_epochs), once)
    run.add_context()
    (_print_json if as_json else _show)(run, once)


def _open(path: Path, given: "Overrides", once: bool) -> "WatchedRun":
    """Waits for the run's first check, unless it is to answer once."""
    from traineta.logs.watching import latest_run
    from traineta.readers.reader import NothingYetError

    has_said = False
    while True:
        try:
            return latest_run(path, given, to_the_end=once)
        except NothingYetError as error:
            if once or time.time() - path.stat().st_mtime > LONGEST_WAIT_S:
                raise
            if not has_said:
                print(f"traineta: waiting, since {error}", file=sys.stderr)
            has_said = True
            time.sleep(2 * POLL_S)


def _results(run: "WatchedRun", once: bool) -> Iterator["WatchResult"]:
    while True:
        try:
            run.poll(to_the_end=once or time.time() - run.liveness.heard > SETTLED_S)
        except (OSError, TrainetaError) as error:
            logger.debug("assumed that the log is being rewritten, since %s", error)
        yield (result := run.result(time.time()))
        if once or result.is_over:
            return
        time.sleep(POLL_S)


def _print_json(run: "WatchedRun", once: bool) -> None:
    printed, printed_at = None, 0.0
    for result in _results(run, once):
        news = run.state.at, run.state.progress.checks, result.state
        if news != printed or time.time() - printed_at >= LONGEST_JSON_GAP_S:
            printed, printed_at = news, time.time()
            print(json.dumps(run.to_dict(result)), flush=True)


def _show(run: "WatchedRun", once: bool) -> None:
    from traineta.sinks.display import DisplaySink
    from traineta.views import wording
    from traineta.views.choice import view_for_here
    from traineta.views.limit_warning import will_miss

    for line in run.assumptions():
        print(wording.printable(line), file=sys.stdout if once else sys.stderr)
    if view := None if once else view_for_here():
        run.session.add_sinks([DisplaySink(view)])
    try:
        for result in _results(run, once):
            if not result.is_over:
                run.session.publish(time.time(), result.status)
    finally:
        run.session.close()
    status = result.status
    print(
        wording.closing(status, run.source.is_timed) if status.ended else wording.one_line(status)
    )
    if will_miss(status):
        print(wording.limit_warning(status))
