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
from traineta.forecast.bottleneck import waits_of
from traineta.forecast.divergence import Divergence, find_divergence
from traineta.forecast.forecast import Forecast, ForecastOfJob, later
from traineta.forecast.job_forecast import JobForecast, has_a_tail, is_a_job
from traineta.forecast.limit import check_limit
from traineta.forecast.methods import Method
from traineta.forecast.silence import silence_of
from traineta.forecast.state.cost import unit_costs
from traineta.forecast.state.parts_ahead import with_inner_fits
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState, if_finite
from traineta.forecast.state.schedule import Schedule, Unit, WorkLeft, position_unit, schedule_ahead
from traineta.forecast.status import Checks, JobStatus, Nodes, Position, Status
from traineta.forecast.stop import StopCache
from traineta.forecast.time_left import by_own_eta
from traineta.forecast.timing.pace import LASTING_DURATIONS
from traineta.forecast.timing.timeline import Mark
from traineta.portable.plan import Numbering

BANDWIDTH_WINDOW_S = 60.0
MOST_BEFORE_THE_END = 0.99
SETTLED_MARKS = 3  # from then on, a command's own pace counts for more than its earlier runs
AGREEMENT = 1.1  # until then, they stand while it is within this factor of them
MOST_UNSEEN_SHARE = 0.3  # of the time, for the validations while none has been seen


class Engine:
    """Forecasts the last check, turns that into the work that is left, and that into seconds."""

    def __init__(self, method: Method) -> None:
        self._timer = method.timer
        self._stops = StopCache(method.stop)
        self._parts_model = method.parts

    def status(self, state: RunState, now: float) -> Status:
        """The forecast at `now`, in seconds since the start, with what displays show beside it."""
        if state.ended:
            now = state.ended.at
        schedule = schedule_ahead(state.plan, state.progress)
        status = self._status_of_run(state, schedule, now)
        if is_a_job(state.job) or has_a_tail(state.job):
            status = self._status_of_job(status, state)
        forecast = _by_earlier_runs(status, state)
        if forecast.uncounted:
            forecast = replace(forecast, fraction=None)
        if forecast.fraction and (status.job or state.launched):
            # A command or a job may go on after what is known of it, so it is never complete.
            forecast = replace(forecast, fraction=min(forecast.fraction, MOST_BEFORE_THE_END))
        status = replace(status, forecast=_as_ended(forecast, state, schedule))
        status = _as_silent(status, state)
        return replace(status, limit=check_limit(state, status))

    def _status_of_run(self, state: RunState, schedule: Schedule, now: float) -> Status:
        """The status of the latest fit alone."""
        plan = state.plan
        stop = self._stops.forecast_stop(state, schedule)
        work = schedule.work_until(to_values(stop) if stop else None)
        forecast = self._forecast(state, schedule, stop, work, now)
        unit = position_unit(plan, schedule)
        position = _as_numbered(_position(unit, work), plan.numbering)
        early_stop_chance = None
        if plan.stop and stop and schedule.max_checks:
            early_stop_chance = chance_within(stop, schedule.max_checks - 1)
        return Status(
            name=state.started.name,
            elapsed_s=now,
            forecast=forecast,
            position=position,
            speed_unit=_speed_unit(state),
            checks=_checks(state, schedule, position),
            plan=plan,
            early_stop_chance=early_stop_chance,
            assumes_no_stop=_assumes_no_stop(state),
            nodes=_nodes(state),
            card=state.card,
            shift=state.shift,
            data_wait_share=state.data_wait_share,
            waits=waits_of(state),
            ended=state.ended,
            has_stopped_early=_has_stopped_early(state, unit),
            divergence=_divergence(state, position),
        )

    def _status_of_job(self, status: Status, state: RunState) -> Status:
        """The status of the latest run, with the time left of all that follows it."""
        run = status.forecast
        now = status.elapsed_s
        left, job = self._job_forecast(state, run, now).status()
        fraction = _job_fraction(job, left, now)
        if not is_a_job(state.job):
            # There is one fit, and what followed it last time.
            if left is None:
                return status
            whole = replace(run, remaining=left, fraction=fraction, reason=reasons.with_tail(run))
            return replace(status, forecast=whole)
        # A search tries bad settings on purpose, and an ended job is more than its last fit.
        if job.position.unit == "trial" or state.ended:
            status = replace(status, divergence=None)
        has_fit = state.fits_begun > 1
        speed = run.speed
        speed_unit = status.speed_unit
        if speed is None and job.pace_s:
            speed = 1 / job.pace_s
            speed_unit = job.position.unit
        forecast = ForecastOfJob(
            made_at=run.made_at,
            reason=reasons.of_job(job, left is not None, run.reason, state.started.is_job),
            stop=run.stop if has_fit else None,
            remaining=left,
            fraction=fraction,
            cost=run.cost if has_fit else None,
            speed=speed,
            uncounted=job.uncounted,
            parts=with_inner_fits(state.job, job.position.done, job.position.total),
        )
        return replace(
            status,
            forecast=forecast,
            speed_unit=speed_unit,
            job=job,
            early_stop_chance=None,
            assumes_no_stop=status.assumes_no_stop and job.position.has_run and bool(job.part_left),
        )

    def _job_forecast(self, state: RunState, run: Forecast, now: float) -> JobForecast:
        run_ended_at = state.fit_ended_at
        if run_ended_at is None and state.job.run_part and state.has_run_its_course:
            run_ended_at = state.time_use.worked_at
        run_left = run.remaining
        is_lone_bar = state.plan.read_from in ("bar", "bytes") and not state.progress.validates
        if is_lone_bar and state.job.running:
            # Such a bar may span all parts, so it tells nothing of the present one.
            run_left = None
        return JobForecast(
            state.job,
            now,
            run_left,
            run_ended_at,
            foresees_stop=bool(state.plan.stop),
            model=self._parts_model,
            is_pace_a_guess=_is_pace_a_guess(state),
        )

    def _forecast(
        self,
        state: RunState,
        schedule: Schedule,
        stop: Distribution | None,
        work: WorkLeft | None,
        now: float,
    ) -> Forecast:
        """The forecast of the latest fit, by its work left and by any time at which it must end."""
        remaining = None
        cost = None
        fraction = None
        if work:
            remaining = self._timer(state, schedule, work, now)
            done = _cost_done(state, schedule)
            left = unit_costs(state.plan, state.progress).left(work, state.progress)
            cost = done + float(left[-1])
            fraction = done / cost if cost else 1.0
            if not (left.any() or work.checks.any()):
                remaining = certain(0.0)
        if remaining:
            reason = reasons.what_it_rests_on(state, schedule, stop)
        elif state.own_eta:
            remaining = by_own_eta(state.own_eta, now)
            reason = reasons.OWN_ETA
        else:
            reason = reasons.what_is_missing(state, work, stop)
        made_at = later(datetime.fromtimestamp(state.started.time, timezone.utc), now)
        forecast = Forecast(made_at, reason, stop, remaining, fraction, cost, _speed(state))

        if state.fit_ended_at is not None:
            return _within(forecast, max(state.fit_ended_at - now, 0.0), now)
        # Work that has not been timed yet may well end before the time is up.
        is_untimed = work and not remaining
        if state.plan.max_time_s is None or is_untimed:
            return forecast
        allowed_s = max(state.plan.max_time_s - now, self._least_s(state, schedule, now))
        return _within(forecast, allowed_s, now)

    def _least_s(self, state: RunState, schedule: Schedule, now: float) -> float:
        """The time until `min_epochs` or `min_steps`, which outlast a time that is up."""
        has_minimum = state.plan.min_epochs or state.plan.min_steps
        if not has_minimum or schedule.min_checks <= schedule.checks:
            return 0.0
        work = schedule.work_until(np.array([schedule.min_checks], dtype=float))
        if work is None:
            return 0.0
        least = self._timer(state, schedule, work, now)
        return least.estimate if least else 0.0


def _within(forecast: Forecast, allowed_s: float, now: float) -> Forecast:
    """The forecast of a run that goes on for so long at most."""
    remaining = forecast.remaining
    reason = forecast.reason
    fraction = forecast.fraction
    if remaining is None or remaining.estimate > allowed_s:
        if allowed_s:
            reason = reasons.TIME_IS_UP
            fraction = now / (now + allowed_s)
        else:
            reason = reasons.TRAINING_IS_OVER
            fraction = 1.0
    if remaining is None:
        remaining = certain(allowed_s)
    remaining = mapped(remaining, lambda seconds: np.minimum(seconds, allowed_s))
    return replace(forecast, remaining=remaining, reason=reason, fraction=fraction)


def _is_pace_a_guess(state: RunState) -> bool:
    """Whether a plain loop has shown only its first stretch, whose start is seen late or early."""
    batches = state.phases.durations.get(Phase.BATCH)
    return bool(state.plan.read_from and batches and not batches.counts)


def _assumes_no_stop(state: RunState) -> bool:
    """Whether a command may have a stop rule that nothing has told of."""
    plan = state.plan
    if plan.stop or plan.has_no_early_stop:
        return False
    return bool(state.launched and plan.read_from)


def _has_stopped_early(state: RunState, unit: Unit) -> bool:
    has_finished = state.ended is not None and state.ended.outcome == "finished"
    is_short = unit.cap is None or unit.done < unit.cap
    return has_finished and is_short and state.has_run_its_course


def _divergence(state: RunState, position: Position) -> Divergence | None:
    """The latest fit's divergence, placed in the run's own unit if each of those has a check."""
    checks = state.checks
    divergence = find_divergence(checks.values, checks.train_losses, state.mode)
    if divergence is None:
        return None
    check_count = max(state.progress.checks, len(checks.values))
    number = divergence.check + check_count - len(checks.values)
    has_a_check_each = check_count == math.floor(position.done)
    unit = position.unit if has_a_check_each else "check"
    return replace(divergence, place=f"{unit} {number:,}")


def _job_fraction(job: JobStatus, left: Distribution | None, now: float) -> float | None:
    """The share of a job's time that is over, or of its parts while none has been timed."""
    total = job.position.total
    if left is None:
        return job.position.done / total if total else None
    before = job.done_before / total if total else 0.0
    if now <= 0:
        return before
    return before + (1 - before) * now / (now + left.estimate)


def _by_earlier_runs(status: Status, state: RunState) -> Forecast:
    """A command's forecast by its earlier runs, until it settles, belies or outlasts them."""
    forecast = status.forecast
    if state.estimated is None or (forecast.remaining and _is_settled(state, status.job)):
        return forecast
    now = status.elapsed_s
    left = from_values(np.maximum(np.array(state.estimated.seconds) - now, 0))
    if not left.estimate > 0 or _is_belied(left, status, state):
        return forecast
    fraction = forecast.fraction
    if fraction is None:
        fraction = now / (now + left.estimate)
    return replace(forecast, remaining=left, fraction=fraction, reason=reasons.FROM_EARLIER_RUNS)


def _is_belied(earlier_left: Distribution, status: Status, state: RunState) -> bool:
    """Whether the steps that were timed today disagree with the time left by earlier runs."""
    own_left = status.forecast.remaining
    batches = state.phases.durations.get(Phase.BATCH)
    if own_left is None or batches is None or len(batches.counts) < LASTING_DURATIONS:
        return False
    if status.job and status.job.uncounted:
        return False
    least_s = earlier_left.estimate / AGREEMENT
    if not state.progress.checks:
        least_s *= 1 - MOST_UNSEEN_SHARE
    return not least_s <= own_left.estimate <= earlier_left.estimate * AGREEMENT


def _is_settled(state: RunState, job: JobStatus | None) -> bool:
    """Whether a command has shown enough of its own pace to be forecast by that."""
    if job and job.uncounted:
        return False
    if job and job.position.done > 0:
        return True
    return not state.plan.read_from or len(state.timeline.marks) >= SETTLED_MARKS


def _cost_done(state: RunState, schedule: Schedule) -> float:
    return unit_costs(state.plan, state.progress).done(schedule.batches, state.progress)


def _as_ended(forecast: Forecast, state: RunState, schedule: Schedule) -> Forecast:
    """The forecast with the facts of the run's end, if it has ended."""
    if not state.ended:
        return forecast
    is_of_job = isinstance(forecast, ForecastOfJob)
    reason = reasons.ending(state.ended, is_of_job)
    forecast = replace(forecast, reason=reason, remaining=None, uncounted=None)
    if state.ended.outcome != "finished":
        return forecast
    has_fit = not is_of_job or state.fits_begun > 1
    has_checks = state.plan.epoch_name != "step" or state.progress.validates
    return replace(
        forecast,
        stop=certain(schedule.checks) if has_fit and has_checks else None,
        remaining=certain(0.0),
        fraction=1.0,
        cost=_cost_done(state, schedule),
    )


def _as_silent(status: Status, state: RunState) -> Status:
    """The status with no time left, if the run has stalled or is no longer followed."""
    pauses = state.pauses
    if state.ended:
        return status
    if state.has_lost_its_monitor:
        forecast = replace(status.forecast, remaining=None, reason=reasons.MONITOR_LOST)
        return replace(status, forecast=forecast)
    if pauses.looked_at <= pauses.progressed_at:
        return status
    stalled_s = silence_of(state).stalled_s(pauses.looked_at)
    if stalled_s is None:
        return status
    forecast = replace(status.forecast, remaining=None, reason=reasons.STALLED)
    job = status.job and replace(status.job, part_left=None)
    return replace(status, forecast=forecast, job=job, stalled_s=stalled_s)


def _position(unit: Unit, work: WorkLeft | None) -> Position:
    cap = None if unit.cap is None else round(unit.cap)
    if not (work and unit.batches):
        return Position(unit.name, unit.done, None, cap)
    ends = np.clip(np.ceil(unit.done + work.batches / unit.batches - 1e-6), 0, cap)
    return Position(unit.name, unit.done, from_values(ends), cap)


def _checks(state: RunState, schedule: Schedule, position: Position) -> Checks:
    """The checks of the latest fit. Of one that shows only a position, each unit is a check."""
    plan = state.plan
    done = schedule.checks
    cap = schedule.max_checks
    if plan.read_from and not state.progress.validates:
        done = math.floor(position.done)
        cap = position.cap
    mode = state.mode or "min"
    values = state.checks.values
    return Checks(
        done=done,
        cap=cap,
        patience=plan.stop.patience if plan.stop else None,
        wait=None if state.curve is None else state.curve.wait,
        metric=state.metric,
        mode=mode,
        last=if_finite(values[-1]) if values else None,
        best=state.checks.best(mode),
    )


def _as_numbered(position: Position, numbering: Numbering | None) -> Position:
    """A position in checks, in the numbers of the run's own log."""
    if numbering is None:
        return position
    start = numbering.start
    spacing = numbering.spacing
    cap = position.cap
    if numbering.cap:
        cap = numbering.cap
    elif cap:
        cap = round(start + cap * spacing)
    end = None
    if position.end:
        end = mapped(position.end, lambda checks: np.clip(start + checks * spacing, 0, cap))
    done = min(start + position.done * spacing, cap or math.inf)
    return Position(numbering.unit, done, end, cap)


def _speed(state: RunState) -> float | None:
    """The recent speed: of the last seconds, or of the last interval that the run has shown."""
    if not state.plan.read_from:
        return state.speed_window.speed()
    intervals = state.timeline.intervals(state.timeline.marks[-2:])
    if intervals:
        return intervals[0].work / intervals[0].seconds
    batch = state.phases.durations.get(Phase.BATCH)
    return 1 / batch.recent_s if batch and batch.recent_s else None


def _speed_unit(state: RunState) -> str:
    if unit_costs(state.plan, state.progress).in_samples:
        return "sample"
    counts_steps = state.progress.counts_batches or state.plan.validate_every
    if counts_steps and not state.plan.read_from:
        return "step"
    return state.plan.epoch_name


def _nodes(state: RunState) -> Nodes | None:
    """The nodes and their recent bandwidth, if there are several."""
    if state.io is None or state.io.nodes == 1:
        return None
    since = max(state.io.at - BANDWIDTH_WINDOW_S, state.io.at / 2)
    [window] = state.timeline.intervals([Mark(since, 0), Mark(state.io.at, 1)])
    return Nodes(state.io.nodes, window.bytes / window.seconds, state.io.slowest)
