"""XGBoost, through `train`, `cv` and its scikit-learn classes."""

from typing import TYPE_CHECKING, Any

import xgboost

from traineta import arguments
from traineta.integrations._base import callers_variable
from traineta.integrations._boosting import BoostingCallback
from traineta.runtime.guard import guarded
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

EarlyStopping = xgboost.callback.EarlyStopping
Log = dict[str, dict[str, list[Any]]]  # by set and metric


class ETA(BoostingCallback, xgboost.callback.TrainingCallback):  # type: ignore[misc]
    """`xgboost.train(..., callbacks=[ETA()])` or `XGBClassifier(..., callbacks=[ETA()])`

    It finds the number of rounds and the stopper, also that of `early_stopping_rounds`.
    """

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "an xgboost.callback.EarlyStopping"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStopping), wanted)
        super().__init__(**keywords)
        self._given = self._stopper = stopper
        self._log: Log = {}
        self._rounds = 0

    def before_training(self, model: Any) -> Any:
        self._start()
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        """By now the stopper has seen the round before, wherever it stands in the list."""
        self._log, self._rounds = evals_log, epoch
        if self._is_training and self._clock() >= self._due:
            self._pass_on()
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        self._rounds = epoch + 1
        return False

    def after_training(self, model: Any) -> Any:
        self._pass_on()
        self._end()
        self._log = {}
        return model

    @guarded
    def _start(self) -> None:
        other_callbacks = getattr(
            callers_variable("self", xgboost.callback.CallbackContainer), "callbacks", []
        )
        stoppers = (callback for callback in other_callbacks if isinstance(callback, EarlyStopping))
        self._stopper = min(stoppers, key=lambda it: it.rounds, default=self._given)
        self._log, self._rounds = {}, 0
        self._begin_rounds(callers_variable("num_boost_round", int), self._rule())

    def _rule(self) -> Patience | None:
        """The stopper settles its direction in the first round."""
        if (stopper := self._stopper) is None:
            return None
        mode = "max" if stopper.maximize else "min"
        return Patience(max(stopper.rounds, 1), stopper._min_delta, mode)  # type: ignore[arg-type]

    def _news(self) -> tuple[list[float | None], int | None]:
        if not self._log:
            return [None] * (self._rounds - self._passed), None
        self._replan(stop=self._rule())
        metrics = self._log[getattr(self._stopper, "data", None) or list(self._log)[-1]]
        scores = metrics[getattr(self._stopper, "metric_name", None) or list(metrics)[-1]]
        values = [
            score[0] if isinstance(score, tuple) else score for score in scores[self._passed :]
        ]
        return [float(value) for value in values], None
