"""From the state of a run to its profile, which is what `traineta estimate` learns from."""

import math
from dataclasses import replace

import numpy as np

from traineta.forecast.engine import Engine
from traineta.forecast.methods import recorded_method
from traineta.forecast.state.parts_ahead import parts_ahead
from traineta.forecast.state.profile import Conditions, Profile, StopRecord
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import schedule_ahead
from traineta.forecast.stopping.unstated import FinishedRun, improving_mode, infer_rule
from traineta.forecast.timing import io_etem
from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.pace import remembered
from traineta.forecast.timing.shifts import LEAST_BYTES, steady_pace
from traineta.forecast.timing.timeline import STALLED, Interval, Mark, Timeline, total
from traineta.portable.patience import Patience

MOST_OF_THE_DATA = 0.95  # the rest is slack, since other files are read too


def units_done(state: RunState) -> float | None:
    """The epochs or steps of a run that has ended; None if they do not account for its time."""
    timeline, source, cap = state.timeline, state.plan.read_from, state.unit.cap
    if timeline.latest is None or source == "bytes" or state.fits > 1 or state.job.begun > 1:
        return None
    if source is None:
        return timeline.latest.done
    last = timeline.intervals(timeline.marks[-2:])
    if cap and timeline.latest.done + (last[0].work if last else 1) >= cap - 1e-6:
        return cap  # the last stretch was not printed
    return None if source == "bar" else float(math.ceil(timeline.latest.done))


def fell_short(state: RunState) -> bool:
    """Whether a run that has ended stopped before its cap, with no sign of an early stop."""
    done, cap = units_done(state), state.unit.cap
    if state.plan.stop or not (cap and done is not None and done < cap):
        return False
    values = np.array(state.checks.values, dtype=float)
    values *= -1 if (state.mode or improving_mode(state.checks.values)) == "max" else 1
    has_stalled = len(values) > 2 and not values[-1] < np.fmin.reduce(values[:-1])
    return not has_stalled


def build_profile(
    state: RunState,
    conditions: Conditions,
    load: Load,
    whole_s: float | None,
    stated_rule: Patience | None = None,
) -> Profile | None:
    """The profile so far, or with `whole_s`, of a run that came to its own end after that time.

    `stated_rule` stands in where no values were seen for the plan to have a rule.
    """
    if not whole_s and (by_parts := _by_ended_parts(state, conditions, load)):
        return by_parts
    timeline, cap, source = state.timeline, state.unit.cap, state.plan.read_from or "tracker"
    unit = "step" if state.unit.name == "step" else "epoch"
    intervals, pace = steady_pace(timeline, state.shift, cap or 0)
    done = units_done(state) if whole_s else timeline.latest and timeline.latest.done
    if not (pace and done and timeline.latest):
        return profile_as_a_whole(state, conditions, load, whole_s) if whole_s else None
    end = timeline.marks[-1] if intervals[0] in timeline.intervals() else timeline.latest
    end = Mark(whole_s, done) if whole_s else end
    steady = total(intervals).each()
    lead_s = end.at - (end.done - timeline.marks[0].done // 1) * steady.seconds
    loading_s, cold_bandwidth = _loading(timeline, steady, conditions.data_bytes)
    loading_s, nodes = min(loading_s, max(lead_s, 0)), state.io.nodes if state.io else 1
    return Profile(
        conditions=conditions,
        source=source,
        unit=unit,
        cap=cap,
        done=done,
        is_whole=whole_s is not None,
        lead_s=lead_s,
        loading_s=loading_s,
        cold_bandwidth=cold_bandwidth and cold_bandwidth / nodes,
        steady=_on_one_node(steady, nodes),
        intervals_timed=len(intervals),
        pace_features=pace.pace_features.tolist(),
        io_bandwidth=io_etem.io_bandwidth(timeline.intervals() or intervals) / nodes or None,
        load=load,
        stopping=_stop_record(state, stated_rule, whole_s is not None),
        parts=1 if whole_s else _parts_in_turn(state),
        computing_s=timeline.computed_by(lead_s - loading_s),
    )


def _parts_in_turn(state: RunState) -> float:
    """How many runs like the present one a worker has before it, with that one."""
    job, ahead = state.job, parts_ahead(state.job, state.at)
    loop = job.groups[-1].loop if job.groups else None
    workers = max(loop.workers if loop else 1, job.plan.workers if job.plan else 1)
    return math.ceil((1 + ahead.in_group) / workers) * ((loop and loop.runs_each) or 1)


def _by_ended_parts(state: RunState, conditions: Conditions, load: Load) -> Profile | None:
    """The profile of a job whose partial run has seen whole parts, by the forecast of the rest."""
    if not (state.job.ended and parts_ahead(state.job, state.at).total):
        return None
    left = Engine(recorded_method("auto")).status(state, state.at).forecast.remaining
    if left is None:
        return None
    whole = left + state.at
    width = math.log(whole.quantile(0.9) / whole.quantile(0.1)) / 2
    profile = profile_as_a_whole(state, conditions, load, whole.estimate)
    seen = state.timeline.intervals([Mark(0, 0), Mark(state.at, state.at / profile.steady.seconds)])
    features = np.array(profile.pace_features) + width * np.array([1, 1, 1, 1, 0, 0, 0])
    steady = _on_one_node(seen[0].each(), state.io.nodes if state.io else 1)
    return replace(profile, steady=steady, is_whole=False, pace_features=features.tolist())


def profile_as_a_whole(
    state: RunState, conditions: Conditions, load: Load, whole_s: float
) -> Profile:
    """The profile of a run that showed no progress, or several fits."""
    done, nodes = conditions.epochs or 1, state.io.nodes if state.io else 1
    steady = state.timeline.intervals([Mark(0, 0), Mark(whole_s, done)])[0].each()
    return Profile(
        conditions=conditions,
        source=None,
        unit="epoch",
        cap=conditions.epochs,
        done=done,
        is_whole=True,
        lead_s=0.0,
        loading_s=0.0,
        cold_bandwidth=None,
        steady=_on_one_node(steady, nodes),
        intervals_timed=0,
        pace_features=(remembered(whole_s).pace_features / 4).tolist(),
        io_bandwidth=io_etem.io_bandwidth([steady]) / nodes or None,
        load=load,
        stopping=None,
    )


def _on_one_node(interval: Interval, nodes: int) -> Interval:
    logical, device = interval.logical_bytes / nodes, interval.device_bytes / nodes
    return replace(interval, logical_bytes=logical, device_bytes=device)


def _stop_record(
    state: RunState, stated_rule: Patience | None, is_whole: bool
) -> StopRecord | None:
    schedule, rule = schedule_ahead(state.plan, state.progress), state.plan.stop
    if is_whole and rule is None and len(state.checks.values) > 2:
        rule = infer_rule([FinishedRun(state.checks.values, schedule.max_checks, state.mode)])
    if rule is None:
        has_no_values = stated_rule and state.plan.rule_dropped == "no values"
        return StopRecord(stated_rule, 1.0, []) if stated_rule and has_no_values else None
    spacing, each = schedule.spacing, state.unit.batches
    return StopRecord(rule, spacing / each if spacing and each else 1.0, [*state.checks.values])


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
    read = timeline.counts[:, :STALLED].max(axis=1)
    by_then = float(np.interp(ends[0].at, timeline.sampled_at, read))
    began = float(np.interp(by_then - size, read, timeline.sampled_at))
    if by_then < size or began >= ends[0].at:
        return 0.0, None
    [first] = timeline.intervals([Mark(began, 0), Mark(ends[0].at, MOST_OF_THE_DATA)])
    is_cold = first.device_bytes > size / 2
    if not is_cold and steady.bytes > LEAST_BYTES:
        return 0.0, None  # what else slows a first epoch does not grow with the data
    extra_s = max(first.each().seconds - steady.seconds, 0.0)
    return extra_s, first.device_bytes / first.seconds if is_cold else None
