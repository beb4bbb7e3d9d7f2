"""A logged run, as a report tells of it."""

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
    """`min_delta` is for trying out patience values on a run that has no rule."""
    started, state, result = run.source.started, run.state, run.result(now)
    mode = state.mode or improving_mode(state.checks.values)
    return ReportData(
        past=RunAnalysis(started, record, recorded_method(started.method)),
        now=result.status,
        entry=_entry(run, result, now),
        source=_source(run),
        metric=state.metric,
        rule=state.plan.stop or Patience(1, min_delta or 0, mode),
        has_rule=state.plan.stop is not None,
        is_timed=run.source.is_timed,
        notes=run.assumptions(),
        is_direction_assumed=state.mode is None,
    )


def _entry(run: WatchedRun, result: WatchResult, now: float) -> Entry:
    status, ended = result.status, result.status.ended
    snapshot = replace(
        take_snapshot(str(run.path), run.state, status, run.liveness),
        outcome=ended.outcome if ended else None,
        is_timed=run.source.is_timed,
        earlier_s=earlier_attempts_s(run.path, run.state) if run.has_journal else [],
    )
    state = ended.outcome if ended else "died" if result.state == "failed" else result.state
    if state == "running":  # its forecast is as of now
        snapshot = replace(snapshot, liveness=replace(snapshot.liveness, heard=now))
    remaining = status.forecast.remaining if state == "running" else None
    return Entry(snapshot, "pruned" if snapshot.is_pruned else state, remaining, now)


def _source(run: WatchedRun) -> str:
    if run.state.imported:
        return f"imported from {run.state.imported.path or 'a log'}"
    return "traineta's own record" if run.has_journal else str(without_login(run.path))
