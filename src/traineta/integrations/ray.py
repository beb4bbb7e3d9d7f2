"""Ray Tune, through `Tuner` and `tune.run`."""

import math
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ray.tune import Callback
from ray.tune.schedulers import HyperBandScheduler

from traineta import arguments
from traineta.distribution import spread_around, to_stored
from traineta.forecast.state import events
from traineta.hooks.adapters import internals
from traineta.integrations._sweep import SweepCallback
from traineta.portable.guard import guarded
from traineta.portable.part_counter import plain_params
from traineta.session.options import Keywords
from traineta.session.tracking.tracked_job import TrackedJob

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

# The results in a `stop` that grow evenly with a trial's work.
_COUNTERS = ("training_iteration", "time_total_s", "timesteps_total")
_OWN_WIDTH = 0.25  # of a trial's forecast by its pace, from the median to a tenth: a judgement


@dataclass
class _OpenTrial:
    """A trial that has begun and not ended."""

    trial: Any
    part: int
    resumed_at: float | None  # None while it is paused
    worked_s: float = 0.0  # before that

    def worked_until(self, now: float) -> float:
        return self.worked_s + (0.0 if self.resumed_at is None else now - self.resumed_at)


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
        self._running: dict[str, _OpenTrial] = {}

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
        self._stops_early = False
        self._hyperband = internals.RAY_SCHEDULER.read(HyperBandScheduler)

    @guarded
    def on_trial_start(self, /, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        """Begins a trial's part. A trial that was paused, or is tried again, is the same part."""
        job = self._job
        if job is None:
            return
        if not self._has_begun:
            self._has_begun = True
            # A restored experiment has ended trials already.
            self._replan(job, done_before=sum(other.is_finished() for other in trials))
        self._note_pauses(job)
        known = self._running.get(trial.trial_id)
        if known is None:
            part = job.begin_part(None, plain_params(trial.evaluated_params))
            self._running[trial.trial_id] = _OpenTrial(trial, part, job.now())
        elif known.resumed_at is None:
            known.resumed_at = job.now()
            job.tell(events.PartPaused(known.resumed_at, known.part, is_paused=False))
            self._estimate(job, known, known.resumed_at, trial.last_result)
        at_work = sum(other.resumed_at is not None for other in self._running.values())
        self._replan(job, workers=max(self._loop.workers, at_work))

    @guarded
    def on_trial_result(
        self, /, iteration: int, trials: list[Any], trial: Any, **info: Any
    ) -> None:
        """Times a trial of HyperBand before its first pause, since the brackets are not alike."""
        known = self._running.get(trial.trial_id)
        results_before = trial.last_result.get("training_iteration") or 0
        is_due = int(results_before).bit_count() == 1  # after 1, 2, 4 and so on
        if self._job and self._hyperband and known and is_due:
            self._estimate(self._job, known, self._job.now(), info["result"])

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
        known = self._running.pop(trial.trial_id, None)
        if known:
            self._stops_early |= state == "finished" and _share_done(trial) < 1
            self._job.end_part(known.part, state, None)

    def _note_pauses(self, job: TrackedJob) -> None:
        """Pauses the parts of the trials that have lost their worker. Ray has no hook for that.

        It is called as another trial starts, so the time of the switch counts as theirs.
        """
        now = job.now()
        for known in self._running.values():
            if known.resumed_at is None or known.trial.status == known.trial.RUNNING:
                continue
            known.worked_s = known.worked_until(now)
            known.resumed_at = None
            job.tell(events.PartPaused(now, known.part))
            self._estimate(job, known, now, known.trial.last_result)

    def _estimate(self, job: TrackedJob, known: _OpenTrial, now: float, result: Any) -> None:
        """Times a trial by its own pace, since trials that take turns end only near the end."""
        share = _share_under_halving(self._hyperband, known.trial, result)
        if share is None and not self._stops_early:
            share = _share_done(known.trial)
        if share is None or not 0 < share < 1:
            return
        left = spread_around(known.worked_until(now) * (1 - share) / share, _OWN_WIDTH)
        job.tell(events.PartEstimated(now, known.part, to_stored(left)))


def _share_done(trial: Any) -> float:
    """How far a trial is towards the `stop` of its experiment; 0 if that counts no work."""
    stop = trial.stopping_criterion
    shares = [
        (trial.last_result.get(name) or 0) / stop[name] for name in _COUNTERS if stop.get(name)
    ]
    return float(max(shares, default=0))


def _share_under_halving(hyperband: Any, trial: Any, result: dict[str, Any]) -> float | None:
    """How far a trial is towards the mean end of those in its bracket; None if it is in none."""
    brackets = internals.RAY_BRACKETS.read(hyperband, {}) if hyperband else {}
    if trial not in brackets:
        return None
    bracket, _ = brackets[trial]
    rungs = [attribute.read(bracket, None) for attribute in internals.RAY_RUNGS]
    if None in rungs or not bracket.stop_last_trials:
        return None
    counter, rung, last_rung, halvings, factor, places = rungs
    cap = min(last_rung, trial.stopping_criterion.get(counter, last_rung))
    rivals = max(len(bracket.current_trials()), 1)
    rung = min(rung, cap)
    mean_end = rung
    for _ in range(halvings):
        places = math.ceil(places / factor)
        next_rung = min(rung * factor, cap)
        mean_end += min(places / rivals, 1) * (next_rung - rung)
        rung = next_rung
    return float((result.get(counter) or 0) / mean_end)
