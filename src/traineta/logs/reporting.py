"""Gathers what a report shows of a logged run."""

from dataclasses import replace
from datetime import datetime, timedelta

from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.fit_past import likely_mode
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.history.entry import Entry
from traineta.history.indexer import earlier_attempts_s
from traineta.history.snapshot import take_snapshot
from traineta.logs.readers.optuna_storage import without_login
from traineta.logs.sources.recorded_run import JournalSource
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
    mode = state.mode or likely_mode(state.checks.values)
    has_skipped_fits = state.fits > 1 and any(isinstance(one, events.Summarised) for one in record)
    if has_skipped_fits and isinstance(run.source, JournalSource):
        record = run.source.whole_record()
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
        stated_patience=run.source.patience,
        dates=_dates(run),
        is_dated_by_file=run.source.is_dated_by_file,
    )


def _dates(run: WatchedRun) -> tuple[datetime, datetime] | None:
    """When a log began and last wrote, by its stamps. Its last lines may have none."""
    if run.source.dates is None:
        return None
    first, last = run.source.dates
    if run.state.at > (datetime.max - first).total_seconds():
        return None
    return first, max(last, first + timedelta(seconds=run.state.at))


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
