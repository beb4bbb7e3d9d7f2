"""Follows a log for `traineta watch`, and shows what it sees."""

import contextlib
import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.core.schedule import route_of
from traineta.errors import TrainetaError
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.logs.run import LoggedRun, Overrides
from traineta.logs.watching import Sighting, assumptions_of, latest_run, sighting_of
from traineta.readers.reader import NothingYetError
from traineta.views import wording
from traineta.views.choice import view_for_here
from traineta.views.smoothing import Steady

POLL_S, LONGEST_JSON_GAP_S = 0.5, 5.0
LONGEST_WAIT_S = 3600  # for the first check, since the path last changed
SETTLED_S = 10  # a last line that has stood this long is not being written


def follow(path: Path, overrides: Overrides, once: bool, as_json: bool) -> None:
    run = _open(path, overrides, once)
    sightings = _sightings(run, once)
    if as_json:
        _print_json(run, sightings)
    else:
        lines = "".join(f"{wording.printable(line)}\n" for line in assumptions_of(run))
        (sys.stdout if once else sys.stderr).write(lines)
        _show(run, sightings, once)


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


def _sightings(run: LoggedRun, once: bool) -> Iterator[Sighting]:
    engine = Engine(method_named("auto"))
    while True:
        with contextlib.suppress(OSError, TrainetaError):  # it is being rewritten, or has gone
            run.poll(to_the_end=once or time.time() - run.vitals.heard > SETTLED_S)
        yield (sighting := sighting_of(run, engine, time.time()))
        if once or sighting.is_over:
            return
        time.sleep(POLL_S)


def _print_json(run: LoggedRun, sightings: Iterator[Sighting]) -> None:
    printed, printed_at = None, 0.0
    for sighting in sightings:
        news = run.state.at, run.state.progress.checks, sighting.state
        if news != printed or time.time() - printed_at >= LONGEST_JSON_GAP_S:
            printed, printed_at = news, time.time()
            print(json.dumps(facts_of(run, sighting)), flush=True)


def facts_of(run: LoggedRun, sighting: Sighting) -> dict[str, Any]:
    route, position = route_of(run.state.plan, run.state.progress), sighting.status.position
    return {
        "state": sighting.state,
        "checks": math.floor(position.done) if run.state.outside else route.checks,
        "max_checks": position.cap if run.state.outside else route.max_checks,
        "patience": run.patience,
        "metric": run.metric,
        "mode": run.mode,
        "last": run.last if run.last is not None and math.isfinite(run.last) else None,
        **sighting.status.forecast.to_dict(),
        "fit_chance": sighting.status.limit and sighting.status.limit.chance,
        "assumptions": assumptions_of(run),
    }


def _show(run: LoggedRun, sightings: Iterator[Sighting], once: bool) -> None:
    view, steady = None if once else view_for_here(), Steady()
    try:
        for sighting in sightings:
            if view and not sighting.is_over:
                view.show(steady.hold(sighting.status))
    finally:
        if view:
            view.close()
    status = sighting.status
    print(wording.closing(status, None, run.is_timed) if status.ended else wording.one_line(status))
