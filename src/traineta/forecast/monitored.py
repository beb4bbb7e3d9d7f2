"""The status of a run that is monitored from outside, from its trace."""

from collections.abc import Callable
from datetime import datetime

import numpy as np

from traineta.core.outside import Outside
from traineta.distribution import LEVELS, Distribution, certain, points
from traineta.forecast.forecast import Forecast
from traineta.forecast.status import Nodes
from traineta.timing import io_etem
from traineta.timing.durations import Durations
from traineta.timing.pace import Pace, RangeModel, estimate_pace, guessed
from traineta.timing.shifts import settled_marks
from traineta.timing.timeline import Interval, Mark, Timeline, exit_after

SOURCES = {
    "tracker": "its Tracker",
    "epochs": "the epochs that it prints",
    "passes": "the passes of its progress bar",
    "bar": "its progress bar",
    "bytes": "the bytes that it reads",
}
LEAST_PART_S = 1.0  # of a lap, before it tells a pace
BANDWIDTH_WINDOW_S = 60.0

TraceTimer = Callable[[Outside, float], Distribution | None]


def forecast_of(outside: Outside, timer: TraceTimer, now: float, made_at: datetime) -> Forecast:
    timeline, end = outside.timeline, end_of(outside)
    cap = end.estimate if end else None
    remaining, expected = timer(outside, now), _still_expected(outside, now)
    if expected and (remaining is None or len(timeline.marks) < 3):
        remaining, reason = expected, "The time is that of earlier runs, until this one settles."
    elif remaining:
        goal = "the stop that its Tracker forecasts" if outside.ends else "its cap"
        reason = f"The run goes to {goal}, at the pace of {SOURCES[timeline.source or '']}."
    elif timeline.latest is None:
        reason = "No progress was printed yet; --data and --epochs let it be told from the reads."
    else:
        reason = "Nothing has been timed yet." if cap else "The end is not known: pass --epochs."
    fraction = now / (now + remaining.estimate) if remaining and now else None
    if timeline.latest and cap:
        fraction = min(timeline.latest.done / cap, 1.0)
    latest = timeline.intervals(timeline.marks[-2:])
    speed = latest[0].work / latest[0].seconds if latest else None
    stop = end if outside.unit == "epoch" else None
    return Forecast(made_at, reason, stop, remaining, fraction, cap, speed)


def end_of(outside: Outside) -> Distribution | None:
    if outside.ends:
        return Distribution(outside.ends[:-1], outside.ends[-1])
    return certain(outside.cap) if outside.cap else None


def nodes_of(outside: Outside) -> Nodes | None:
    if outside.nodes == 1:
        return None
    now = float(outside.timeline.readings[-1, 0])
    [interval] = outside.timeline.intervals(
        [Mark(max(now - BANDWIDTH_WINDOW_S, now / 2), 0), Mark(now, 1)]
    )
    return Nodes(outside.nodes, interval.bytes / interval.seconds, outside.slowest)


def by_laps(range_model: RangeModel, outside: Outside, now: float) -> Distribution | None:
    """The work left at the pace of the present phase."""
    timeline, shift, end = outside.timeline, outside.shift, end_of(outside)
    if end is None or timeline.latest is None:
        return None
    last, read_until = timeline.marks[-1], float(timeline.readings[-1, 0])
    left = end.estimate - last.done
    if shift and shift.of == "bandwidth" and len(settled_marks(timeline, shift)) < 2:
        at_shift, at_mark, latest = timeline.counts_at(shift.since, last.at, read_until)[:, 0]
        bandwidth = (latest - at_shift) / (read_until - shift.since)
        pace: Pace | None = guessed(shift.earlier.logical_bytes / bandwidth)
        spent = (latest - at_mark) / bandwidth + now - read_until
    else:
        pace, spent = steady_pace(outside, left)[1], now - last.at
    if pace is None:
        return None
    interval = last.done - timeline.marks[-2].done if len(timeline.marks) > 1 else left
    ahead = np.append(points(end), end.estimate) - last.done
    seconds = np.maximum(ahead * pace.seconds - min(spent, interval * pace.seconds), 0.0)
    first, second = timeline.marks[0], timeline.marks[:2][-1]
    seconds += exit_after(first.at or second.at - (second.done - first.done) * pace.seconds)
    return Distribution(seconds[:-1] * range_model.factors(pace.pace_features), seconds[-1])


def by_io_etem(outside: Outside, now: float) -> Distribution | None:
    """Formula 1 on the data that is left, with the bandwidth since the last phase change."""
    timeline, data_bytes = outside.timeline, outside.launched.data_bytes
    intervals = timeline.intervals(
        settled_marks(timeline, outside.shift) if outside.shift else None
    )
    bandwidth = io_etem.io_bandwidth(intervals) if intervals else None
    if outside.shift and outside.shift.of == "bandwidth":
        bandwidth = bandwidth or outside.shift.after
    if not (
        bandwidth and data_bytes and outside.cap and timeline.latest and outside.unit == "epoch"
    ):
        return None
    left = io_etem.execution_time(data_bytes, outside.cap - timeline.latest.done, [bandwidth])
    return certain(max(left - (now - timeline.latest.at), 0.0))


def steady_pace(outside: Outside, ahead: float) -> tuple[list[Interval], Pace | None]:
    """With the laps that it rests on. Until one has settled, any timed work has to do."""
    timeline = outside.timeline
    if intervals := timeline.intervals(settled_marks(timeline, outside.shift)):
        work, seconds = zip(
            *((interval.work, interval.seconds) for interval in intervals), strict=True
        )
        return intervals, estimate_pace(
            Durations(max(interval.each().seconds for interval in intervals), work, seconds), ahead
        )
    intervals = _unsettled(timeline)
    return intervals, guessed(intervals[0].each().seconds) if intervals else None


def _unsettled(timeline: Timeline) -> list[Interval]:
    """The lap under way is warmer than the first, once it is a fair part of one."""
    whole = timeline.intervals(timeline.marks[-2:])
    part = timeline.intervals([timeline.marks[-1], timeline.latest]) if timeline.latest else []
    least = whole[0].work / 4 if whole else 0.0
    return part if part and part[0].work > least and part[0].seconds >= LEAST_PART_S else whole


def _still_expected(outside: Outside, now: float) -> Distribution | None:
    """The estimate from before the run, for as long as the run has not outlasted it."""
    expected = outside.launched.expected_s
    if not expected or now >= expected[1]:
        return None
    return Distribution(
        np.maximum(np.interp(LEVELS, (0.1, 0.5, 0.9), expected) - now, 0), expected[1] - now
    )
