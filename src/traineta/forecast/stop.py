"""The forecast of a run's last check."""

from traineta.distribution import Distribution, certain
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule
from traineta.forecast.stopping.query import StopForecaster, StopQuery


def is_unheeded(state: RunState, schedule: Schedule) -> bool:
    """Whether the loop has gone on past its patience. Some scripts count one check more."""
    curve = state.curve
    if curve is None:
        return False
    return curve.wait > curve.rule.patience + 1 and schedule.checks > schedule.min_checks


class StopCache:
    """Forecasts the stop. It asks the forecaster only what is open, and only after a change."""

    def __init__(self, forecaster: StopForecaster) -> None:
        self._forecaster = forecaster
        self._question: object = None
        self._answer: Distribution | None = None

    def forecast_stop(self, state: RunState, schedule: Schedule) -> Distribution | None:
        """The number of the last check; None if the run has neither a rule nor a cap."""
        curve = state.curve
        cap = schedule.max_checks
        if curve is None or is_unheeded(state, schedule):
            return None if cap is None else certain(cap)
        if curve.has_fired:
            return certain(_last_check_after_firing(state, schedule))
        # The curve lacks the checks that were made before a resume.
        unseen = schedule.checks - len(curve)
        floor = max(curve.floor, schedule.min_checks - unseen)
        if cap is not None and floor + unseen >= cap:
            return certain(cap)
        prior_runs = () if unseen else state.prior_runs
        question = (curve, len(curve), curve.wait, unseen, floor, cap, prior_runs)
        if question != self._question:
            lr_plan = state.plan.lr_plan
            if lr_plan:
                lr_plan = lr_plan[unseen:]
            if cap:
                cap -= unseen
            answer = self._forecaster(StopQuery(curve, floor, cap, lr_plan, prior_runs))
            self._answer = answer + unseen if answer else None
            self._question = question
        return self._answer


def _last_check_after_firing(state: RunState, schedule: Schedule) -> int:
    """The last check once patience has run out: this one, or the next if training has gone on."""
    last = schedule.checks
    if state.progress.batches > state.progress.last_check:
        last += 1
    last = max(last, schedule.min_checks)
    if schedule.max_checks is None:
        return last
    return min(last, schedule.max_checks)
