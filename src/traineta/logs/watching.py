"""What is known of a logged run now: whether it lives, and its forecast."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from traineta.core import events
from traineta.core.state import RunState
from traineta.forecast.engine import Engine
from traineta.forecast.status import Status
from traineta.logs.find import Log, logs_at
from traineta.logs.journal_run import JournalRun
from traineta.logs.run import LoggedRun, Overrides
from traineta.logs.table_run import TableRun
from traineta.views.wording import duration

State = Literal["running", "finished", "stalled", "failed"]


@dataclass(frozen=True)
class WatchResult:
    state: State
    status: Status
    is_over: bool  # nothing more is to be expected


def open_run(log: Log, overrides: Overrides) -> LoggedRun:
    return (
        TableRun(log.path, log.format, overrides) if log.format else JournalRun(log.path, overrides)
    )


def latest_run(path: Path, overrides: Overrides, to_the_end: bool) -> LoggedRun:
    logs = logs_at(path)
    run = open_run(logs[-1], overrides)
    run.poll(to_the_end)
    if len(logs) > 1:
        run.choice = (
            f"of {len(logs)} runs, {logs[-1].path.relative_to(path)} is the latest (name another)"
        )
    return run


def assumptions(run: LoggedRun) -> list[str]:
    """Sentences, each with the flag that overrides it."""
    assumed = [f"Assumed: {text}." for text in (run.choice, *run.assumptions) if text]
    if run.metric is None:
        return assumed
    better, plan = "lower" if run.mode == "min" else "higher", run.state.plan
    stop = "no early stop (--patience)"
    if run.patience:
        stop = f"patience {run.patience} (--patience)"
        stop += f", min_delta {plan.stop.min_delta:g} (--min-delta)" if plan.stop else ""
    cap = f"a cap of {plan.max_epochs:,} {plan.epoch_name}s" if plan.max_epochs else "no cap"
    following = f"Following {run.metric} (--metric), where {better} is better (--mode)"
    return [f"{following}, with {stop}, and {cap} (--max-epochs).", *assumed]


def watch_result(run: LoggedRun, engine: Engine, now: float) -> WatchResult:
    """`now` is in POSIX seconds. A run that has gone silent is not counted down."""
    life = None if run.outcome else run.liveness.life_at(now)
    is_stalled, silence_s = life in ("stalled", "died"), now - run.liveness.heard
    state = as_of(run)
    status = engine.status(
        state, state.at if is_stalled else max(now - run.liveness.began, state.at)
    )
    forecast = status.forecast
    if is_stalled:
        reason = (
            f"The run has written nothing for {duration(silence_s)}, so it has stalled or ended."
        )
        forecast = replace(forecast, reason=reason, remaining=None, speed=None)
    elif not (run.outcome or forecast.remaining) and isinstance(run, TableRun):
        forecast = replace(forecast, reason=_what_is_missing(run, status))
    found: State = "stalled" if is_stalled else "running"
    if run.outcome:
        found = "finished" if run.outcome == "finished" else "failed"
    elif life == "died" and run.liveness.place.pid:
        found, forecast = "failed", replace(forecast, reason="The run was killed before its end.")
    is_over = life in (None, "died")
    return WatchResult(found, replace(status, forecast=forecast), is_over)


def as_of(run: LoggedRun) -> RunState:
    """Its state on today's calendar, and ended if the log says so."""
    state = run.state.copy()
    state.started = replace(
        state.started, time=run.liveness.began if math.isfinite(run.liveness.began) else 0.0
    )
    state.ended = state.ended or (events.Ended(state.at, run.outcome) if run.outcome else None)
    return state


def _what_is_missing(run: LoggedRun, status: Status) -> str:
    if status.forecast.stop is None:
        return "The log states no end: pass --max-epochs, --patience, or both."
    return "The log has no times, so the forecast is in checks until new rows show the pace."
