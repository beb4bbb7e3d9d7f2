"""Optuna, through `study.optimize`."""

import threading
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from traineta import arguments
from traineta.forecast.state import events
from traineta.hooks.adapters import internals
from traineta.hooks.adapters.study_limits import StudyLimits
from traineta.integrations._sweep import SweepCallback
from traineta.portable.guard import guarded
from traineta.portable.part_counter import plain_params, plain_value
from traineta.portable.plan import Mode
from traineta.session.options import Keywords
from traineta.session.tracking.tracked_job import TrackedJob

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

_STATES: dict[str, events.PartState] = {"PRUNED": "pruned", "FAIL": "failed"}


class ETA(SweepCallback):
    """An Optuna callback that forecasts when the study will end.

        study.optimize(objective, n_trials=100, callbacks=[ETA(n_trials=100)])

    Optuna tells a callback neither `n_trials` nor `timeout`, so pass the same values here. Create
    it just before the call, since its clock starts then. A Tracker or `ETA` in a trial joins it.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(
        self,
        n_trials: int | None = None,
        *,
        timeout: float | timedelta | None = None,
        **keywords: "Unpack[Keywords]",
    ) -> None:
        if timeout is not None:
            keywords["max_time"] = arguments.duration("timeout", timeout)
        self._count = arguments.count_or_none("n_trials", n_trials)
        super().__init__(**keywords)
        self._begin_study()

    def __call__(self, study: Any, trial: Any) -> None:
        """Records a trial's end. Optuna calls this in the thread that ran the trial."""
        self._record_trial(study, trial)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_lock": None, "_limits": None}

    @guarded
    def _begin_study(self) -> None:
        self._lock = threading.Lock()
        self._thread = threading.get_ident()
        # The part that each thread's trial is. Threads that are not known yet have negative keys.
        self._under_way: dict[int, int] = {}
        self._begun = 0
        self._ended = 0
        self._limits: StudyLimits | None = None
        self._begin_trial(self._open(self._count, 1))

    @guarded
    def _record_trial(self, study: Any, trial: Any) -> None:
        if self._job is None or self._job.has_ended:
            # The callback serves another call of `optimize`.
            self._begin_study()
        with self._lock:
            job = self._job
            assert job
            if threading.get_ident() != self._thread and not self._ended:
                self._begin_on_threads(job)
            if not self._ended:
                job.tell(events.JobPlanned(job.now(), mode=_mode_of(study), is_explicit=True))
            self._end_trial(job, trial)
            self._recount(job, study)
            if not self._is_last(job, study):
                self._begin_trial(job)
            elif not self._under_way:
                self._close(job)

    def _recount(self, job: TrackedJob, study: Any) -> None:
        """Lowers the count of trials to what a grid or a `MaxTrialsCallback` leaves of it."""
        if self._limits is None:
            callbacks = internals.OPTUNA_CALLBACKS.read((list, tuple))
            self._limits = StudyLimits(study, callbacks, self._count)
        count = self._limits.count(self._ended)
        if count is not None:
            # With several threads, trials begin until the limit is reached, and so pass it.
            least = self._begun if self._is_last(job, study) else self._begun + 1
            self._replan(job, count=max(count, least))

    def _begin_trial(self, job: TrackedJob) -> None:
        """Begins the part of this thread's next trial."""
        self._begun += 1
        self._under_way[threading.get_ident()] = job.begin_part(None, {}, None)

    def _end_trial(self, job: TrackedJob, trial: Any) -> None:
        state = _STATES.get(trial.state.name, "finished")
        value = trial.values[0] if trial.values else None
        part = self._claim_part(job, trial)
        job.end_part(part, state, plain_value(value), plain_params(trial.params), trial.number)
        self._ended += 1

    def _claim_part(self, job: TrackedJob, trial: Any) -> int:
        """The part of a trial that has just ended in this thread. It is no longer under way."""
        thread = threading.get_ident()
        if thread in self._under_way:
            return self._under_way.pop(thread)
        if self._under_way:
            return self._under_way.pop(min(self._under_way))
        began_at = job.now() - trial.duration.total_seconds()
        return job.begin_part(None, {}, began_at)

    def _begin_on_threads(self, job: TrackedJob) -> None:
        """Begins the first trials that, with `n_jobs`, a pool's other threads have been at."""
        workers = _threads_in_this_pool()
        self._replan(job, workers=workers)
        self._under_way = {-1: self._under_way[self._thread]}
        first_trials = min(workers, self._count or workers)
        for number in range(2, first_trials + 1):
            self._begun += 1
            self._under_way[-number] = job.begin_part(None, {}, 0.0)

    def _is_last(self, job: TrackedJob, study: Any) -> bool:
        """Whether no further trial will begin."""
        is_late = self._loop.ends_at is not None and job.now() >= self._loop.ends_at
        is_stopped = bool(internals.OPTUNA_IS_STOPPED.read(study, False))
        is_at_limit = self._limits is not None and self._limits.is_reached
        have_all_begun = self._count is not None and self._begun >= self._count
        return is_late or is_stopped or is_at_limit or have_all_begun


def _mode_of(study: Any) -> Mode:
    """Which way the study's first objective is better."""
    return "max" if study.directions[0].name == "MAXIMIZE" else "min"


def _threads_in_this_pool() -> int:
    """How many threads the current one's pool has; 1 if it is in none."""
    pool = _pool_of(threading.current_thread())
    if not pool:
        return 1
    return sum(_pool_of(thread) == pool for thread in threading.enumerate())


def _pool_of(thread: threading.Thread) -> str:
    """The pool in a thread's name, such as "ThreadPoolExecutor-0" in "ThreadPoolExecutor-0_3"."""
    return thread.name.rpartition("_")[0]
