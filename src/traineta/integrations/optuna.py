"""Optuna, through `study.optimize`."""

import threading
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from traineta import arguments
from traineta.forecast.state import events
from traineta.hooks.adapters import internals
from traineta.integrations._sweep import SweepCallback
from traineta.portable.guard import guarded
from traineta.portable.part_counter import plain_params, plain_value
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
        """Optuna calls this after each trial, in the thread that ran it."""
        self._take(study, trial)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_lock": None}

    @guarded
    def _begin_study(self) -> None:
        self._lock, self._thread = threading.Lock(), threading.get_ident()
        self._under_way: dict[int, int] = {}  # by thread: the part that its next trial is
        self._begun = self._ended = 0
        self._begin_trial(self._open(self._count, 1))

    @guarded
    def _take(self, study: Any, trial: Any) -> None:
        if self._job is None or self._job.has_ended:  # it serves another call of `optimize`
            self._begin_study()
        with self._lock:
            job, thread = self._job, threading.get_ident()
            assert job
            if thread != self._thread and not self._ended:
                self._begin_on_threads(job, study)
            state, values = _STATES.get(trial.state.name, "finished"), trial.values or [None]
            waiting = thread if thread in self._under_way else min(self._under_way, default=None)
            if waiting is None:
                began_at = job.now() - trial.duration.total_seconds()
                number = job.begin_part(None, {}, began_at)
            else:
                number = self._under_way.pop(waiting)
            job.end_part(number, state, plain_value(values[0]), plain_params(trial.params))
            self._ended += 1
            if not self._is_last(job, study):
                self._begin_trial(job)
            elif not self._under_way:
                self._close(job)

    def _begin_trial(self, job: TrackedJob, key: int | None = None) -> None:
        self._begun += 1
        at = None if key is None else 0.0
        self._under_way[key or threading.get_ident()] = job.begin_part(None, {}, at)

    def _begin_on_threads(self, job: TrackedJob, study: Any) -> None:
        """With `n_jobs`, a pool's other threads have been at their first trials meanwhile."""
        pool = threading.current_thread().name.rpartition("_")[0]
        workers = (
            sum(it.name.rpartition("_")[0] == pool for it in threading.enumerate()) if pool else 1
        )
        self._replan(job, workers=workers)
        self._under_way = {-1: self._under_way[self._thread]}
        for other in range(2, min(workers, self._count or workers) + 1):
            self._begin_trial(job, key=-other)

    def _is_last(self, job: TrackedJob, study: Any) -> bool:
        """Whether no further trial will begin."""
        is_late = self._loop.ends_at is not None and job.now() >= self._loop.ends_at
        is_stopped = internals.OPTUNA_IS_STOPPED.read(study, False)
        return bool(is_late or is_stopped or (self._count and self._begun >= self._count))
