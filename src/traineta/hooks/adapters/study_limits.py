"""What ends an Optuna study before its `n_trials`: a grid, or a `MaxTrialsCallback`."""

from __future__ import annotations

import math
import sys
from typing import Any

from . import internals


class StudyLimits:
    """The count of trials that one call of `optimize` will run.

    Not each trial brings a limit nearer, as a pruned one may not, and other processes' trials do.
    So the count follows how fast the limit has come nearer so far.
    """

    def __init__(self, study: Any, callbacks: object, n_trials: int | None) -> None:
        optuna = sys.modules["optuna"]
        listed = callbacks if isinstance(callbacks, (list, tuple)) else ()
        self._study = study
        self._n_trials = n_trials
        self._stoppers = [
            callback for callback in listed if isinstance(callback, optuna.study.MaxTrialsCallback)
        ]
        self._has_grid = isinstance(study.sampler, optuna.samplers.GridSampler)
        self.is_reached = False  # as of the last count
        self._first_look: tuple[int, int] | None = None  # the trials that had ended, and were left

    def count(self, ended: int) -> int | None:
        """The likely count, once so many of the call's trials have ended; None if it has no end."""
        left = self._left()
        if left is None:
            return self._n_trials
        self.is_reached = left == 0
        if self._first_look is None:
            self._first_look = ended, left
        ended_at_first, left_at_first = self._first_look
        trials_per_gain = (ended - ended_at_first + 1) / (max(left_at_first - left, 0) + 1)
        # Optuna looks at a limit only after a trial.
        count = max(ended + math.ceil(left * trials_per_gain), 1)
        return count if self._n_trials is None else min(count, self._n_trials)

    def _left(self) -> int | None:
        """How many more trials must count towards the nearest limit."""
        if not (self._stoppers or self._has_grid):
            return None
        trials = self._study.get_trials(deepcopy=False)
        lefts = [_left_of_stopper(stopper, trials) for stopper in self._stoppers]
        if self._has_grid:
            lefts.append(_left_of_grid(self._study.sampler, trials))
        return min((max(left, 0) for left in lefts if left is not None), default=None)


def _left_of_stopper(stopper: Any, trials: list[Any]) -> int | None:
    most = internals.OPTUNA_MOST_TRIALS.read(stopper, None)
    if most is None:
        return None
    states = internals.OPTUNA_COUNTED_STATES.read(stopper, None)
    ended = [trial.state for trial in trials if trial.state.is_finished()]
    return int(most) - sum(states is None or state in states for state in ended)


def _left_of_grid(sampler: Any, trials: list[Any]) -> int | None:
    """The points that no trial has finished, and the trials that were enqueued beside them."""
    space = internals.OPTUNA_GRID.read(sampler, None)
    if space is None:
        return None
    visited = set()
    enqueued = 0
    for trial in trials:
        attributes = trial.system_attrs
        if not trial.state.is_finished():
            enqueued += "fixed_params" in attributes
        elif attributes.get("search_space") == space:
            visited.add(attributes.get("grid_id"))
    return math.prod(map(len, space.values())) - len(visited) + enqueued
