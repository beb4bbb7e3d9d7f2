"""The profile of a tracked process, by which it serves `traineta estimate`."""

import os
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import psutil

from traineta.cluster.job_spec import JobSpec, read_job
from traineta.forecast.profiling import build_profile, fell_short, profile_as_a_whole, units_done
from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.timeline import exit_after
from traineta.portable.background import BackgroundTask
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.pipeline import Source
from traineta.session.sources.card import CardWatch
from traineta.session.workload.conditions import job_conditions
from traineta.session.workload.identity import workload_hash
from traineta.session.workload.inputs import InputRecord, NamedInputs

MOST_FILES_COUNTED = 50_000  # a larger dataset must have been sized by a command


@dataclass
class ThisProcess:
    """The command that this process is, as `traineta estimate` would read it."""

    workload: str
    token: str
    began: float  # POSIX seconds
    conditions: BackgroundTask[Conditions | None]
    inputs: InputRecord
    fits: int = 0  # that have ended
    cards: CardWatch = field(default_factory=lambda: CardWatch(os.getpid(), has_just_begun=False))


_by_pid: dict[int, ThisProcess] = {}


def this_process(guard: Guard) -> ThisProcess | None:
    """This process as a workload; None in a notebook."""
    pid = os.getpid()
    if environment.main_script() and pid not in _by_pid:
        job = read_job(sys.orig_argv)
        job = replace(job, request=replace(job.request, nodes=environment.node_count()))
        # The code is hashed here, since `ast` is unsafe in a thread.
        workload = workload_hash(job)
        conditions = BackgroundTask("size its data", guard, lambda: _conditions(job, workload))
        inputs = NamedInputs(job)
        _by_pid[pid] = ThisProcess(workload, os.urandom(8).hex(), _began(), conditions, inputs)
        _by_pid[pid].cards.start(guard)
    return _by_pid.get(pid)


def _began() -> float:
    """When this process began, in POSIX seconds."""
    began = psutil.Process().create_time()
    if sys.platform == "linux":
        # There psutil counts from a boot time that is cut to whole seconds.
        began += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return began


def _conditions(job: JobSpec, workload: str) -> Conditions | None:
    def stop_if_large(files: int) -> None:
        if files > MOST_FILES_COUNTED:
            raise OverflowError(f"the dataset has over {MOST_FILES_COUNTED:,} files")

    try:
        return job_conditions(job, workload, on_slurm=False, on_progress=stop_if_large)
    except (OSError, OverflowError):
        return None


def _left_before_its_rule(state: RunState) -> bool:
    """Whether neither its stated rule nor its cap ended the run, as after a handled SIGTERM."""
    if not (state.stated_plan.stop and state.curve and units_done(state)):
        return False
    return not state.has_run_its_course


class OwnProfileSource(Source):
    """Gives the profile of the process so far, when its run finishes."""

    def __init__(self, process: ThisProcess) -> None:
        self._process = process

    def finish(self, state: RunState, ended: events.Ended) -> Iterator[events.Event]:
        self._process.fits += 1
        if ended.outcome != "finished" or state.has_a_past or fell_short(state):
            return
        if _left_before_its_rule(state):
            return
        conditions = self._process.conditions.wait()
        if not conditions:
            return
        conditions = self._process.cards.as_met(conditions)
        startup_s = max(state.started.time - self._process.began, 0.0)
        whole_s = ended.at + startup_s + exit_after(startup_s)
        if not whole_s:
            return
        is_the_only_fit = self._process.fits == 1 and not state.started.is_job
        if is_the_only_fit:
            profile = build_profile(state, conditions, Load(), whole_s)
        else:
            profile = profile_as_a_whole(state, conditions, Load(), whole_s)
        if profile:
            inputs = self._process.inputs.inputs()
            yield events.Profiled(ended.at, replace(profile, inputs=inputs))
