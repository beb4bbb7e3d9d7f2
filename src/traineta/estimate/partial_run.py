"""A partial run: the job's first epochs, timed and then stopped."""

from collections.abc import Callable
from dataclasses import replace

from traineta.cluster.job import JobSpec
from traineta.core.outside import Outside
from traineta.core.profile import Conditions, Profile
from traineta.errors import TrainetaError
from traineta.process import child
from traineta.process.monitor import Monitor, ending
from traineta.process.node_role import nodes_here
from traineta.runtime.guard import Guard
from traineta.runtime.options import checked_options
from traineta.timing.io_etem import THRESHOLD_EPOCHS
from traineta.views.wording import duration

STEADY = 0.02  # two epochs that agree this well need no third
# A lone bar may yet turn out to be one epoch of many, and the first bytes may be imports.
LEAST_S = {"bar": 60.0, "bytes": 10.0}
HANG_FACTOR, LEAST_HANG_S = 10, 60.0


class PartialRunError(TrainetaError):
    """The partial run failed, hung, or showed too little."""


def partial_run(
    job: JobSpec,
    name: str,
    conditions: Conditions,
    budget_s: float,
    may_end_once_steady: bool,
    on_progress: Callable[[Outside, float], None],
) -> Profile:
    """On this machine, or on the nodes of its Slurm job. It leaves the profile on record."""
    child.require_program(job.launch[0])
    options = replace(checked_options(name=name, display=False), speaks_for_job=False)
    with child.on_trial(job.launch) as running:
        monitor = Monitor(
            running, replace(conditions, nodes=nodes_here()), job.patience, None, options, Guard()
        )
        try:
            for age_s in monitor.ticks():
                on_progress(monitor.outside, age_s)
                if running.exited.is_set():
                    continue  # one more look will see its last lines
                if age_s >= budget_s or _has_seen_enough(monitor.outside, may_end_once_steady):
                    break
                _require_progress(monitor.outside, age_s, HANG_FACTOR, LEAST_HANG_S)
            profile = _profile(monitor, running)
        except BaseException as error:
            is_fault = isinstance(error, Exception)
            monitor.close("failed" if is_fault else "interrupted", type(error).__name__, None)
            raise
        monitor.close("finished" if profile.is_whole else "interrupted", None, profile)
    return profile


def _has_seen_enough(outside: Outside, may_end_once_steady: bool) -> bool:
    timeline = outside.timeline
    if len(timeline.marks) < 3 or timeline.marks[-1].at < LEAST_S.get(timeline.source or "", 0):
        return False
    if outside.cap and timeline.marks[-1].done >= outside.cap:
        return False  # it is about to end by itself
    before, last = (interval.each().seconds for interval in timeline.intervals(timeline.marks[-3:]))
    is_steady = (
        may_end_once_steady and timeline.marks[0].at > 0 and abs(last / before - 1) <= STEADY
    )
    return is_steady or len(timeline.marks) > THRESHOLD_EPOCHS


def _require_progress(outside: Outside, age_s: float, factor: float, least_s: float) -> None:
    intervals, latest = outside.timeline.intervals(), outside.timeline.latest
    longest_s = max((interval.seconds for interval in intervals), default=None)
    if latest and longest_s and age_s - latest.at > max(factor * longest_s, least_s):
        raise PartialRunError(
            f"the job seems to hang: no progress for {duration(age_s - latest.at)} after "
            f"{outside.unit} {latest.done:.0f}; run it by itself to see why"
        )


def _profile(monitor: Monitor, running: child.Child) -> Profile:
    outside, age_s, status = monitor.outside, running.age_s, running.process.returncode
    said = f" (its last line: {words})" if (words := monitor.progress.last_words) else ""
    if not running.exited.is_set():
        _require_progress(outside, age_s, 2, 1.0)
        latest = outside.timeline.latest
        is_timed = outside.timeline.intervals() or (latest and age_s - latest.at < age_s / 4)
        is_guess = outside.timeline.source == "bytes" and not _has_seen_enough(outside, False)
        profile = monitor.profile(is_whole=False) if is_timed and not is_guess else None
        if profile is None:
            raise PartialRunError(
                f"the job showed too little progress in {duration(age_s)}{said}; if it does not "
                "hang, raise --budget, have it print its epochs, or pass --data and --epochs"
            )
    elif status:
        raise PartialRunError(f"the job failed with {ending(status)}{said}; run it to see why")
    elif monitor.fell_short or not (profile := monitor.profile(is_whole=True)):
        raise PartialRunError(
            f"the job ended early, before its {outside.cap or 0:.0f} {outside.unit}s{said}; "
            "check --epochs, and that it does not resume from a finished checkpoint"
        )
    return profile
