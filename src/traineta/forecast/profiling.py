"""From the state of a run to its profile, which is what `traineta estimate` learns from."""

import math
from dataclasses import replace

import numpy as np

from traineta.forecast.bottleneck import loader_share
from traineta.forecast.engine import Engine
from traineta.forecast.forecast import Forecast
from traineta.forecast.methods import recorded_method
from traineta.forecast.state.parts_ahead import parts_ahead
from traineta.forecast.state.profile import Conditions, Profile, StopRecord
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import schedule_ahead
from traineta.forecast.stopping.unstated import FinishedRun, improving_mode, infer_rule
from traineta.forecast.timing import io_etem
from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.pace import remembered
from traineta.forecast.timing.shifts import LEAST_BYTES
from traineta.forecast.timing.steady import steady_pace
from traineta.forecast.timing.timeline import STALLED, Interval, Mark, Timeline, total
from traineta.portable.patience import Patience

MOST_OF_THE_DATA = 0.95  # the rest is slack, since other files are read too


def units_done(state: RunState) -> float | None:
    """The epochs or steps of a run that has ended; None if they do not account for its time."""
    timeline = state.timeline
    source = state.plan.read_from
    has_several_fits = state.fits > 1 or state.job.begun > 1
    if timeline.latest is None or source == "bytes" or has_several_fits:
        return None
    done = timeline.latest.done
    if source is None:
        return done
    cap = state.unit.cap
    intervals = timeline.intervals(timeline.marks[-2:])
    last_work = intervals[0].work if intervals else 1
    if cap and done + last_work >= cap - 1e-6:
        # The last stretch was not printed.
        return cap
    if source == "bar":
        return None
    return float(math.ceil(done))


def fell_short(state: RunState) -> bool:
    """Whether a run that has ended stopped before its cap, with no sign of an early stop."""
    done = units_done(state)
    cap = state.unit.cap
    is_short = cap and done is not None and done < cap
    if state.plan.stop or not is_short:
        return False
    values = np.array(state.checks.values, dtype=float)
    mode = state.mode or improving_mode(state.checks.values)
    if mode == "max":
        values = -values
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
    if not whole_s:
        by_parts = _by_ended_parts(state, conditions, load)
        if by_parts:
            return by_parts
    timeline = state.timeline
    unit = state.unit
    intervals, pace = steady_pace(timeline, unit.cap or 0)
    done = timeline.latest.done if timeline.latest else None
    if whole_s:
        done = units_done(state)
    if not (pace and done and timeline.latest):
        return profile_as_a_whole(state, conditions, load, whole_s) if whole_s else None
    if whole_s:
        end = Mark(whole_s, done)
    elif intervals[0] in timeline.intervals():
        end = timeline.marks[-1]
    else:
        end = timeline.latest
    steady = total(intervals).each()
    lead_s = end.at - (end.done - timeline.marks[0].done // 1) * steady.seconds
    loading_s, cold_bandwidth = _loading(timeline, steady, conditions.data_bytes)
    loading_s = min(loading_s, max(lead_s, 0))
    nodes = _node_count(state)
    if cold_bandwidth:
        cold_bandwidth /= nodes
    return Profile(
        conditions=conditions,
        source=state.plan.read_from or "tracker",
        unit="step" if unit.name == "step" else "epoch",
        cap=unit.cap,
        done=done,
        is_whole=whole_s is not None,
        lead_s=lead_s if whole_s else lead_s + _later_start_ups_s(state, lead_s - loading_s),
        loading_s=loading_s,
        cold_bandwidth=cold_bandwidth,
        steady=_on_one_node(steady, nodes),
        intervals_timed=len(intervals),
        pace_features=pace.pace_features.tolist(),
        io_bandwidth=_bandwidth_of_a_node(timeline.intervals() or intervals, nodes),
        load=load,
        stopping=_stop_record(state, stated_rule, whole_s is not None),
        parts=1 if whole_s else _parts_in_turn(state),
        computing_s=timeline.computed_by(lead_s - loading_s),
        uncounted=None if whole_s else _left_out(state),
        loader_share=loader_share(state),
    )


def _later_start_ups_s(state: RunState, started_up_at: float) -> float:
    """The time in which a shell's later commands start up, as the present one had to."""
    job = state.job
    group = job.present_group
    if not (group and group.parts and group.loop and group.loop.told_by == "shell"):
        return 0.0
    later_turns = math.ceil((group.to_come or 0) / job.planned_workers)
    return later_turns * max(started_up_at - group.parts[-1].began_at, 0.0)


def _left_out(state: RunState) -> str | None:
    """In a few words, what follows the runs that are like the present one."""
    uncounted = _forecast(state).uncounted
    # The live forecast may time later groups by the last job, which a profile does not.
    if uncounted is None and parts_ahead(state.job, state.at).later:
        return "later fits"
    return uncounted


def _forecast(state: RunState) -> Forecast:
    return Engine(recorded_method("auto")).status(state, state.at).forecast


def _parts_in_turn(state: RunState) -> float:
    """How many runs like the present one a worker has before it, with that one."""
    job = state.job
    parts = 1 + parts_ahead(job, state.at).in_group
    group = job.present_group
    runs_each = group.loop.runs_each if group and group.loop else None
    return math.ceil(parts / job.planned_workers) * (runs_each or 1)


def _by_ended_parts(state: RunState, conditions: Conditions, load: Load) -> Profile | None:
    """The profile of a job whose partial run has seen whole parts, by the forecast of the rest."""
    if not (state.at and state.job.ended and parts_ahead(state.job, state.at).total):
        return None
    forecast = _forecast(state)
    left = forecast.remaining
    if left is None:
        return None
    whole = left + state.at
    width = math.log(whole.quantile(0.9) / whole.quantile(0.1)) / 2
    profile = profile_as_a_whole(state, conditions, load, whole.estimate)
    done = state.at / profile.steady.seconds
    so_far = state.timeline.intervals([Mark(0, 0), Mark(state.at, done)])[0]
    features = np.array(profile.pace_features) + width * np.array([1, 1, 1, 1, 0, 0, 0])
    steady = _on_one_node(so_far.each(), _node_count(state))
    return replace(
        profile,
        steady=steady,
        is_whole=False,
        pace_features=features.tolist(),
        uncounted=forecast.uncounted,
        share_of_cap=_share_of_cap(state),
    )


def _share_of_cap(state: RunState) -> float:
    """The mean share of their cap that the ended parts' fits ran; 1 if none stopped early."""
    parts = [part for group in state.job.groups for part in group.parts]
    runs = [part.run for part in parts if part.run and part.ended_at is not None]
    shares = [run.share_of_cap for run in runs if run.rule and run.is_short and run.share_of_cap]
    whole_runs = len(runs) - len(shares)
    return (sum(shares) + whole_runs) / len(runs) if shares else 1.0


def profile_as_a_whole(
    state: RunState, conditions: Conditions, load: Load, whole_s: float
) -> Profile:
    """The profile of a run that showed no progress, or several fits."""
    done = conditions.epochs or 1
    nodes = _node_count(state)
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
        io_bandwidth=_bandwidth_of_a_node([steady], nodes),
        load=load,
        stopping=None,
        loader_share=loader_share(state),
    )


def _node_count(state: RunState) -> int:
    return state.io.nodes if state.io else 1


def _bandwidth_of_a_node(intervals: list[Interval], nodes: int) -> float | None:
    """I/O-ETEM's bandwidth over these intervals; None if nothing was read."""
    bandwidth = io_etem.io_bandwidth(intervals) / nodes
    return bandwidth or None


def _on_one_node(interval: Interval, nodes: int) -> Interval:
    return replace(
        interval,
        logical_bytes=interval.logical_bytes / nodes,
        device_bytes=interval.device_bytes / nodes,
    )


def _stop_record(
    state: RunState, stated_rule: Patience | None, is_whole: bool
) -> StopRecord | None:
    """The run's rule with its curve. A whole run that states none may show one by its end."""
    schedule = schedule_ahead(state.plan, state.progress)
    rule = state.plan.stop
    values = state.checks.values
    if is_whole and rule is None and len(values) > 2:
        rule = infer_rule([FinishedRun(values, schedule.max_checks, state.mode)])
    if rule is None:
        if stated_rule and state.plan.rule_dropped == "no values":
            return StopRecord(stated_rule, 1.0, [])
        return None
    unit_batches = state.unit.batches
    work_per_check = 1.0
    if schedule.spacing and unit_batches:
        work_per_check = schedule.spacing / unit_batches
    return StopRecord(rule, work_per_check, list(values))


def _loading(
    timeline: Timeline, steady: Interval, data_bytes: int | None
) -> tuple[float, float | None]:
    """What the first reading of the data cost beyond an epoch, and its bandwidth if it was cold.

    It ended with the first epoch, so it began that many bytes earlier.
    """
    first_epoch = timeline.marks[0].done // 1 + 1
    ended_at = next((mark.at for mark in timeline.marks if mark.done >= first_epoch), None)
    reads_each_epoch = steady.bytes > LEAST_BYTES
    whole_size = steady.bytes if reads_each_epoch else data_bytes
    if ended_at is None or not whole_size:
        return 0.0, None
    size = MOST_OF_THE_DATA * whole_size
    bytes_read = timeline.counts[:, :STALLED].max(axis=1)
    bytes_by_end = float(np.interp(ended_at, timeline.sampled_at, bytes_read))
    began_at = float(np.interp(bytes_by_end - size, bytes_read, timeline.sampled_at))
    if bytes_by_end < size or began_at >= ended_at:
        return 0.0, None
    [reading] = timeline.intervals([Mark(began_at, 0), Mark(ended_at, MOST_OF_THE_DATA)])
    is_cold = reading.device_bytes > size / 2
    if reads_each_epoch and not is_cold:
        # What else slows a first epoch does not grow with the data.
        return 0.0, None
    extra_s = max(reading.each().seconds - steady.seconds, 0.0)
    cold_bandwidth = reading.device_bytes / reading.seconds if is_cold else None
    return extra_s, cold_bandwidth
