"""The pace to expect of a kind of work, from its durations so far.

The warm-up is dropped, the longest pause is cut back, and so is all before a lasting change.
What is left is averaged over memories from very short to endless. A plain drift or cycle is taken
out first, and carried on over the work that is ahead. Queued work is timed from wait to wait.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import LEVELS, POINTS, Floats
from traineta.forecast.timing.durations import MOST_DURATIONS, Durations
from traineta.forecast.timing.patterns import drifted, in_rounds, without_cycle

HALF_LIVES = np.array([1, 4, 16, math.inf])  # in durations
DURATIONS_PER_PAUSE = 100  # slow durations that come more often than this are part of the pace
LASTING_DURATIONS = 3
LEAST_CHANGE = 0.25
LEAST_SIGNIFICANCE = 4.0
MOST_WARM_UP_DOUBT = 0.4  # in logs
HEAD_START = 0.5  # times the quickest of the durations just before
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
    counts = np.array(durations.counts[-MOST_DURATIONS:], dtype=float)
    each = np.maximum(np.array(durations.seconds[-MOST_DURATIONS:]) / counts, 1e-12)
    factor = 1.0
    cycle = without_cycle(each, counts, ahead)
    if cycle:
        each, factor = cycle
    elif rounds := in_rounds(each, counts, ahead):
        each, counts, factor = rounds
        durations = replace(durations, warm_up=None)  # it is no round, and cannot speak for one
    return levelled(each, counts, ahead, factor, durations)


def levelled(each: Floats, counts: Floats, ahead: float, factor: float, record: Durations) -> Pace:
    """The pace of durations that hold no cycle, times the `factor` of one that they held.

    The `record` tells what came before them.
    """
    each = _with_head_start_cut(_with_pauses_cut(each, record.warm_up))
    drift = 1.0
    trend = _long_drift(each, counts, ahead, record) or drifted(each, counts, ahead)
    if trend:
        each, drift = trend
    logs = np.log(each)
    kept = _count_since_change(logs)
    if kept < len(each) and counts[-kept] != 1:
        # The change may have come within the first of these, which holds several units.
        later = each[1 - kept :]
        each = np.append(np.clip(each[-kept], later.min(), later.max()), later)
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


def _long_drift(
    each: Floats, counts: Floats, ahead: float, record: Durations
) -> tuple[Floats, float] | None:
    """As `drifted`, for a drift that goes back through the older durations."""
    older_counts = record.counts[:-MOST_DURATIONS]
    if not older_counts:
        return None
    older_each = np.divide(record.seconds[:-MOST_DURATIONS], older_counts)
    trend = drifted(np.append(older_each, each), np.append(older_counts, counts), ahead)
    if trend is None:
        return None
    level_durations, drift = trend
    return level_durations[-len(each) :], drift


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


def _with_head_start_cut(each: Floats) -> Floats:
    """The durations, with the last held back if it alone is far quicker: it may be queued work."""
    if len(each) <= LASTING_DURATIONS:
        return each
    quickest = each[-1 - LASTING_DURATIONS : -1].min()
    if each[-1] >= quickest * HEAD_START:
        return each
    return np.append(each[:-1], quickest)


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
    offsets = logs - means[2]
    # An odd start that is over is a warm-up, and says little of what the pace may become.
    is_odd = np.abs(offsets[: len(logs) - kept]) > MOST_WARM_UP_DOUBT
    warm_up = np.logical_and.accumulate(is_odd).sum()
    offsets[:warm_up] = offsets[:warm_up].clip(-MOST_WARM_UP_DOUBT, MOST_WARM_UP_DOUBT)
    faster = np.minimum(offsets, 0)
    slower = np.maximum(offsets, 0)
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
