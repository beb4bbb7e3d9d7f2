"""The adapter for LightGBM."""

from __future__ import annotations

import math
from types import FunctionType
from typing import Any

import lightgbm

from ...portable.guard import guarded
from ...portable.patience import AnchorCount, Patience, sign
from ...portable.plan import Mode
from . import internals
from .base import followed_stopper
from .boosting import BoostingAdapter

EarlyStopping = type(lightgbm.early_stopping(1))
# These are the places of a result's fields.
SET = 0
METRIC = 1
VALUE = 2
HIGHER_IS_BETTER = 3


class Watch(AnchorCount):
    """A stopper's count of patience for the value at one place among a round's results."""

    def __init__(self, place: int, rule: Patience) -> None:
        super().__init__(rule.min_delta)
        self.place = place
        self.rule = rule

    def count_rounds(self, rounds: list[Any]) -> None:
        """Counts the patience that these rounds use."""
        place = self.place
        factor = sign(self.rule)
        self.see_each([factor * results[place][VALUE] for results in rounds])


class LightGBMAdapter(BoostingAdapter):
    """A function that LightGBM calls after each round."""

    order = 29  # just before the stopper, which ends the run by raising
    _packages = ("lightgbm",)
    _first_is_timed = False  # it is over by the first call
    _earliest_end: float = 0  # no round before this one can be the last
    _unread: list[Any]  # each round's results
    _values: list[float | None]  # read, and not yet passed on
    _place = 0  # of the followed value among the results
    _watches: list[Watch]
    _followed_watches: list[Watch]

    def __init__(self) -> None:
        super().__init__()
        self.order = self.order  # or LightGBM would give it one of its own

    def __call__(self, env: Any) -> None:
        """Notes a round. Most are only put aside, which cannot fail and so needs no guard."""
        iteration = env.iteration
        if iteration == env.begin_iteration:
            self._start(env)
        if self._is_training:
            self._unread.append(env.evaluation_result_list)
            if iteration >= self._earliest_end or self._clock() >= self._due:
                self._catch_up(env)

    @guarded
    def _start(self, env: Any) -> None:
        self._pass_on()  # what is left of a fit that an exception has ended
        stoppers = _stoppers_in(internals.LIGHTGBM_CALLBACKS.read(list) or [])
        given = next(iter(_stoppers_in([self._given])), None)
        followed = followed_stopper(given, stoppers, _patience_of)
        held_out = _held_out(env)
        self._followed_watches = _watches_of(followed, env, held_out)
        # LightGBM has no hook for the end, so any stopper that may bring it is watched.
        self._watches = list(self._followed_watches)
        for stopper in stoppers:
            if stopper is not followed:
                self._watches += _watches_of(stopper, env, held_out)
        if self._followed_watches:
            self._place = self._followed_watches[0].place
            rule = self._followed_watches[0].rule
        else:
            self._place = next(iter(held_out), 0)
            rule = None
        self._unread = []
        self._values = []
        self._earliest_end = 0
        results = env.evaluation_result_list
        metric = " ".join(_names(results[self._place])) if results else None
        self._begin_rounds(env.end_iteration - env.begin_iteration, rule, metric)
        if EarlyStopping is FunctionType:  # as in version 3, where a stopper tells nothing
            complaint = internals.version_complaint(*self._packages)
            self._guard.warn(f"{complaint}; no early stop is foreseen")

    @guarded
    def _catch_up(self, env: Any) -> None:
        """Reads the rounds that were put aside, and ends the run if this one is its last."""
        self._read_results()
        left = min((watch.rule.patience - watch.wait for watch in self._watches), default=math.inf)
        self._earliest_end = min(env.iteration + left, env.end_iteration - 1)
        is_last = self._earliest_end <= env.iteration
        if is_last or self._clock() >= self._due:
            self._pass_on()
        if is_last:
            self._end()

    def _read_results(self) -> None:
        rounds = self._unread
        self._unread = []
        place = self._place
        self._values += [float(results[place][VALUE]) if results else None for results in rounds]
        for watch in self._watches:
            watch.count_rounds(rounds)

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        self._read_results()
        values = self._values
        self._values = []
        return values, max((watch.wait for watch in self._followed_watches), default=None)


def _stoppers_in(callbacks: list[Any]) -> list[Any]:
    """The stoppers among the callbacks that are switched on."""
    stoppers = (callback for callback in callbacks if isinstance(callback, EarlyStopping))
    is_on = internals.LIGHTGBM_IS_ENABLED.read
    return [stopper for stopper in stoppers if is_on(stopper, True) and _patience_of(stopper) > 0]


def _patience_of(stopper: Any) -> int:
    return int(internals.LIGHTGBM_PATIENCE.read(stopper, 0))


def _names(result: Any) -> list[str]:
    """The set and the metric. Before 4.6, `cv` has both in the metric's field."""
    if result[SET] == "cv_agg":
        return list(result[METRIC].split(" ", 1))
    return list(result[:VALUE])


def _metric_of(result: Any) -> str:
    return _names(result)[-1]


def _held_out(env: Any) -> list[int]:
    """The places of the results that are not on the training set."""
    training = "train"  # in `cv`
    if isinstance(env.model, lightgbm.Booster):
        training = internals.LIGHTGBM_TRAINING_SET.read(env.model, "training")
    results = env.evaluation_result_list or []
    return [place for place, result in enumerate(results) if _names(result)[SET] != training]


def _watches_of(stopper: Any, env: Any, held_out: list[int]) -> list[Watch]:
    """A watch for each held-out result, since a stopper fires once any runs out of patience."""
    is_dart = any(env.params.get(key) == "dart" for key in ("boosting", "boosting_type", "boost"))
    if stopper is None or is_dart:
        return []
    results = env.evaluation_result_list
    if internals.LIGHTGBM_FIRST_METRIC_ONLY.read(stopper, False):
        held_out = [
            place for place in held_out if _metric_of(results[place]) == _metric_of(results[0])
        ]
    return [Watch(place, _rule_of(stopper, results, place)) for place in held_out]


def _rule_of(stopper: Any, results: list[Any], place: int) -> Patience:
    mode: Mode = "max" if results[place][HIGHER_IS_BETTER] else "min"
    return Patience(_patience_of(stopper), _min_delta_of(stopper, place), mode)


def _min_delta_of(stopper: Any, place: int) -> Any:
    """The least gain of the result at that place. A stopper may have one for each metric."""
    given = internals.LIGHTGBM_MIN_DELTA.read(stopper, 0.0)
    if not isinstance(given, list):
        return given
    return given[place % len(given)] if given else 0.0
