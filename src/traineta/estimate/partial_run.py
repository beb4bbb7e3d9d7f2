"""A partial run: the job's first epochs, timed and then stopped."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean, stdev

from traineta.cluster.job_spec import JobSpec
from traineta.errors import TrainetaError
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.io_etem import THRESHOLD_EPOCHS
from traineta.forecast.timing.shifts import settled_marks
from traineta.forecast.timing.timeline import Timeline
from traineta.loops.overrides import Overrides
from traineta.monitor.command import apart
from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.monitor import Monitor, describe_exit
from traineta.portable.background import BackgroundTask
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.options import checked_options
from traineta.session.workload.identity import workload_name_for
from traineta.views.wording import duration

STEADY = 0.02  # two epochs that agree this well need no third
# Epochs that disagree call for more, until their mean has this standard error.
PRECISE, MOST_EPOCHS, LARGEST_SHARE = 0.015, 8, 0.5  # the last is of the job
# A lone bar may yet turn out to be one epoch of many, and the first bytes may be imports.
LEAST_S = {"bar": 60.0, "bytes": 10.0}
HANG_FACTOR, LEAST_HANG_S = 10, 60.0
ENOUGH_TRIALS = 12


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
    """Runs it here, or on the nodes of its Slurm job, and leaves its profile on record.

    `launch` and `variables` start it under its protection. `show` is given the progress in words.
    """
    guard, here = Guard(), replace(conditions, nodes=environment.node_count())
    options = checked_options(name=workload_name_for(job), display=False)
    known = BackgroundTask("size its data", guard, lambda: here)
    with apart.started_apart(launch, variables) as feed:
        options = replace(options, speaks_for_job=False)
        monitor = Monitor(feed, job, Overrides(), known, options, guard)
        state = monitor.state
        try:
            for age_s in monitor.ticks():
                show(f"{state.unit.done:,.1f} {state.unit.name}s in {duration(age_s)}")
                if feed.is_over.is_set():
                    continue  # one more look will see its last lines
                if age_s >= budget_s or _has_seen_enough(state, may_end_once_steady):
                    break
                _require_progress(state, age_s, HANG_FACTOR, LEAST_HANG_S)
            profile = _profile(monitor, feed)
        except BaseException as error:
            is_fault = isinstance(error, Exception)
            monitor.end("failed" if is_fault else "interrupted", type(error).__name__, None)
            raise
        monitor.end("finished" if profile.is_whole else "interrupted", None, profile)
    return profile


def _has_seen_enough(state: RunState, may_end_once_steady: bool) -> bool:
    marks, cap, job = state.timeline.marks, state.unit.cap, state.job
    if job.groups and job.groups[-1].label in ("trial", "fit") and job.groups[-1].loop:
        return job.ended >= max(ENOUGH_TRIALS, 3 * job.groups[-1].loop.workers)  # they differ
    if len(marks) < 3 or marks[-1].at < LEAST_S.get(state.plan.read_from or "", 0):
        return False
    if cap and marks[-1].done >= cap:
        return False  # it is about to end by itself
    before, last = (it.each().seconds for it in state.timeline.intervals(marks[-3:]))
    if len(marks) <= THRESHOLD_EPOCHS:
        return may_end_once_steady and marks[0].at > 0 and abs(last / before - 1) <= STEADY
    # The first mark may have come at the end of an epoch, so it counts as one.
    is_long = len(marks) >= MOST_EPOCHS or (cap and marks[-1].done >= LARGEST_SHARE * cap)
    return bool(is_long) or not may_end_once_steady or _is_precise(state.timeline)


def _is_precise(timeline: Timeline) -> bool:
    each = [it.each().seconds for it in timeline.intervals(settled_marks(timeline, None))]
    return len(each) > 1 and stdev(each) / math.sqrt(len(each)) <= PRECISE * fmean(each)


def _require_progress(state: RunState, age_s: float, factor: float, least_s: float) -> None:
    latest = state.timeline.latest
    longest_s = max((it.seconds for it in state.timeline.intervals()), default=None)
    if (
        latest
        and longest_s
        and state.fit_ended_at is None
        and age_s - latest.at > max(factor * longest_s, least_s)
    ):
        raise PartialRunError(
            f"the job seems to hang: no progress for {duration(age_s - latest.at)} after "
            f"{state.unit.name} {latest.done:.0f}; run it by itself to see why"
        )


def _profile(monitor: Monitor, feed: ChildFeed) -> Profile:
    state, age_s = monitor.state, feed.age_s
    said = f" (its last line: {line})" if (line := monitor.progress.last_line) else ""
    if feed.status is None:
        if not state.job.ended:
            _require_progress(state, age_s, 2, 1.0)
        latest = state.timeline.latest
        is_timed = state.timeline.intervals() or (latest and age_s - latest.at < age_s / 4)
        is_guess = state.plan.read_from == "bytes" and not _has_seen_enough(state, False)
        profile = (
            monitor.profile(is_whole=False)
            if (is_timed or state.job.ended) and not is_guess
            else None
        )
        if profile is None:
            raise PartialRunError(
                f"the job showed too little progress in {duration(age_s)}{said}; if it does not "
                "hang, raise --budget, have it print its epochs, or pass --data and --epochs"
            )
    elif feed.status:
        cause = describe_exit(feed.status)
        raise PartialRunError(f"the job failed with {cause}{said}; run it to see why")
    elif monitor.fell_short or not (profile := monitor.profile(is_whole=True)):
        raise PartialRunError(
            f"the job ended early, before its {state.unit.cap or 0:.0f} {state.unit.name}s{said}; "
            "check --epochs, and that it does not resume from a finished checkpoint"
        )
    return profile
