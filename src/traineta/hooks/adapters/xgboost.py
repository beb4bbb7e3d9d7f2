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
        """Passes rounds on. By now the stopper has seen the last, wherever it is in the list."""
        self._log = evals_log
        self._rounds = epoch
        self._judged = epoch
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
        callbacks = getattr(holder, "callbacks", [])
        stoppers = [callback for callback in callbacks if isinstance(callback, EarlyStopping)]
        self._stopper = followed_stopper(self._given, stoppers, lambda stopper: stopper.rounds)
        self._log = {}
        self._rounds = 0
        rounds = internals.XGBOOST_ROUNDS.read((Integral,))
        self._begin_rounds(None if rounds is None else int(rounds), self._rule())

    @guarded
    def _finish(self) -> None:
        self._judged = math.inf
        self._pass_on()
        # A pickled model would otherwise carry these two.
        self._log = {}
        self._stopper = self._given
        self._end()

    def _rule(self) -> Patience | None:
        """The stopper's rule, whose direction it settles only in the first round."""
        stopper = self._stopper
        if stopper is None:
            return None
        min_delta = internals.XGBOOST_MIN_DELTA.read(stopper, 0.0)
        return Patience(max(stopper.rounds, 1), min_delta, "max" if stopper.maximize else "min")

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        if not self._log:
            return [None] * (self._rounds - self._passed), None
        set_name, metric_name = self._followed_names()
        self._replan(stop=self._rule(), metric=f"{set_name}-{metric_name}")
        scores = self._log[set_name][metric_name]
        # In `cv`, a score is a mean and its deviation. A call for each round would cost too much.
        values: list[float | None] = [
            float(score[0] if isinstance(score, tuple) else score)
            for score in scores[self._passed :]
        ]
        if self._stopper and len(scores) <= self._judged:
            return values, self._stopper.current_rounds
        return values, None

    def _followed_names(self) -> tuple[str, str]:
        """The stopper's set and metric, which by default are the last ones."""
        set_name = getattr(self._stopper, "data", None) or list(self._log)[-1]
        metrics = self._log[set_name]
        metric_name = getattr(self._stopper, "metric_name", None) or list(metrics)[-1]
        return set_name, metric_name
