"""A logged run, as a report tells of it."""

from traineta.core import events
from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.methods import recorded_method
from traineta.logs.watching import WatchedRun
from traineta.portable.patience import Patience
from traineta.views.report.page import ReportData


def report_data(
    run: WatchedRun, record: list[events.Event], now: float, min_delta: float | None = None
) -> ReportData:
    """`min_delta` is for trying out patience values on a run that has no rule."""
    started, rule = run.source.started, run.state.plan.stop
    return ReportData(
        past=RunAnalysis(started, record, recorded_method(started.method)),
        now=run.result(now).status,
        metric=run.state.metric,
        rule=rule or Patience(1, min_delta or 0, run.state.mode or "min"),
        has_rule=rule is not None,
        is_timed=run.source.is_timed,
        notes=run.assumptions(),
    )
