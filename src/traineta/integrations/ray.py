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
        is_finite = total_num_samples and total_num_samples < sys.maxsize
        job = self._open(self._count or (total_num_samples if is_finite else None), 1)
        if budget := info.get("time_budget_s"):  # it cuts the trials short that run by then
            seconds = arguments.duration("time_budget_s", budget)
            job.tell(events.JobPlanned(job.now(), max_time_s=seconds, is_explicit=True))
        self._running, self._has_begun = {}, False

    @guarded
    def on_trial_start(self, /, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        """A trial that was paused, or has failed and is tried again, is the same part."""
        if self._job is None or trial.trial_id in self._running:
            return
        if not self._has_begun:  # a restored experiment has ended trials already
            self._has_begun = True
            self._replan(self._job, done_before=sum(it.is_finished() for it in trials))
        self._running[trial.trial_id] = self._job.begin_part(
            None, plain_params(trial.evaluated_params)
        )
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
        if all(it.is_finished() for it in trials):
            self._close(self._job)
        else:
            self._job.close(KeyboardInterrupt())

    def _end_trial(self, trial: Any, state: events.PartState) -> None:
        if self._job and (number := self._running.pop(trial.trial_id, None)):
            self._job.end_part(number, state, None)
