"""The forecast of a run's last check."""

from traineta.core.schedule import Route
from traineta.core.state import RunState
from traineta.distribution import Distribution, certain, shifted
from traineta.stopping.query import Question, StopForecaster


class StopMemo:
    """Settles what needs no forecaster, and asks one only when there is news."""

    def __init__(self, forecaster: StopForecaster) -> None:
        self._forecaster = forecaster
        self._asked: object = None
        self._answer: Distribution | None = None

    def stop_of(self, state: RunState, route: Route) -> Distribution | None:
        curve, cap = state.curve, route.max_checks
        if curve is None:
            return None if cap is None else certain(cap)
        if curve.has_fired:
            went_on = state.progress.batches > state.progress.last_check
            last = max(route.checks + went_on, route.min_checks)
            return certain(last if cap is None else min(last, cap))
        unseen = route.checks - len(curve)  # checks made before a resume
        floor = max(curve.floor, route.min_checks - unseen)
        if cap is not None and floor + unseen >= cap:
            return certain(cap)
        precedents = () if unseen else state.precedents
        news = (curve, len(curve), curve.wait, unseen, floor, cap, len(precedents))
        if news != self._asked:
            lr_plan = state.plan.lr_plan and state.plan.lr_plan[unseen:]
            question = Question(curve, floor, cap and cap - unseen, lr_plan, precedents)
            answer = self._forecaster(question)
            self._asked, self._answer = news, answer and shifted(answer, unseen)
        return self._answer
