"""A partial run: the job's first epochs, timed and then stopped."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from traineta.cluster.job_spec import JobSpec
from traineta.errors import TrainetaError
from traineta.forecast.state.parts_ahead import parts_ahead, with_inner_fits
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.io_etem import THRESHOLD_EPOCHS
from traineta.forecast.timing.shifts import settled_marks
from traineta.forecast.timing.timeline import Timeline
from traineta.loops.overrides import Overrides
from traineta.monitor.command import apart
from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.exits import describe_exit
from traineta.monitor.monitor import Monitor
from traineta.portable.background import BackgroundTask
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.options import checked_options
from traineta.session.workload.identity import workload_name_for
from traineta.views.wording import duration

STEADY = 0.02  # two epochs that agree this well need no third
# Epochs that disagree call for more, until their mean has this standard error.
PRECISE = 0.015
MOST_EPOCHS = 8
LARGEST_SHARE = 0.5  # of the job
# A lone bar may yet turn out to be one epoch of many, and the first bytes may be imports.
LEAST_S = {"bar": 60.0, "bytes": 10.0}
# A job hangs once it has been silent for so many times its longest epoch, and for so long.
HANG_FACTOR = 10
LEAST_HANG_S = 60.0
ENOUGH_TRIALS = 12
STOP_AWAITED_S = 30.0  # where one fit stops tells where the others will


class PartialRunError(TrainetaError):
    """The partial run failed, hung, or showed too little."""


def partial_run(
    job: JobSpec,
    launch: Sequence[str],
    variables: Mapping[str, str],
    conditions: Conditions,
    budget_s: float,
    may_end_once_steady: bool,
    show: Callable[[str], None],
) -> Profile:
    """Runs the job here, or on the nodes of its Slurm job, and leaves its profile on record.

    `launch` and `variables` start it under its protection. `show` is given the progress in words.
    """
    guard = Guard()
    conditions_here = replace(conditions, nodes=environment.node_count())
    options = checked_options(name=workload_name_for(job), display=False)
    conditions_task = BackgroundTask("size its data", guard, lambda: conditions_here)
    with apart.started_apart(launch, variables) as feed:
        options = replace(options, speaks_for_job=False)
        monitor = Monitor(feed, job, Overrides(), conditions_task, options, guard)
        state = monitor.state
        parts_differ = not all(sweep.is_neutral for sweep in job.sweeps)
        try:
            for age_s in monitor.ticks():
                show(f"{state.unit.done:,.1f} {state.unit.name}s in {duration(age_s)}")
                if feed.is_over.is_set():
                    continue  # one more look will see its last lines
                if age_s >= budget_s or _has_seen_enough(state, may_end_once_steady, parts_differ):
                    break
                _require_progress(state, age_s, HANG_FACTOR, LEAST_HANG_S)
            profile = _within_its_sweeps(_profile(monitor, feed), job, state)
        except BaseException as error:
            is_fault = isinstance(error, Exception)
            monitor.end("failed" if is_fault else "interrupted", type(error).__name__, None)
            raise
        monitor.end("finished" if profile.is_whole else "interrupted", None, profile)
    return profile


def _has_seen_enough(
    state: RunState, may_end_once_steady: bool, parts_differ: bool = False
) -> bool:
    """Whether the partial run may be stopped, since more of it would add little."""
    job = state.job
    group = job.groups[-1] if job.groups else None
    # The parts of a sweep differ, so it takes several to know their mean.
    if group and group.loop and (parts_differ or group.label in ("trial", "fit")):
        return job.ended >= max(ENOUGH_TRIALS, 3 * group.loop.workers)
    if _awaits_a_stop(state):
        return False
    marks = state.timeline.marks
    cap = state.unit.cap
    if len(marks) < 3 or marks[-1].at < LEAST_S.get(state.plan.read_from or "", 0):
        return False
    if cap and marks[-1].done >= cap:
        return False  # it is about to end by itself
    if len(marks) <= THRESHOLD_EPOCHS:
        return may_end_once_steady and marks[0].at > 0 and _is_steady(state.timeline)
    # The first mark may have come at the end of an epoch, so it counts as one.
    if len(marks) >= MOST_EPOCHS:
        return True
    if cap and marks[-1].done >= LARGEST_SHARE * cap:
        return True
    return not may_end_once_steady or _is_precise(state.timeline)


def _awaits_a_stop(state: RunState) -> bool:
    """Whether it is the first of several fits that may stop early, and has been short so far."""
    job = state.job
    is_first_of_several = not job.ended and parts_ahead(job, state.at).in_group > 0
    return is_first_of_several and state.plan.stop is not None and state.at < STOP_AWAITED_S


def _is_steady(timeline: Timeline) -> bool:
    """Whether the last two epochs agree."""
    before, last = timeline.intervals(timeline.marks[-3:])
    return abs(last.each().seconds / before.each().seconds - 1) <= STEADY


def _is_precise(timeline: Timeline) -> bool:
    """Whether the mean of the settled epochs has a small standard error."""
    intervals = timeline.intervals(settled_marks(timeline, None))
    seconds = [interval.each().seconds for interval in intervals]
    if len(seconds) < 2:
        return False
    standard_error = stdev(seconds) / math.sqrt(len(seconds))
    return standard_error <= PRECISE * fmean(seconds)


def _require_progress(state: RunState, age_s: float, factor: float, least_s: float) -> None:
    """Raises if the training has been silent for `factor` times its longest epoch and `least_s`."""
    latest = state.timeline.latest
    longest_s = max((interval.seconds for interval in state.timeline.intervals()), default=None)
    if not (latest and longest_s) or state.fit_ended_at is not None:
        return
    silent_s = age_s - latest.at
    if silent_s > max(factor * longest_s, least_s):
        raise PartialRunError(
            f"the job seems to hang: no progress for {duration(silent_s)} after "
            f"{state.unit.name} {latest.done:.0f}; run it by itself to see why"
        )


def _profile(monitor: Monitor, feed: ChildFeed) -> Profile:
    """The profile of a job that is still running or has ended. Raises if it gives none."""
    if feed.status is None:
        return _profile_so_far(monitor, feed.age_s)
    if feed.status:
        cause = describe_exit(feed.status)
        raise PartialRunError(
            f"the job failed with {cause}{_last_line_note(monitor)}; run it to see why"
        )
    return _whole_profile(monitor)


def _within_its_sweeps(profile: Profile, job: JobSpec, state: RunState) -> Profile:
    """The profile, as a lower bound if the job sweeps over runs that it does not tell of."""
    if profile.is_whole or profile.uncounted or not job.sweeps:
        return profile
    total = parts_ahead(state.job, state.at).total
    counted = with_inner_fits(state.job, 0, total)["total"] or 1
    is_timed = state.job.ended > 1 or all(sweep.is_neutral for sweep in job.sweeps)
    if is_timed and counted >= max(job.trainings, 2):
        return profile
    return replace(profile, uncounted="later runs of its sweep")


def _profile_so_far(monitor: Monitor, age_s: float) -> Profile:
    state = monitor.state
    if not state.job.ended:
        _require_progress(state, age_s, factor=2, least_s=1.0)
    profile = monitor.profile(is_whole=False) if _is_timed(state, age_s) else None
    if profile is None:
        raise PartialRunError(
            f"the job showed too little progress in {duration(age_s)}{_last_line_note(monitor)}; "
            "if it does not hang, raise --budget, have it print its epochs, or pass --data and "
            "--epochs"
        )
    return profile


def _is_timed(state: RunState, age_s: float) -> bool:
    """Whether a job that is still running has shown a pace that can be trusted."""
    # A few epochs that were counted by the bytes read are only a guess.
    if state.plan.read_from == "bytes" and not _has_seen_enough(state, may_end_once_steady=False):
        return False
    if state.timeline.intervals() or state.job.ended:
        return True
    latest = state.timeline.latest
    return latest is not None and age_s - latest.at < age_s / 4


def _whole_profile(monitor: Monitor) -> Profile:
    profile = None if monitor.fell_short else monitor.profile(is_whole=True)
    if profile is None:
        unit = monitor.state.unit
        work = f"its {unit.cap:.0f} {unit.name}s" if unit.cap else "its training"
        raise PartialRunError(
            f"the job ended early, before {work}{_last_line_note(monitor)}; check --epochs, "
            "and that it does not resume from a finished checkpoint or train in the background"
        )
    return profile


def _last_line_note(monitor: Monitor) -> str:
    line = monitor.progress.last_line
    return f" (its last line: {line})" if line else ""
