"""A recorded run, looked back on: its curve, its forecasts, and where its time went."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import Floats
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
WAITING_FOR_STORAGE = "waiting for storage"
USUAL_PATIENCES = (2, 3, 5, 10, 20, 50, 100)
PATIENCE_FACTORS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)


@dataclass(frozen=True)
class Alternative:
    """Another patience. `stop` is None where the rule outlasts the record."""

    patience: int
    stop: int | None
    best: float


class RunAnalysis:
    """A replay of a run. `values`, `times` and `positions` are of the checks of its latest fit."""

    def __init__(
        self, started: events.Started, record: Sequence[events.Event], method: Method
    ) -> None:
        state, every = RunState(started), math.ceil(len(record) / MOST_FORECASTS)
        self.statuses = list(statuses_of(state, record, method, every))
        self.job, self.seconds_by_use = state.job, state.time_use.seconds
        if state.plan.read_from:
            stalled_s = state.io.stalled_s if state.io else 0.0
            self.seconds_by_use = {
                WAITING_FOR_STORAGE: stalled_s,
                "other work": state.at - stalled_s,
            }
        values = state.checks.values
        self.values, self.times = np.array(values, dtype=float), np.array(state.checks.times)
        self.positions = _positions_of_checks(state)

    def best_check(self, rule: Patience, checks: int | None = None) -> int | None:
        """The place of the best among the first so many values."""
        losses = self.values[:checks] * sign(rule)
        finite = np.isfinite(losses)
        return int(np.where(finite, losses, np.inf).argmin()) if finite.any() else None

    def alternatives(self, rule: Patience, is_own: bool) -> list[Alternative]:
        """Under other patience values, up to the first that outlasts the record."""
        around = {math.ceil(rule.patience * factor) for factor in PATIENCE_FACTORS}
        stopper, stop = Stopper(rule), 0
        found: list[Alternative] = []
        for patience in sorted(around) if is_own else USUAL_PATIENCES:
            if rule.kind == "window" or not found:  # the other kinds count alike for any patience
                stopper, stop = Stopper(replace(rule, patience=patience)), 0
            while stop < len(self.values) and stopper.wait < patience:
                stopper.see(float(self.values[stop]))
                stop += 1
            has_fired, best = stopper.wait >= patience, self.best_check(rule, stop)
            value = math.nan if best is None else float(self.values[best])
            found.append(Alternative(patience, stop if has_fired else None, value))
            if not has_fired:
                break
        return found

    def score(self, ended_at: float) -> events.Score | None:
        """Of the replayed forecasts."""
        scorecard = Scorecard()
        for status in self.statuses:
            if status.forecast.remaining:
                scorecard.add(status.elapsed_s, status.forecast.remaining)
        return scorecard.score(ended_at)


def _positions_of_checks(state: RunState) -> Floats:
    """In the run's own unit, such as epochs, as if they were evenly spaced."""
    schedule, unit, count = (
        schedule_ahead(state.plan, state.progress),
        state.unit,
        len(state.checks.values),
    )
    positions = np.arange(count) + 1.0 + max(schedule.checks - count, 0)  # a resume may hide some
    if schedule.spacing and unit.batches and not state.progress.only_reports(state.plan):
        back = (
            schedule.batches - state.progress.last_check + np.arange(count)[::-1] * schedule.spacing
        )
        positions = np.round(unit.done - back / unit.batches, 2)
    elif schedule.spacing and unit.batches:
        positions = positions * schedule.spacing / unit.batches
    own = state.plan.numbering
    return own.start + positions * own.spacing if own else positions


def _done_and_cap(status: Status, in_parts: bool) -> tuple[float, int | None]:
    if not in_parts:
        return status.position.done, status.position.cap
    return (status.job.position.done, status.job.position.total) if status.job else (0, None)


def plain_bar(statuses: list[Status]) -> Floats:
    """The seconds left by a bar that counts to the cap, at the mean pace so far."""
    is_job = statuses[-1].job is not None
    rows = [(it.elapsed_s, *_done_and_cap(it, is_job)) for it in statuses]
    at, done, cap = np.array(rows, dtype=float).T
    before = done[at <= at[0]].max()
    with np.errstate(all="ignore"):
        seconds: Floats = np.where(
            done > before, (cap - done) * (at - at[0]) / (done - before), np.nan
        )
    return seconds
