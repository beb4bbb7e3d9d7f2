"""A logged run, as the subject of a report."""

from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.engine import Engine
from traineta.forecast.methods import METHODS, method_named
from traineta.logs.run import LoggedRun
from traineta.logs.watching import assumptions, watch_result
from traineta.stopping.rules import Patience
from traineta.views.report.page import ReportData


def report_data(run: LoggedRun, now: float, min_delta: float | None = None) -> ReportData:
    """`min_delta` is for trying out patience values on a run that has no rule."""
    started, rule = run.state.started, run.state.plan.stop
    method = method_named(started.method if started.method in METHODS else "auto")
    return ReportData(
        past=RunAnalysis(started, list(run.record()), method),
        now=watch_result(run, Engine(method), now).status,
        metric=run.metric,
        rule=rule or Patience(1, min_delta or 0, run.mode),
        has_rule=rule is not None,
        is_timed=run.is_timed,
        notes=assumptions(run),
    )
