"""The adapter for XGBoost."""

from __future__ import annotations

import math
from numbers import Integral
from typing import Any

import xgboost

from ...portable.guard import guarded
from ...portable.patience import Patience
from . import internals
from .base import followed_stopper
from .boosting import BoostingAdapter

EarlyStopping = xgboost.callback.EarlyStopping
Log = dict[str, dict[str, list[Any]]]  # by set and metric


class XGBoostAdapter(BoostingAdapter):
    """The hooks of an `xgboost.callback.TrainingCallback`."""

    _packages = ("xgboost",)
    _stopper: Any = None
    _log: Log
    _rounds = 0
    _judged: float = 0  # rounds that the stopper has surely seen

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
        holder = internals.XGBOOST_CALLBACKS.read(xgboost.callback.CallbackContainer)
        stoppers = [it for it in getattr(holder, "callbacks", []) if isinstance(it, EarlyStopping)]
        self._stopper = followed_stopper(self._given, stoppers, lambda it: it.rounds)
        self._log, self._rounds = {}, 0
        rounds = internals.XGBOOST_ROUNDS.read((Integral,))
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
        min_delta = internals.XGBOOST_MIN_DELTA.read(stopper, 0.0)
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
