"""I/O-ETEM's phase changes: a lasting shift in a run's read bandwidth, or in its pace.

The paper compares whole epochs. Bandwidth is compared here over a sliding window of an epoch's
length, so that a shift shows before the slower epoch has ended.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.pace import LASTING_DURATIONS, Pace, estimate_pace, guessed
from traineta.forecast.timing.timeline import LOGICAL, Interval, Mark, Timeline, total

LEAST_SHIFT = 0.10
SHORTEST_WINDOW_S = 2.0
LEAST_BYTES = 2**20  # an interval that reads less says nothing of the storage
NOISE_FACTOR = 2.0
IDLE_SHARE = 0.02  # of the usual bandwidth; a run that goes on with less reads no data
MARKS_COMPARED = 40  # the latest, since each sample of I/O is compared with them
LEAST_PART_S = 1.0  # of an interval, before it tells a pace


@dataclass(frozen=True)
class Shift:
    """A lasting change in bandwidth or pace."""

    since: float
    of: Literal["bandwidth", "pace"]
    before: float  # bytes a second, or seconds a unit of work
    after: float
    earlier: Interval  # a unit of work in the phase that has ended


def settled_marks(timeline: Timeline, shift: Shift | None) -> list[Mark]:
    """The marks since the last shift, after the first interval and after the cache has warmed."""
    marks = [mark for mark in timeline.marks[1:] if shift is None or mark.at >= shift.since]
    while len(marks) > 2 and shift is None:
        first, *_, last = timeline.intervals([*marks[:2], *marks[-2:]])
        if not _is_colder(first.each(), last.each()):
            break
        marks = marks[1:]
    return marks


def next_shift(timeline: Timeline, last: Shift | None) -> Shift | None:
    """The shift since the `last`, if there is one."""
    marks = settled_marks(timeline, last)[-MARKS_COMPARED:]
    return _of_bandwidth(timeline, marks) or _of_pace(timeline, marks)


def settled_pace(
    timeline: Timeline, shift: Shift | None, ahead: float
) -> tuple[list[Interval], Pace | None]:
    """The pace since the last shift, with its intervals. Until one has settled, any has to do."""
    if intervals := timeline.intervals(settled_marks(timeline, shift)):
        work, seconds = zip(*((it.work, it.seconds) for it in intervals), strict=True)
        slowest = max(it.each().seconds for it in intervals)
        return intervals, estimate_pace(Durations(slowest, work, seconds), ahead)
    intervals = _unsettled(timeline)
    return intervals, guessed(intervals[0].each().seconds) if intervals else None


def steady_pace(
    timeline: Timeline, shift: Shift | None, ahead: float
) -> tuple[list[Interval], Pace | None]:
    """The same for another run to go by, which cannot correct itself as a live forecast does.

    So a shift counts only once it has lasted, and an interval that held a pause is left out.
    """
    has_lasted = len(settled_marks(timeline, shift)) > LASTING_DURATIONS
    intervals, pace = settled_pace(timeline, shift if has_lasted else None, ahead)
    if len(intervals) > LASTING_DURATIONS:  # among fewer, it may come every other time
        *_, second, slowest = sorted(intervals, key=lambda it: it.each().seconds)
        if slowest.each().seconds > (1 + LEAST_SHIFT) * second.each().seconds:
            intervals.remove(slowest)
    return intervals, pace


def _unsettled(timeline: Timeline) -> list[Interval]:
    """The interval under way, which is warmer than the first, once it is a fair part of one."""
    whole = timeline.intervals(timeline.marks[-2:])
    part = timeline.intervals([timeline.marks[-1], timeline.latest]) if timeline.latest else []
    least = whole[0].work / 4 if whole else 0.0
    return part if part and part[0].work > least and part[0].seconds >= LEAST_PART_S else whole


def _is_colder(interval: Interval, other: Interval) -> bool:
    from_device = interval.device_bytes - other.device_bytes > LEAST_SHIFT * max(
        interval.bytes, LEAST_BYTES
    )
    return from_device and interval.seconds > other.seconds


def _of_bandwidth(timeline: Timeline, marks: list[Mark]) -> Shift | None:
    """A shift on which each third of the window agrees, as for no validation or checkpoint."""
    if len(marks) < 2:
        return None
    now = timeline.last_sampled_at
    window = max((marks[-1].at - marks[0].at) / (len(marks) - 1), SHORTEST_WINDOW_S)
    intervals = timeline.intervals(
        [marks[0], *(mark for mark in marks[1:] if mark.at <= now - window / 2)]
    )
    if not intervals or total(intervals).logical_bytes < LEAST_BYTES * len(intervals):
        return None
    usual = total(intervals).logical_bytes / total(intervals).seconds
    noise = float(
        np.std([interval.logical_bytes / interval.seconds / usual for interval in intervals])
    )
    moments = np.linspace(now - window, now, 4)
    rates = np.diff(timeline.counts_at(*moments)[:, LOGICAL]) / (window / 3)
    has_moved = (timeline.latest or marks[-1]).at > moments[1]
    goes_on_without = has_moved and rates[1:].max() < IDLE_SHARE * usual
    if usual < LEAST_BYTES or goes_on_without:  # so the data is in memory
        return None
    if not (rates.min() > 0 and _all_beyond(rates / usual, noise)):
        return None
    # Between two samples the old bandwidth is smeared into the new, so it dates from a sample.
    since = float(timeline.sampled_at[timeline.sampled_at.searchsorted(moments[1])])
    since = since if since < now else float(moments[1])
    after = float(np.diff(timeline.counts_at(since, now)[:, LOGICAL])[0]) / (now - since)
    if after < IDLE_SHARE * rates.min():  # the reads had ended by that sample
        return None
    return Shift(since, "bandwidth", usual, after, total(intervals).each())


def _of_pace(timeline: Timeline, marks: list[Mark]) -> Shift | None:
    """A shift in two intervals in a row, and in as many more as fill the shortest window."""
    recent = max(sum(mark.at > marks[-1].at - SHORTEST_WINDOW_S for mark in marks), 2)
    intervals = timeline.intervals(marks)
    if len(intervals) <= recent:
        return None
    before, after = total(intervals[:-recent]).each(), total(intervals[-recent:]).each()
    ratios = np.array([interval.each().seconds for interval in intervals]) / before.seconds
    if not _all_beyond(ratios[-recent:], float(ratios[:-recent].std())):
        return None
    return Shift(marks[-recent - 1].at, "pace", before.seconds, after.seconds, before)


def _all_beyond(ratios: np.ndarray, noise: float) -> bool:
    least = max(LEAST_SHIFT, NOISE_FACTOR * noise)
    return bool(ratios.min() >= 1 + least or ratios.max() <= 1 - least)
