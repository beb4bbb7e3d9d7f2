"""The pace to expect of a kind of work, from its durations so far.

The warm-up is dropped, the longest pause is cut back, and so is all before a lasting change.
What is left is averaged over memories from very short to endless. A plain drift or cycle is taken
out first, and carried on over the work that is ahead.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from traineta.distribution import LEVELS, POINTS, Floats
from traineta.forecast.timing.durations import MOST_DURATIONS, Durations
from traineta.forecast.timing.patterns import drifted, without_cycle

HALF_LIVES = np.array([1, 4, 16, math.inf])  # in durations
DURATIONS_PER_PAUSE = 100  # slow durations that come more often than this are part of the pace
LASTING_DURATIONS = 3
LEAST_CHANGE = 0.25
LEAST_SIGNIFICANCE = 4.0
PACE_FEATURES = 7

_MEMORIES = 0.5 ** (np.arange(MOST_DURATIONS)[::-1] / HALF_LIVES[:, None])

# Stepping through the levels by the Fibonacci number before POINTS covers the unit square evenly,
# so that stops and paces pair off as if independent, with no randomness.
_SHUFFLED = LEVELS[np.arange(POINTS) * 377 % POINTS]
_LOGITS = np.log(_SHUFFLED / (1 - _SHUFFLED)) / np.log(9)


@dataclass(frozen=True)
class Pace:
    """Seconds a unit, and the features that set its range (see `_pace_features`)."""

    seconds: float
    pace_features: Floats


@dataclass(frozen=True)
class RangeModel:
    """How far each feature moves the 10th and the 90th percentile, in logs, on real clocks."""

    below: Floats
    above: Floats

    def factors(self, pace_features: Floats, further: Sequence[tuple[float, float]] = ()) -> Floats:
        """Equally likely factors on a time: log-logistic, with a scale for each side.

        `further` holds the two scales of each other cause of error.
        """
        causes = np.array([(self.below @ pace_features, self.above @ pace_features), *further])
        below, above = np.sqrt((causes**2).sum(axis=0))
        factors: Floats = np.exp(_LOGITS * np.where(_LOGITS < 0, below, above))
        return factors


def estimate_pace(durations: Durations, ahead: float) -> Pace | None:
    """The pace of the `ahead` units that are still to come. None if nothing was timed."""
    if not durations.counts:
        return None if durations.warm_up is None else guessed(durations.warm_up)
    counts = np.array(durations.counts, dtype=float)
    each = np.maximum(np.array(durations.seconds) / counts, 1e-12)
    factor = 1.0
    cycle = without_cycle(each, counts, ahead)
    if cycle:
        each, factor = cycle
    return levelled(each, counts, ahead, factor, durations.warm_up)


def levelled(
    each: Floats, counts: Floats, ahead: float, factor: float, warm_up: float | None = None
) -> Pace:
    """The pace of durations that hold no cycle, times the `factor` of one that they held."""
    each = _with_pauses_cut(each, warm_up)
    drift = 1.0
    trend = drifted(each, counts, ahead)
    if trend:
        each, drift = trend
    logs = np.log(each)
    kept = _count_since_change(logs)
    weights = _MEMORIES[:, -kept:] * counts[-kept:]
    means = np.log(weights @ each[-kept:] / weights.sum(axis=1))
    return Pace(
        math.exp(means.sum() / len(means)) * factor * drift,
        _pace_features(logs, kept, means, ahead / (ahead + counts.sum()), drift),
    )


def guessed(seconds: float) -> Pace:
    """A pace that rests on a warm-up alone, or on no timing at all, and so has a wide range."""
    return Pace(seconds, np.array([0, 0, 0, 0, 1, 1, 1.0]))


def remembered(seconds: float) -> Pace:
    """A pace from an earlier process, on what may have been another machine."""
    return Pace(seconds, np.array([0.1, 0.1, 0.1, 0.1, 1, 0, 1.0]))


def _with_pauses_cut(each: Floats, warm_up: float | None) -> Floats:
    """The durations, with the longest few cut back to the next longest."""
    if len(each) <= 1:
        return each
    witnesses = each
    if len(each) == 2:
        # Two cannot say which of them is usual, so the warm-up has a say.
        witnesses = np.append(each, warm_up or each[0])
    ceiling = np.sort(witnesses)[-2 - len(each) // DURATIONS_PER_PAUSE]
    cut: Floats = np.minimum(each, ceiling)
    return cut


def _count_since_change(logs: Floats) -> int:
    """How many durations have come since the last lasting change.

    It splits them where their level differs most, while that is beyond their noise.
    """
    steps = logs[1:] - logs[:-1]
    noise = math.sqrt(steps @ steps / max(2 * len(steps), 1)) + 1e-3
    while len(logs) > LASTING_DURATIONS:
        before = np.arange(1, len(logs) - LASTING_DURATIONS + 1)
        after = len(logs) - before
        sums = np.cumsum(logs)
        change = np.abs((sums[-1] - sums[before - 1]) / after - sums[before - 1] / before)
        large_change = (change > LEAST_CHANGE) * change
        significance = large_change * np.sqrt(before * after / len(logs)) / noise
        if significance.max() <= LEAST_SIGNIFICANCE:
            break
        logs = logs[before[significance.argmax()] :]
    return len(logs)


def _pace_features(
    logs: Floats, kept: int, means: Floats, share_ahead: float, drift: float
) -> Floats:
    """The `PACE_FEATURES` reasons to doubt a pace, each of which widens its range."""
    faster = np.minimum(logs - means[2], 0)
    slower = np.maximum(logs - means[2], 0)
    latest = logs[-min(kept, 12) :]
    scatter = latest - latest.sum() / len(latest)
    return np.array(
        [
            math.sqrt(faster @ faster / len(logs)),  # it has been faster
            math.sqrt(slower @ slower / len(logs)),  # it has been slower
            math.sqrt(scatter @ scatter / len(scatter)),  # it is unsteady now
            abs(means[0] - means[-1]) + abs(math.log(drift)),  # it is drifting
            share_ahead,  # much can still happen
            0.0,  # only a warm-up was timed, or nothing
            1 / len(logs),  # little was timed
        ]
    )
