"""From the trace of a command to its profile."""

from dataclasses import replace

import numpy as np

from traineta.core.outside import Outside
from traineta.core.profile import Conditions, Profile, StopRecord
from traineta.forecast.monitored import steady_pace
from traineta.timing import io_etem
from traineta.timing.contention import Load
from traineta.timing.pace import remembered
from traineta.timing.shifts import LEAST_BYTES
from traineta.timing.timeline import Interval, Mark, Timeline, total

MOST_OF_THE_DATA = 0.95  # the rest is slack, since other files are read too


def units_done(outside: Outside) -> float | None:
    """Once the command has exited. An epoch that it was in has ended with it."""
    timeline, cap = outside.timeline, outside.cap
    if timeline.latest is None or timeline.source == "bytes" or timeline.rounds > 1:
        return None
    if timeline.source == "tracker":
        return timeline.latest.done
    intervals = timeline.intervals(timeline.marks[-2:])
    if cap and timeline.latest.done + (intervals[0].work if intervals else 1) >= cap - 1e-6:
        return cap
    return None if timeline.source == "bar" else float(np.ceil(timeline.latest.done))


def build_profile(
    outside: Outside,
    conditions: Conditions,
    load: Load,
    stopping: StopRecord | None,
    whole_s: float | None,
) -> Profile | None:
    """`whole_s` is the time of a run that came to its own end."""
    timeline, source, unit, cap = (
        outside.timeline,
        outside.timeline.source,
        outside.unit,
        outside.cap,
    )
    intervals, pace = steady_pace(outside, cap or 0) if timeline.latest else ([], None)
    done = units_done(outside) if whole_s else timeline.latest and timeline.latest.done
    if pace and done and timeline.latest:
        start = timeline.marks[0].done // 1
        end = timeline.marks[-1] if intervals[0] in timeline.intervals() else timeline.latest
        end = Mark(whole_s, done) if whole_s else end
        steady, pace_features = total(intervals).each(), pace.pace_features
        lead_s = end.at - (end.done - start) * steady.seconds
    elif whole_s:
        source, unit, cap, intervals = None, "epoch", conditions.epochs, []
        done, lead_s = cap or 1, 0.0
        steady = timeline.intervals([Mark(0, 0), Mark(whole_s, done)])[0].each()
        pace_features = remembered(whole_s).pace_features / 4
    else:
        return None
    loading_s, cold_bandwidth = _loading(timeline, steady, conditions.data_bytes)
    epochs = (timeline.intervals() or intervals) if source else [steady]
    nodes, bandwidth = outside.nodes, io_etem.io_bandwidth(epochs)
    on_a_node = {
        "logical_bytes": steady.logical_bytes / nodes,
        "device_bytes": steady.device_bytes / nodes,
    }
    return Profile(
        conditions=conditions,
        source=source,
        unit=unit,
        cap=cap,
        done=done,
        is_whole=whole_s is not None,
        lead_s=lead_s,
        loading_s=min(loading_s, max(lead_s, 0)),
        cold_bandwidth=cold_bandwidth and cold_bandwidth / nodes,
        steady=replace(steady, **on_a_node),
        intervals_timed=len(intervals),
        pace_features=pace_features.tolist(),
        io_bandwidth=bandwidth / nodes or None,
        load=load,
        stopping=stopping,
    )


def _loading(
    timeline: Timeline, steady: Interval, data_bytes: int | None
) -> tuple[float, float | None]:
    """What the first reading of the data cost beyond an epoch, and its bandwidth if it was cold.

    It ended with the first epoch, so it began that many bytes earlier.
    """
    ends = [mark for mark in timeline.marks if mark.done >= timeline.marks[0].done // 1 + 1]
    size = MOST_OF_THE_DATA * (steady.bytes if steady.bytes > LEAST_BYTES else data_bytes or 0)
    if not (ends and size):
        return 0.0, None
    read = timeline.readings[:, 1:3].max(axis=1)
    by_then = float(np.interp(ends[0].at, timeline.readings[:, 0], read))
    began = float(np.interp(by_then - size, read, timeline.readings[:, 0]))
    if by_then < size or began >= ends[0].at:
        return 0.0, None
    [first] = timeline.intervals([Mark(began, 0), Mark(ends[0].at, MOST_OF_THE_DATA)])
    is_cold = first.device_bytes > size / 2
    if not is_cold and steady.bytes > LEAST_BYTES:
        return 0.0, None  # what else slows a first epoch does not grow with the data
    extra_s = max(first.each().seconds - steady.seconds, 0.0)
    return extra_s, first.device_bytes / first.seconds if is_cold else None
