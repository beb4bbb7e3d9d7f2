"""A recorded run, looked back on: its curve, its forecasts, and where its time went."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.bottleneck import seconds_by_use
from traineta.forecast.methods import Method
from traineta.forecast.replay import statuses_of
from traineta.forecast.scorecard import Scorecard
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import schedule_ahead
from traineta.forecast.status import Status
from traineta.forecast.stopping.rules import Stopper
from traineta.portable.patience import Patience, sign

MOST_FORECASTS = 120
USUAL_PATIENCES = (2, 3, 5, 10, 20, 50, 100)
PATIENCE_FACTORS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)


@dataclass(frozen=True)
class Alternative:
    """Where the run would have stopped under another patience, and its best value by then.

    `stop` is None where the rule outlasts the record.
    """

    patience: int
    stop: int | None
    best: float


class RunAnalysis:
    """A replay of a run. `values`, `times` and `positions` are of the checks of its latest fit."""

    def __init__(
        self, started: events.Started, record: Sequence[events.Event], method: Method
    ) -> None:
        state = RunState(started)
        every = math.ceil(len(record) / MOST_FORECASTS)
        self.statuses = list(statuses_of(state, record, method, every))
        self.job = state.job
        self.seconds_by_use = seconds_by_use(state)
        self.values = np.array(state.checks.values, dtype=float)
        self.times = np.array(state.checks.times)
        self.positions = _positions_of_checks(state)

    def best_check(self, rule: Patience, checks: int | None = None) -> int | None:
        """The place of the best among the first so many values."""
        losses = self.values[:checks] * sign(rule)
        finite = np.isfinite(losses)
        if not finite.any():
            return None
        return int(np.where(finite, losses, np.inf).argmin())

    def alternatives(self, rule: Patience, is_runs_rule: bool) -> list[Alternative]:
        """The stops under other patience values, up to the first that outlasts the record.

        The values lie around the rule's if the run had that rule, and are otherwise the usual ones.
        """
        patiences: Sequence[int] = USUAL_PATIENCES
        if is_runs_rule:
            patiences = sorted({math.ceil(rule.patience * factor) for factor in PATIENCE_FACTORS})
        stopper = Stopper(rule)
        checks = 0
        alternatives: list[Alternative] = []
        for patience in patiences:
            # The other kinds count alike for any patience, so each goes on from the last.
            if rule.kind == "window" or not alternatives:
                stopper = Stopper(replace(rule, patience=patience))
                checks = 0
            while checks < len(self.values) and stopper.wait < patience:
                stopper.see(float(self.values[checks]))
                checks += 1
            has_fired = stopper.wait >= patience
            best = self.best_check(rule, checks)
            value = math.nan if best is None else float(self.values[best])
            alternatives.append(Alternative(patience, checks if has_fired else None, value))
            if not has_fired:
                break
        return alternatives

    def score(self, ended_at: float) -> events.Score | None:
        """The score of the replayed forecasts against that end."""
        scorecard = Scorecard()
        for status in self.statuses:
            if status.forecast.remaining and not status.forecast.uncounted:
                scorecard.add(status.elapsed_s, status.forecast.remaining)
        return scorecard.score(ended_at)


def _positions_of_checks(state: RunState) -> Floats:
    """Where the checks fell in the run's own unit, such as epochs, as if evenly spaced."""
    schedule = schedule_ahead(state.plan, state.progress)
    unit = state.unit
    count = len(state.checks.values)
    before_resume = max(schedule.checks - count, 0)
    positions = np.arange(count) + 1.0 + before_resume
    if schedule.spacing and unit.batches:
        if state.progress.only_reports(state.plan):
            positions = positions * schedule.spacing / unit.batches
        else:
            since_last_check = schedule.batches - state.progress.last_check
            batches_ago = since_last_check + np.arange(count)[::-1] * schedule.spacing
            positions = np.round(unit.done - batches_ago / unit.batches, 2)
    numbering = state.plan.numbering
    if numbering is None:
        return positions
    return numbering.start + positions * numbering.spacing


def _done_and_cap(status: Status, in_parts: bool) -> tuple[float, int | None]:
    if not in_parts:
        return status.position.done, status.position.cap
    if status.job is None:
        return 0, None
    return status.job.position.done, status.job.position.total


def plain_bar(statuses: list[Status]) -> Floats:
    """The seconds left by a bar that counts to the cap, at the mean pace so far."""
    is_job = statuses[-1].job is not None
    rows = [(status.elapsed_s, *_done_and_cap(status, is_job)) for status in statuses]
    at, done, cap = np.array(rows, dtype=float).T
    done_at_start = done[at <= at[0]].max()
    with np.errstate(all="ignore"):
        by_mean_pace = (cap - done) * (at - at[0]) / (done - done_at_start)
    seconds: Floats = np.where(done > done_at_start, by_mean_pace, np.nan)
    return seconds
