"""Gathers what a report shows of a logged run."""

from dataclasses import replace

from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.stopping.unstated import improving_mode
from traineta.history.entry import Entry
from traineta.history.indexer import earlier_attempts_s
from traineta.history.snapshot import take_snapshot
from traineta.logs.readers.optuna_storage import without_login
from traineta.logs.watching import WatchedRun, WatchResult
from traineta.portable.patience import Patience
from traineta.views.report.data import ReportData


def report_data(
    run: WatchedRun, record: list[events.Event], now: float, min_delta: float | None = None
) -> ReportData:
    """The data of a run's report. `min_delta` is for trying patience on a run with no rule."""
    started = run.source.started
    state = run.state
    result = run.result(now)
    mode = state.mode or improving_mode(state.checks.values)
    return ReportData(
        past=RunAnalysis(started, record, recorded_method(started.method)),
        now=result.status,
        entry=_entry(run, result, now),
        source=_origin(run),
        metric=state.metric,
        rule=state.plan.stop or Patience(1, min_delta or 0, mode),
        has_rule=state.plan.stop is not None,
        is_timed=run.source.is_timed,
        notes=run.assumptions(),
        is_direction_assumed=state.mode is None,
    )


def _entry(run: WatchedRun, result: WatchResult, now: float) -> Entry:
    """The run as the history would list it."""
    status = result.status
    ended = status.ended
    snapshot = replace(
        take_snapshot(str(run.path), run.state, status, run.liveness),
        outcome=ended.outcome if ended else None,
        is_timed=run.source.is_timed,
        earlier_s=earlier_attempts_s(run.path, run.state) if run.has_journal else [],
    )
    state = _listed_state(result)
    remaining = None
    if state == "running":
        # An entry counts down from when the run was last heard, and this forecast is as of now.
        snapshot = replace(snapshot, liveness=replace(snapshot.liveness, heard=now))
        remaining = status.forecast.remaining
    if snapshot.is_pruned:
        state = "pruned"
    return Entry(snapshot, state, remaining, now)


def _listed_state(result: WatchResult) -> str:
    """A watched run's state in the history's words, where a failure with no end is a death."""
    if result.status.ended:
        return result.status.ended.outcome
    if result.state == "failed":
        return "died"
    return result.state


def _origin(run: WatchedRun) -> str:
    """A phrase for where the report's figures come from."""
    if run.state.imported:
        return f"imported from {run.state.imported.path or 'a log'}"
    if run.has_journal:
        return "traineta's own record"
    return without_login(run.path)
