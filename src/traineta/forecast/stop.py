"""The forecast of a run's last check."""

from traineta.distribution import Distribution, certain
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule
from traineta.forecast.stopping.query import StopForecaster, StopQuery


def is_unheeded(state: RunState, schedule: Schedule) -> bool:
    """Whether the loop has gone on past its patience. Some scripts count one check more."""
    curve = state.curve
    is_past = curve is not None and curve.wait > curve.rule.patience + 1
    return is_past and schedule.checks > schedule.min_checks


class StopCache:
    """The forecast of the stop. It asks the forecaster only what is open, and only on news."""

    def __init__(self, forecaster: StopForecaster) -> None:
        self._forecaster = forecaster
        self._asked: object = None
        self._answer: Distribution | None = None

    def forecast_stop(self, state: RunState, schedule: Schedule) -> Distribution | None:
        """The number of the last check; None if the run has neither a rule nor a cap."""
        curve, cap = state.curve, schedule.max_checks
        if curve is None or is_unheeded(state, schedule):
            return None if cap is None else certain(cap)
        if curve.has_fired:
            went_on = state.progress.batches > state.progress.last_check
            last = max(schedule.checks + went_on, schedule.min_checks)
            return certain(last if cap is None else min(last, cap))
        unseen = schedule.checks - len(curve)  # checks made before a resume
        floor = max(curve.floor, schedule.min_checks - unseen)
        if cap is not None and floor + unseen >= cap:
            return certain(cap)
        prior_runs = () if unseen else state.prior_runs
        news = (curve, len(curve), curve.wait, unseen, floor, cap, prior_runs)
        if news != self._asked:
            lr_plan = state.plan.lr_plan and state.plan.lr_plan[unseen:]
            query = StopQuery(curve, floor, cap and cap - unseen, lr_plan, prior_runs)
            answer = self._forecaster(query)
            self._asked, self._answer = news, answer and answer + unseen
        return self._answer
