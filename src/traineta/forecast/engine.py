"""From the state of a run to its status. Live runs and replays both come through here."""

import math
from dataclasses import replace
from datetime import datetime, timezone

import numpy as np

from traineta.distribution import (
    Distribution,
    certain,
    chance_within,
    from_values,
    mapped,
    to_values,
)
from traineta.forecast import reasons
from traineta.forecast.forecast import Forecast, ForecastOfJob, later
from traineta.forecast.job_forecast import JobForecast, has_a_tail, is_a_job
from traineta.forecast.limit import check_limit
from traineta.forecast.methods import Method
from traineta.forecast.state.cost import unit_costs
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule, Unit, WorkLeft, position_unit, schedule_ahead
from traineta.forecast.status import JobStatus, Nodes, Position, Status
from traineta.forecast.stop import StopCache
from traineta.forecast.timing.timeline import Mark
from traineta.portable.plan import Numbering

BANDWIDTH_WINDOW_S = 60.0
MOST_BEFORE_THE_END = 0.99
SETTLED_MARKS = 3  # from then on, a command's own pace counts for more than its earlier runs


class Engine:
    """Forecasts the last check, turns that into the work that is left, and that into seconds."""

    def __init__(self, method: Method) -> None:
        self._timer, self._stops = method.timer, StopCache(method.stop)
        self._parts_model = method.parts

    def status(self, state: RunState, now: float) -> Status:
        """The forecast at `now`, in seconds since the start, with what displays show beside it."""
        now = state.ended.at if state.ended else now
        plan, schedule = state.plan, schedule_ahead(state.plan, state.progress)
        stop = self._stops.forecast_stop(state, schedule)
        work = schedule.work_until(to_values(stop) if stop else None)
        forecast = self._forecast(state, schedule, stop, work, now)
        unit, early_stop_chance = position_unit(plan, schedule), None
        if plan.stop and stop and schedule.max_checks:
            early_stop_chance = chance_within(stop, schedule.max_checks - 1)
        status = Status(
            name=state.started.name,
            elapsed_s=now,
            forecast=forecast,
            position=_as_numbered(_position(unit, work), plan.numbering),
            speed_unit=_speed_unit(state),
            early_stop_chance=early_stop_chance,
            assumes_no_stop=bool(state.launched and plan.read_from and not plan.stop),
            nodes=_nodes(state),
            shift=state.shift,
            data_wait_share=state.phases.data_wait_share,
            ended=state.ended,
            has_stopped_early=_has_stopped_early(state, unit),
        )
        if is_a_job(state.job) or has_a_tail(state.job):
            status = self._of_job(status, state)
        forecast = _as_ended(_as_expected(status, state), state, schedule)
        status = replace(status, forecast=forecast)
        return replace(status, limit=check_limit(state, status))

    def _of_job(self, status: Status, state: RunState) -> Status:
        """The status of the latest run, with the time left of all that follows it."""
        run, now, ended_at = status.forecast, status.elapsed_s, state.fit_ended_at
        if ended_at is None and state.job.run_part and state.has_run_its_course:
            ended_at = state.time_use.worked_at
        has_rule, model = bool(state.plan.stop), self._parts_model
        is_lone_bar = state.plan.read_from in ("bar", "bytes") and not state.progress.validates
        own = None if is_lone_bar and state.job.running else run.remaining  # it may span all parts
        left, job = JobForecast(state.job, now, own, ended_at, has_rule, model).status()
        fraction = _job_fraction(job, left, now)
        if not is_a_job(state.job):  # one fit, and what followed it last time
            whole = replace(run, remaining=left, fraction=fraction, reason=reasons.with_tail(run))
            return replace(status, forecast=whole) if left else status
        has_fit = state.fits_begun > 1
        speed, unit = run.speed, status.speed_unit
        if speed is None and job.pace_s:
            speed, unit = 1 / job.pace_s, job.position.unit
        forecast = ForecastOfJob(
            made_at=run.made_at,
            reason=reasons.of_job(job, left is not None, run.reason, state.started.is_job),
            stop=run.stop if has_fit else None,
            remaining=left,
            fraction=fraction,
            cost=run.cost if has_fit else None,
            speed=speed,
            parts={"done": job.position.done, "total": job.position.total},
        )
        return replace(
            status,
            forecast=forecast,
            speed_unit=unit,
            job=job,
            early_stop_chance=None,
            assumes_no_stop=status.assumes_no_stop and job.position.has_run and bool(job.part_left),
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
        ends_at = state.plan.max_time_s if state.fit_ended_at is None else state.fit_ended_at
        if ends_at is not None and (remaining or not work or state.fit_ended_at is not None):
            allowed = max(ends_at - now, self._least_s(state, schedule, now))
            if remaining is None or remaining.estimate > allowed:
                reason = reasons.TIME_IS_UP if allowed else reasons.TRAINING_IS_OVER
                fraction = now / (now + allowed) if allowed else 1.0
            remaining = mapped(remaining or certain(allowed), lambda it: np.minimum(it, allowed))
        made_at = later(datetime.fromtimestamp(state.started.time, timezone.utc), now)
        return Forecast(made_at, reason, stop, remaining, fraction, cost, _speed(state))

    def _least_s(self, state: RunState, schedule: Schedule, now: float) -> float:
        """The time until `min_epochs` or `min_steps`, which outlast a time that is up."""
        is_held = state.plan.min_epochs or state.plan.min_steps
        if not (is_held and state.fit_ended_at is None and schedule.min_checks > schedule.checks):
            return 0.0
        work = schedule.work_until(np.array([schedule.min_checks], dtype=float))
        least = self._timer(state, schedule, work, now) if work else None
        return least.estimate if least else 0.0


def _has_stopped_early(state: RunState, unit: Unit) -> bool:
    has_finished = state.ended is not None and state.ended.outcome == "finished"
    is_short = unit.cap is None or unit.done < unit.cap
    return has_finished and is_short and state.has_run_its_course


def _job_fraction(job: JobStatus, left: Distribution | None, now: float) -> float | None:
    """The share of its time, or of its parts where some of that time is not known."""
    total = job.position.total
    if left is None or job.is_partial:
        return job.position.done / total if total else None
    before = job.done_before / total if total else 0.0
    return before + (1 - before) * now / (now + left.estimate) if now > 0 else before


def _as_expected(status: Status, state: RunState) -> Forecast:
    """A command's time by its earlier runs, until it has settled or has outlasted that.

    A command or a job may go on after what is known of it, so it is not shown as complete.
    """
    forecast, now, job = status.forecast, status.elapsed_s, status.job
    is_settled = not state.plan.read_from or len(state.timeline.marks) >= SETTLED_MARKS
    if job:
        is_settled = not job.is_partial and (is_settled or job.position.done > 0)
    if state.estimated and not (forecast.remaining and is_settled):
        left = from_values(np.maximum(np.array(state.estimated.seconds) - now, 0))
        if left.estimate > 0:
            by_time = now / (now + left.estimate)
            fraction = by_time if forecast.fraction is None else forecast.fraction
            reason = reasons.FROM_EARLIER_RUNS
            forecast = replace(forecast, remaining=left, fraction=fraction, reason=reason)
    if forecast.fraction and (job or state.launched):
        return replace(forecast, fraction=min(forecast.fraction, MOST_BEFORE_THE_END))
    return forecast


def _cost_done(state: RunState, schedule: Schedule) -> float:
    return unit_costs(state.plan, state.progress).done(schedule.batches, state.progress)


def _as_ended(forecast: Forecast, state: RunState, schedule: Schedule) -> Forecast:
    if not state.ended:
        return forecast
    is_of_job = isinstance(forecast, ForecastOfJob)
    forecast = replace(forecast, reason=reasons.ending(state.ended, is_of_job), remaining=None)
    if state.ended.outcome != "finished":
        return forecast
    has_checks = state.plan.epoch_name != "step" or state.progress.validates
    has_checks &= not is_of_job or state.fits_begun > 1
    stop, cost = certain(schedule.checks) if has_checks else None, _cost_done(state, schedule)
    return replace(forecast, stop=stop, remaining=certain(0.0), fraction=1.0, cost=cost)


def _position(unit: Unit, work: WorkLeft | None) -> Position:
    cap = None if unit.cap is None else round(unit.cap)
    if not (work and unit.batches):
        return Position(unit.name, unit.done, None, cap)
    ends = np.clip(np.ceil(unit.done + work.batches / unit.batches - 1e-6), 0, cap)
    return Position(unit.name, unit.done, from_values(ends), cap)


def _as_numbered(position: Position, own: Numbering | None) -> Position:
    """A position in checks, in the numbers of the run's own log."""
    if own is None:
        return position
    cap = own.cap or (position.cap and round(own.start + position.cap * own.spacing))
    end = position.end and mapped(
        position.end, lambda it: np.clip(own.start + it * own.spacing, 0, cap)
    )
    done = min(own.start + position.done * own.spacing, cap or math.inf)
    return Position(own.unit, done, end, cap)


def _speed(state: RunState) -> float | None:
    if not state.plan.read_from:
        return state.speed_window.speed()
    latest = state.timeline.intervals(state.timeline.marks[-2:])
    return latest[0].work / latest[0].seconds if latest else None


def _speed_unit(state: RunState) -> str:
    if unit_costs(state.plan, state.progress).in_samples:
        return "sample"
    counts_steps = state.progress.counts_batches or state.plan.validate_every
    return "step" if counts_steps and not state.plan.read_from else state.plan.epoch_name


def _nodes(state: RunState) -> Nodes | None:
    if state.io is None or state.io.nodes == 1:
        return None
    since = max(state.io.at - BANDWIDTH_WINDOW_S, state.io.at / 2)
    [window] = state.timeline.intervals([Mark(since, 0), Mark(state.io.at, 1)])
    return Nodes(state.io.nodes, window.bytes / window.seconds, state.io.slowest)
