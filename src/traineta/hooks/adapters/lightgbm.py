"""The adapter for LightGBM."""

from __future__ import annotations

import math
from types import FunctionType
from typing import Any

import lightgbm

from ...portable.guard import guarded
from ...portable.patience import AnchorCount, Patience, sign
from . import internals
from .base import followed_stopper
from .boosting import BoostingAdapter

EarlyStopping = type(lightgbm.early_stopping(1))
SET, METRIC, VALUE, HIGHER_IS_BETTER = range(4)  # the fields of a result


class Watch(AnchorCount):
    """A stopper's count of patience for the value at one place among a round's results."""

    def __init__(self, place: int, rule: Patience) -> None:
        super().__init__(rule.min_delta)
        self.place, self.rule = place, rule

    def see_rounds(self, rounds: list[Any]) -> None:
        place, factor = self.place, sign(self.rule)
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
        """Most rounds are only put aside, which cannot fail and so needs no guard."""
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
        others = (_watches_of(it, env, held_out) for it in stoppers if it is not followed)
        self._watches = [*self._followed_watches, *(it for watches in others for it in watches)]
        self._place, rule = next(iter(held_out), 0), None
        if self._followed_watches:
            self._place, rule = self._followed_watches[0].place, self._followed_watches[0].rule
        self._unread, self._values, self._earliest_end = [], [], 0
        self._begin_rounds(env.end_iteration - env.begin_iteration, rule)
        if EarlyStopping is FunctionType:  # as in version 3, where a stopper tells nothing
            complaint = internals.version_complaint(*self._packages)
            self._guard.warn(f"{complaint}; no early stop is foreseen")

    @guarded
    def _catch_up(self, env: Any) -> None:
        self._read_results()
        left = min((it.rule.patience - it.wait for it in self._watches), default=math.inf)
        self._earliest_end = min(env.iteration + left, env.end_iteration - 1)
        is_last = self._earliest_end <= env.iteration
        if is_last or self._clock() >= self._due:
            self._pass_on()
        if is_last:
            self._end()

    def _read_results(self) -> None:
        rounds, self._unread = self._unread, []
        followed = self._place
        self._values += [float(it[followed][VALUE]) if it else None for it in rounds]
        for watch in self._watches:
            watch.see_rounds(rounds)

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        self._read_results()
        values, self._values = self._values, []
        return values, max((it.wait for it in self._followed_watches), default=None)


def _stoppers_in(callbacks: list[Any]) -> list[Any]:
    """Those that are on."""
    stoppers = (it for it in callbacks if isinstance(it, EarlyStopping))
    is_on = internals.LIGHTGBM_IS_ENABLED.read
    return [it for it in stoppers if is_on(it, True) and _patience_of(it) > 0]


def _patience_of(stopper: Any) -> int:
    return int(internals.LIGHTGBM_PATIENCE.read(stopper, 0))


def _names(result: Any) -> list[str]:
    """The set and the metric. Before 4.6, `cv` has both in the metric's field."""
    return list(result[METRIC].split(" ", 1) if result[SET] == "cv_agg" else result[:VALUE])


def _held_out(env: Any) -> list[int]:
    """The places of the results that are not on the training set."""
    training = "train"  # in `cv`
    if isinstance(env.model, lightgbm.Booster):
        training = internals.LIGHTGBM_TRAINING_SET.read(env.model, "training")
    results = env.evaluation_result_list or []
    return [place for place, result in enumerate(results) if _names(result)[SET] != training]


def _watches_of(stopper: Any, env: Any, held_out: list[int]) -> list[Watch]:
    """A stopper fires once any metric on any held-out set runs out of patience."""
    is_dart = any(env.params.get(key) == "dart" for key in ("boosting", "boosting_type", "boost"))
    if stopper is None or is_dart:
        return []
    results = env.evaluation_result_list
    if internals.LIGHTGBM_FIRST_METRIC_ONLY.read(stopper, False):
        held_out = [it for it in held_out if _names(results[it])[-1] == _names(results[0])[-1]]
    return [Watch(place, _rule_of(stopper, results, place)) for place in held_out]


def _rule_of(stopper: Any, results: list[Any], place: int) -> Patience:
    given = internals.LIGHTGBM_MIN_DELTA.read(stopper, 0.0)
    deltas = (given or [0.0]) if isinstance(given, list) else [given]
    is_max = results[place][HIGHER_IS_BETTER]
    return Patience(_patience_of(stopper), deltas[place % len(deltas)], "max" if is_max else "min")
