"""Follows a log for `traineta watch`, and shows what it sees."""

import contextlib
import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.core.schedule import schedule_ahead
from traineta.errors import TrainetaError
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.logs.run import LoggedRun, Overrides
from traineta.logs.watching import WatchResult, assumptions, latest_run, watch_result
from traineta.readers.reader import NothingYetError
from traineta.views import wording
from traineta.views.choice import view_for_here
from traineta.views.smoothing import DisplaySmoother

POLL_S, LONGEST_JSON_GAP_S = 0.5, 5.0
LONGEST_WAIT_S = 3600  # for the first check, since the path last changed
SETTLED_S = 10  # a last line that has stood this long is not being written


def follow(path: Path, overrides: Overrides, once: bool, as_json: bool) -> None:
    run = _open(path, overrides, once)
    results = _results(run, once)
    if as_json:
        _print_json(run, results)
    else:
        lines = "".join(f"{wording.printable(line)}\n" for line in assumptions(run))
        (sys.stdout if once else sys.stderr).write(lines)
        _show(run, results, once)


def _open(path: Path, overrides: Overrides, once: bool) -> LoggedRun:
    has_said = False
    while True:
        try:
            return latest_run(path, overrides, to_the_end=once)
        except NothingYetError as error:
            if once or time.time() - path.stat().st_mtime > LONGEST_WAIT_S:
                raise
            if not has_said:
                print(f"traineta: waiting, since {error}", file=sys.stderr)
            has_said = True
            time.sleep(2 * POLL_S)


def _results(run: LoggedRun, once: bool) -> Iterator[WatchResult]:
    engine = Engine(method_named("auto"))
    while True:
        with contextlib.suppress(OSError, TrainetaError):  # it is being rewritten, or has gone
            run.poll(to_the_end=once or time.time() - run.liveness.heard > SETTLED_S)
        yield (result := watch_result(run, engine, time.time()))
        if once or result.is_over:
            return
        time.sleep(POLL_S)


def _print_json(run: LoggedRun, results: Iterator[WatchResult]) -> None:
    printed, printed_at = None, 0.0
    for result in results:
        news = run.state.at, run.state.progress.checks, result.state
        if news != printed or time.time() - printed_at >= LONGEST_JSON_GAP_S:
            printed, printed_at = news, time.time()
            print(json.dumps(watch_json(run, result)), flush=True)


def watch_json(run: LoggedRun, result: WatchResult) -> dict[str, Any]:
    schedule, position = schedule_ahead(run.state.plan, run.state.progress), result.status.position
    return {
        "state": result.state,
        "checks": math.floor(position.done) if run.state.outside else schedule.checks,
        "max_checks": position.cap if run.state.outside else schedule.max_checks,
        "patience": run.patience,
        "metric": run.metric,
        "mode": run.mode,
        "last": run.last if run.last is not None and math.isfinite(run.last) else None,
        **result.status.forecast.to_dict(),
        "fit_chance": result.status.limit and result.status.limit.chance,
        "assumptions": assumptions(run),
    }


def _show(run: LoggedRun, results: Iterator[WatchResult], once: bool) -> None:
    view, steady = None if once else view_for_here(), DisplaySmoother()
    try:
        for result in results:
            if view and not result.is_over:
                view.show(steady.hold(result.status))
    finally:
        if view:
            view.close()
    status = result.status
    print(wording.closing(status, None, run.is_timed) if status.ended else wording.one_line(status))
