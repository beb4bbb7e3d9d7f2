"""The stop rule that nobody states, as earlier runs show it by where they ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.curve import Curve, Values
from traineta.portable.patience import Patience

USUAL_MIN_DELTAS = (1e-4, 1e-3, 1e-2)
RUNS_COMPARED = 2  # the latest; older ones may be from before the patience was changed


@dataclass(frozen=True)
class FinishedRun:
    """The checks of a run that came to its own end."""

    values: Values
    max_checks: int | None
    mode: Literal["min", "max"] | None = None

    @property
    def is_short(self) -> bool:
        """Whether it may have ended before its cap."""
        return self.max_checks is None or len(self.values) < self.max_checks


def infer_rule(runs: Sequence[FinishedRun]) -> Patience | None:
    """The rule that would have ended the latest runs just where they ended. The latest is first.

    One run is enough if it is known to have ended short of its cap. A `min_delta` takes two.
    So does a best value that comes again, since rounding may have hidden an improvement.
    """
    short = [run for run in runs if run.is_short][:RUNS_COMPARED]
    if not short:
        return None
    # With no cap known, runs of one length may all have run to it.
    lengths = {len(run.values) for run in short}
    if short[0].max_checks is None and len(lengths) < RUNS_COMPARED:
        return None
    compared = runs[: max(runs.index(short[-1]) + 1, RUNS_COMPARED)]
    mode = short[0].mode or improving_mode(short[0].values)
    is_confirmed = len(short) > 1 and list(short[0].values) != list(short[1].values)
    if _repeats_its_best(short[0].values, mode) and not is_confirmed:
        return None
    min_deltas = [0.0]
    if len(short) > 1:
        min_deltas += USUAL_MIN_DELTAS
    for min_delta in min_deltas:
        last_wait = _waits(short[0], Patience(1, min_delta, mode))[-1]
        if not last_wait:
            continue
        rule = Patience(int(last_wait), min_delta, mode)
        if all(_explains(rule, run) for run in compared):
            return rule
    return None


def _repeats_its_best(values: Values, mode: Literal["min", "max"]) -> bool:
    numbers = np.array(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    best = numbers.min(initial=np.inf) if mode == "min" else numbers.max(initial=-np.inf)
    return bool(np.count_nonzero(numbers == best) > 1)


def _explains(rule: Patience, run: FinishedRun) -> bool:
    """Whether the rule lets the run come to its last check, and ends it there if no cap did."""
    has_fired = _waits(run, rule) >= rule.patience
    if has_fired[:-1].any():
        return False
    return bool(has_fired[-1]) or not run.is_short


def _waits(run: FinishedRun, rule: Patience) -> Floats:
    curve = Curve(rule)
    curve.extend(run.values)
    return curve.waits


def improving_mode(values: Values) -> Literal["min", "max"]:
    """The direction in which the values have gone since the first."""
    numbers = np.array(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)]
    has_risen = len(numbers) > 1 and np.median(numbers[1:]) > numbers[0]
    return "max" if has_risen else "min"
