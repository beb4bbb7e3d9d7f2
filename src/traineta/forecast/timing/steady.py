"""The pace that a run hands on to later ones, which cannot correct it as a live one does.

On a machine whose speed wanders, the next run will have slow and quick stretches too, and the
mean of them all tells its time best. So only what stands out from the scatter is left out.
"""

import math

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.timing.pace import LASTING_DURATIONS, LEAST_SIGNIFICANCE, Pace
from traineta.forecast.timing.shifts import LEAST_SHIFT, settled_pace
from traineta.forecast.timing.timeline import Interval, Timeline

LEAST_SCATTER = 1e-3  # in logs


def steady_pace(timeline: Timeline, ahead: float) -> tuple[list[Interval], Pace | None]:
    """The settled pace, and its intervals since the last lasting change, less one that paused."""
    intervals, pace = settled_pace(timeline, None, ahead)
    return _without_a_pause(_since_the_last_change(intervals)), pace


def _since_the_last_change(intervals: list[Interval]) -> list[Interval]:
    """Splits the intervals where their pace differs most clearly, while that is beyond chance."""
    while len(intervals) > LASTING_DURATIONS:
        logs = _log_paces(intervals)
        splits = range(1, len(logs) - LASTING_DURATIONS + 1)
        significance, split = max((_significance(logs[:at], logs[at:]), at) for at in splits)
        if significance <= LEAST_SIGNIFICANCE:
            break
        intervals = intervals[split:]
    return intervals


def _without_a_pause(intervals: list[Interval]) -> list[Interval]:
    """The intervals, less the slowest if no other comes near it."""
    # Among fewer intervals, a slow one may be one that comes every other time.
    if len(intervals) <= LASTING_DURATIONS:
        return intervals
    logs = _log_paces(intervals)
    slowest = int(logs.argmax())
    others = np.delete(logs, slowest)
    is_alone = logs[slowest] - others.max() > math.log1p(LEAST_SHIFT)
    if is_alone and _significance(others, logs[[slowest]]) > LEAST_SIGNIFICANCE:
        return intervals[:slowest] + intervals[slowest + 1 :]
    return intervals


def _log_paces(intervals: list[Interval]) -> Floats:
    return np.log([interval.seconds / interval.work for interval in intervals])


def _significance(some: Floats, others: Floats) -> float:
    """Student's t for two groups of log paces; 0 if they differ too little to matter."""
    difference = abs(float(some.mean() - others.mean()))
    if difference < math.log1p(LEAST_SHIFT):
        return 0.0
    squares = len(some) * some.var() + len(others) * others.var()
    scatter = math.sqrt(squares / (len(some) + len(others) - 2)) + LEAST_SCATTER
    return difference / (scatter * math.sqrt(1 / len(some) + 1 / len(others)))
