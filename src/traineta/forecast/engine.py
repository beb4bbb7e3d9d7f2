"""From the state of a run to its status. Live runs and replays both come through here."""

from dataclasses import replace
from datetime import datetime, timezone

import numpy as np

from traineta.core.cost import unit_costs
from traineta.core.outside import Outside
from traineta.core.schedule import Schedule, WorkLeft, schedule_ahead
from traineta.core.state import RunState
from traineta.distribution import Distribution, certain, chance_within, points
from traineta.forecast import monitored, reasons
from traineta.forecast.forecast import Forecast, later
from traineta.forecast.limit import check_limit
from traineta.forecast.methods import Method
from traineta.forecast.status import Position, Status
from traineta.forecast.stop import StopCache


class Engine:
    def __init__(self, method: Method) -> None:
        self._timer, self._trace_timer = method.timer, method.trace_timer
        self._memo = StopCache(method.stop)

    def status(self, state: RunState, now: float) -> Status:
        """`now` is in seconds since the start."""
        now = state.ended.at if state.ended else now
        outside = state.outside
        status = (
            self._from_outside(state, outside, now) if outside else self._from_inside(state, now)
        )
        return (
            status if state.killed_at is None else replace(status, limit=check_limit(state, status))
        )

    def _from_inside(self, state: RunState, now: float) -> Status:
        plan, schedule = state.plan, schedule_ahead(state.plan, state.progress)
        stop = self._memo.forecast_stop(state, schedule)
        work = schedule.work_until(np.append(points(stop), stop.estimate) if stop else None)
        forecast = self._forecast(state, schedule, stop, work, now)
        early_stop_chance = None
        if plan.stop and stop and schedule.max_checks:
            early_stop_chance = chance_within(stop, schedule.max_checks - 1)
        return Status(
            name=state.started.name,
            elapsed_s=now,
            forecast=_as_ended(forecast, state, schedule.checks, _cost_done(state, schedule)),
            position=current_position(state, schedule, work),
            speed_unit=_speed_unit(state),
            early_stop_chance=early_stop_chance,
            data_wait_share=state.phases.data_wait_share,
            ended=state.ended,
        )

    def _from_outside(self, state: RunState, outside: Outside, now: float) -> Status:
        forecast = monitored.forecast_of(outside, self._trace_timer, now, _moment(state, now))
        done, cap = outside.timeline.latest.done if outside.timeline.latest else 0.0, outside.cap
        return Status(
            name=state.started.name,
            elapsed_s=now,
            forecast=_as_ended(forecast, state, done if outside.unit == "epoch" else None, done),
            position=Position(
                outside.unit, done, monitored.end_of(outside), round(cap) if cap else None
            ),
            speed_unit=outside.unit,
            nodes=monitored.nodes_of(outside),
            ended=state.ended,
        )

    def _forecast(
        self,
        state: RunState,
        schedule: Schedule,
        stop: Distribution | None,
        work: WorkLeft | None,
        now: float,
    ) -> Forecast:
        remaining = self._timer(state, schedule, work, now) if work else None
        cost = fraction = None
        if work:
            done = _cost_done(state, schedule)
            left = unit_costs(state.plan, state.progress).left(work, state.progress)
            cost = done + float(left[-1])
            fraction = done / cost if cost else 1.0
            remaining = remaining if left.any() or work.checks.any() else certain(0.0)
        if remaining:
            reason = reasons.what_it_rests_on(state, schedule, stop)
        else:
            reason = reasons.what_is_missing(state, work, stop)
        if state.plan.max_time_s is not None and (remaining or not work):
            allowed = max(state.plan.max_time_s - now, 0.0)
            if remaining is None or remaining.estimate > allowed:
                reason = "The run ends when its time is up."
                fraction = now / (now + allowed) if allowed else 1.0
            remaining = _at_most(remaining, allowed)
        speed = state.speed_window.speed()
        return Forecast(_moment(state, now), reason, stop, remaining, fraction, cost, speed)


def _moment(state: RunState, now: float) -> datetime:
    return later(datetime.fromtimestamp(state.started.time, timezone.utc), now)


def _at_most(seconds: Distribution | None, limit: float) -> Distribution:
    if seconds is None:
        return certain(limit)
    return Distribution(np.minimum(points(seconds), limit), min(seconds.estimate, limit))


def _cost_done(state: RunState, schedule: Schedule) -> float:
    return unit_costs(state.plan, state.progress).done(schedule.batches, state.progress)


def _as_ended(forecast: Forecast, state: RunState, checks: float | None, cost: float) -> Forecast:
    if not state.ended:
        return forecast
    forecast = replace(forecast, reason=reasons.ENDINGS[state.ended.outcome], remaining=None)
    if state.ended.outcome != "finished":
        return forecast
    stop = None if checks is None else certain(checks)
    return replace(forecast, stop=stop, remaining=certain(0.0), fraction=1.0, cost=cost)


def current_position(state: RunState, schedule: Schedule, work: WorkLeft | None = None) -> Position:
    plan = state.plan
    if plan.max_steps is None and (plan.max_epochs is not None or not plan.validate_every):
        unit, cap, batches_each = plan.epoch_name, plan.max_epochs, schedule.epoch_length
        done = schedule.epochs
    else:
        unit, cap, batches_each = "step", plan.max_steps, plan.accumulate
        done = schedule.batches // plan.accumulate
    if not (work and batches_each):
        return Position(unit, done, None, cap)
    ends = np.clip(np.ceil(done + work.batches / batches_each - 1e-6), 0, cap)
    return Position(unit, done, Distribution(ends, ends[-1]), cap)


def _speed_unit(state: RunState) -> str:
    if unit_costs(state.plan, state.progress).in_samples:
        return "sample"
    counts_steps = state.progress.counts_batches or state.plan.validate_every
    return "step" if counts_steps else state.plan.epoch_name
