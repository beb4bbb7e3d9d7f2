"""XGBoost, through `train`, `cv` and its scikit-learn classes."""

import math
from numbers import Integral
from typing import TYPE_CHECKING, Any, SupportsIndex

import xgboost

from traineta import arguments
from traineta.integrations import _internals, _pickles
from traineta.integrations._base import followed_stopper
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
    """An XGBoost callback that forecasts when the training will end.

        xgboost.train(..., callbacks=[ETA()])
        XGBClassifier(..., callbacks=[ETA()])

    It finds the number of rounds and the stopper, also that of `early_stopping_rounds`.
    `max_rounds` is a cap that it cannot find, such as one that a callback of yours sets.
    The other keywords are those of `traineta.Tracker` that XGBoost does not tell by itself.
    """

    _packages = ("xgboost",)
    _judged: float = 0  # rounds that the stopper has surely seen

    def __init__(
        self, stopper: Any = None, *, max_rounds: int | None = None, **keywords: "Unpack[Keywords]"
    ) -> None:
        wanted = "an xgboost.callback.EarlyStopping"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStopping), wanted)
        super().__init__(stopper, max_rounds, **keywords)
        self._stopper = stopper
        self._log: Log = {}
        self._rounds = 0

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A scikit-learn model keeps its callbacks, and may be loaded where traineta is absent."""
        if type(self) is not ETA:
            return super().__reduce_ex__(protocol)
        maker = _pickles.ClassIfInstalled(ETA, otherwise=xgboost.callback.TrainingCallback)
        return maker, (), self.__getstate__()

    def before_training(self, model: Any) -> Any:
        self._start()
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        """By now the stopper has seen the round before, wherever it stands in the list."""
        self._log, self._rounds, self._judged = evals_log, epoch, epoch
        if self._is_training and self._clock() >= self._due:
            self._pass_on()
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Log) -> bool:
        self._rounds = epoch + 1
        return False

    def after_training(self, model: Any) -> Any:
        self._finish()
        return model

    @guarded
    def _start(self) -> None:
        holder = _internals.XGBOOST_CALLBACKS.read(xgboost.callback.CallbackContainer)
        stoppers = [it for it in getattr(holder, "callbacks", []) if isinstance(it, EarlyStopping)]
        self._stopper = followed_stopper(self._given, stoppers, lambda it: it.rounds)
        self._log, self._rounds = {}, 0
        rounds = _internals.XGBOOST_ROUNDS.read((Integral,))
        self._begin_rounds(None if rounds is None else int(rounds), self._rule())

    @guarded
    def _finish(self) -> None:
        self._judged = math.inf
        self._pass_on()
        self._log, self._stopper = {}, self._given  # or a pickled model would carry them
        self._end()

    def _rule(self) -> Patience | None:
        """The stopper settles its direction in the first round."""
        if (stopper := self._stopper) is None:
            return None
        min_delta = _internals.XGBOOST_MIN_DELTA.read(stopper, 0.0)
        return Patience(max(stopper.rounds, 1), min_delta, "max" if stopper.maximize else "min")

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        if not self._log:
            return [None] * (self._rounds - self._passed), None
        self._replan(stop=self._rule())
        metrics = self._log[getattr(self._stopper, "data", None) or list(self._log)[-1]]
        scores = metrics[getattr(self._stopper, "metric_name", None) or list(metrics)[-1]]
        values: list[float | None] = [
            float(score[0] if isinstance(score, tuple) else score)  # `cv` adds the deviation
            for score in scores[self._passed :]
        ]
        is_judged = self._stopper and len(scores) <= self._judged
        return values, self._stopper.current_rounds if is_judged else None
