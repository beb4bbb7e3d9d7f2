"""I/O-ETEM's phase changes: a lasting shift in a run's read bandwidth, or in its pace.

The paper compares whole epochs. Bandwidth is compared here over a sliding window of an epoch's
length, so that a shift shows before the slower epoch has ended.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.pace import Pace, estimate_pace, guessed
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
    intervals = timeline.intervals(settled_marks(timeline, shift))
    if intervals:
        work = tuple(interval.work for interval in intervals)
        seconds = tuple(interval.seconds for interval in intervals)
        slowest = max(interval.each().seconds for interval in intervals)
        return intervals, estimate_pace(Durations(slowest, work, seconds), ahead)
    intervals = _unsettled(timeline)
    if not intervals:
        return intervals, None
    return intervals, guessed(intervals[0].each().seconds)


def _unsettled(timeline: Timeline) -> list[Interval]:
    """The interval under way, which is warmer than the first, once it is a fair part of one."""
    whole = timeline.intervals(timeline.marks[-2:])
    if not timeline.latest:
        return whole
    (part,) = timeline.intervals([timeline.marks[-1], timeline.latest])
    least_work = whole[0].work / 4 if whole else 0.0
    if part.work > least_work and part.seconds >= LEAST_PART_S:
        return [part]
    return whole


def _is_colder(interval: Interval, other: Interval) -> bool:
    """Whether the interval read clearly more from the device than the other, and took longer."""
    extra_bytes = interval.device_bytes - other.device_bytes
    missed_cache = extra_bytes > LEAST_SHIFT * max(interval.bytes, LEAST_BYTES)
    return missed_cache and interval.seconds > other.seconds


def _of_bandwidth(timeline: Timeline, marks: list[Mark]) -> Shift | None:
    """A shift in bandwidth on which each third of the window agrees.

    They would not agree on a validation or a checkpoint.
    """
    if len(marks) < 2:
        return None
    now = timeline.last_sampled_at
    mean_interval_s = (marks[-1].at - marks[0].at) / (len(marks) - 1)
    window = max(mean_interval_s, SHORTEST_WINDOW_S)
    earlier_marks = [mark for mark in marks[1:] if mark.at <= now - window / 2]
    intervals = timeline.intervals([marks[0], *earlier_marks])
    if not intervals:
        return None
    earlier = total(intervals)
    if earlier.logical_bytes < LEAST_BYTES * len(intervals):
        return None
    usual = earlier.logical_bytes / earlier.seconds
    ratios = [interval.logical_bytes / interval.seconds / usual for interval in intervals]
    noise = float(np.std(ratios))
    moments = np.linspace(now - window, now, 4)
    rates = np.diff(timeline.counts_at(*moments)[:, LOGICAL]) / (window / 3)
    has_moved = (timeline.latest or marks[-1]).at > moments[1]
    goes_on_without = has_moved and rates[1:].max() < IDLE_SHARE * usual
    # A run that reads so little has its data in memory.
    if usual < LEAST_BYTES or goes_on_without:
        return None
    if not (rates.min() > 0 and _all_beyond(rates / usual, noise)):
        return None
    # Between two samples the old bandwidth is smeared into the new, so it dates from a sample.
    since = float(timeline.sampled_at[timeline.sampled_at.searchsorted(moments[1])])
    if since >= now:
        since = float(moments[1])
    after = float(np.diff(timeline.counts_at(since, now)[:, LOGICAL])[0]) / (now - since)
    if after < IDLE_SHARE * rates.min():  # the reads had ended by that sample
        return None
    return Shift(since, "bandwidth", usual, after, earlier.each())


def _of_pace(timeline: Timeline, marks: list[Mark]) -> Shift | None:
    """A shift in two intervals in a row, and in as many more as fill the shortest window."""
    recent = max(sum(mark.at > marks[-1].at - SHORTEST_WINDOW_S for mark in marks), 2)
    intervals = timeline.intervals(marks)
    if len(intervals) <= recent:
        return None
    before = total(intervals[:-recent]).each()
    after = total(intervals[-recent:]).each()
    ratios = np.array([interval.each().seconds for interval in intervals]) / before.seconds
    if not _all_beyond(ratios[-recent:], float(ratios[:-recent].std())):
        return None
    return Shift(marks[-recent - 1].at, "pace", before.seconds, after.seconds, before)


def _all_beyond(ratios: np.ndarray, noise: float) -> bool:
    """Whether the ratios all lie clearly on one side of 1."""
    least = max(LEAST_SHIFT, NOISE_FACTOR * noise)
    return bool(ratios.min() >= 1 + least or ratios.max() <= 1 - least)
