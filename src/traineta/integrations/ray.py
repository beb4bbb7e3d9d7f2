"""Ray Tune, through `Tuner` and `tune.run`."""

import sys
from typing import TYPE_CHECKING, Any

from ray.tune import Callback

from traineta import arguments
from traineta.forecast.state import events
from traineta.integrations._sweep import SweepCallback
from traineta.portable.guard import guarded
from traineta.portable.part_counter import plain_params
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(SweepCallback, Callback):  # type: ignore[misc]
    """A Ray Tune callback that forecasts when the experiment will end.

        tune.Tuner(..., run_config=tune.RunConfig(callbacks=[ETA()]))

    It finds the number of trials, the time budget, and how many trials run at once. `n_trials` is
    for a searcher that makes fewer than `num_samples`.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(self, n_trials: int | None = None, **keywords: "Unpack[Keywords]") -> None:
        self._count = arguments.count_or_none("n_trials", n_trials)
        super().__init__(**keywords)
        self._running: dict[str, int] = {}

    @guarded
    def setup(
        self,
        /,
        stop: Any = None,
        num_samples: int | None = None,
        total_num_samples: int | None = None,
        **info: Any,
    ) -> None:
        count = self._count
        if not count and total_num_samples and total_num_samples < sys.maxsize:
            count = total_num_samples
        job = self._open(count, 1)
        budget = info.get("time_budget_s")
        if budget:
            # Unlike a timeout, a budget cuts short the trials that run by then.
            seconds = arguments.duration("time_budget_s", budget)
            job.tell(events.JobPlanned(job.now(), max_time_s=seconds, is_explicit=True))
        self._running = {}
        self._has_begun = False

    @guarded
    def on_trial_start(self, /, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        """Begins a trial's part. A trial that was paused, or is tried again, is the same part."""
        if self._job is None or trial.trial_id in self._running:
            return
        if not self._has_begun:
            self._has_begun = True
            # A restored experiment has ended trials already.
            self._replan(self._job, done_before=sum(other.is_finished() for other in trials))
        params = plain_params(trial.evaluated_params)
        self._running[trial.trial_id] = self._job.begin_part(None, params)
        self._replan(self._job, workers=max(self._loop.workers, len(self._running)))

    @guarded
    def on_trial_complete(
        self, /, iteration: int, trials: list[Any], trial: Any, **info: Any
    ) -> None:
        self._end_trial(trial, "finished")

    @guarded
    def on_trial_error(self, /, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._end_trial(trial, "failed")

    @guarded
    def on_experiment_end(self, /, trials: list[Any], **info: Any) -> None:
        if self._job is None:
            return
        if all(trial.is_finished() for trial in trials):
            self._close(self._job)
        else:
            self._job.close(KeyboardInterrupt())

    def _end_trial(self, trial: Any, state: events.PartState) -> None:
        if self._job is None:
            return
        part = self._running.pop(trial.trial_id, None)
        if part:
            self._job.end_part(part, state, None)
