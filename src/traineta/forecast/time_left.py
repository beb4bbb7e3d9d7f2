"""Turns the work that is left into seconds."""

from collections.abc import Callable

import numpy as np

from traineta.distribution import Distribution, Floats, certain, from_values, scaled
from traineta.forecast.job_forecast import has_a_tail, is_a_job
from traineta.forecast.state.cost import VALIDATION_WEIGHT, unit_costs
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule, WorkLeft
from traineta.forecast.timing import io_etem
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.pace import Pace, RangeModel, estimate_pace, guessed, remembered
from traineta.forecast.timing.shifts import Shift, settled_marks, settled_pace
from traineta.forecast.timing.timeline import LOGICAL, Timeline, exit_after

Timer = Callable[[RunState, Schedule, WorkLeft, float], Distribution | None]


def by_phases(
    range_model: RangeModel, state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """The default: each phase at its own pace, times how many of it are left."""
    if state.plan.read_from:
        return _without_phases(range_model, state, work, now)
    counts = _phases_left(state, schedule, work)
    ahead, by_profile = {phase: float(count[-1]) for phase, count in counts.items()}, None
    if length := schedule.epoch_length:
        until = schedule.epochs + work.batches[-1] / length
        by_profile = state.phases.stretches.pace(until, ahead[Phase.BATCH] / length)
    paces = _paces(state, ahead, by_profile)
    if paces is None:
        return None
    under_way = paces[_phase_under_way(state, schedule)]
    spent = min(max(now - state.phases.began_at, 0.0), under_way.seconds)
    parts = np.array([counts[phase] * paces[phase].seconds for phase in Phase])
    seconds = from_values(np.maximum(parts.sum(axis=0) - spent, 0.0))
    shares = parts[:, -1] + 1e-12
    features = shares @ np.array([paces[phase].pace_features for phase in Phase]) / shares.sum()
    return scaled(seconds, range_model.factors(features))


def by_recent_speed(
    state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """Dong & Luo: the cost that is left, over the speed of the last ten seconds."""
    speed = state.speed_window.speed()
    if speed is None:
        return None
    return from_values(unit_costs(state.plan, state.progress).left(work, state.progress) / speed)


def by_io_etem(
    state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """I/O-ETEM: Formula 1 on the data left to the cap, with the bandwidth since the last shift."""
    timeline, shift, epochs = state.timeline, state.shift, state.plan.max_epochs
    data_bytes = state.launched and state.launched.data_bytes
    intervals = timeline.intervals(settled_marks(timeline, shift) if shift else None)
    bandwidth = io_etem.io_bandwidth(intervals) if intervals else None
    if shift and shift.of == "bandwidth":
        bandwidth = bandwidth or shift.after
    if not (bandwidth and data_bytes and epochs and timeline.latest):
        return None
    left = io_etem.execution_time(data_bytes, epochs - schedule.epochs, [bandwidth])
    return certain(max(left - (now - timeline.latest.at), 0.0))


def _without_phases(
    range_model: RangeModel, state: RunState, work: WorkLeft, now: float
) -> Distribution | None:
    """A run that only shows its position is timed in whole epochs, validation included."""
    timeline, shift = state.timeline, state.shift
    if timeline.latest is None:
        return None
    last = timeline.marks[-1]
    ahead = work.batches + timeline.latest.done - last.done
    if shift and shift.of == "bandwidth" and len(settled_marks(timeline, shift)) < 2:
        pace, spent = _by_new_bandwidth(timeline, shift, now)
    elif found := settled_pace(timeline, shift, float(ahead[-1]))[1]:
        pace, spent = found, now - last.at
    else:
        return None
    usual = last.done - timeline.marks[-2].done if len(timeline.marks) > 1 else ahead[-1]
    seconds = np.maximum(ahead * pace.seconds - min(spent, usual * pace.seconds), 0.0)
    if state.launched and not (is_a_job(state.job) or has_a_tail(state.job)):  # the exit follows
        first, second = timeline.marks[0], timeline.marks[:2][-1]
        start_up_s = first.at or second.at - (second.done - first.done) * pace.seconds
        seconds += exit_after(start_up_s, timeline.computed_by(start_up_s))
    return scaled(from_values(seconds), range_model.factors(pace.pace_features))


def _by_new_bandwidth(timeline: Timeline, shift: Shift, now: float) -> tuple[Pace, float]:
    """The pace before a whole epoch has shown it, and the time that this one would have taken."""
    until = timeline.last_sampled_at
    moments = shift.since, timeline.marks[-1].at, until
    at_shift, at_mark, latest = timeline.counts_at(*moments)[:, LOGICAL]
    bandwidth = (latest - at_shift) / (until - shift.since)
    spent = (latest - at_mark) / bandwidth + now - until
    return guessed(shift.earlier.logical_bytes / bandwidth), spent


def seconds_per_phase(state: RunState) -> dict[Phase, float]:
    """The pace of each phase that has been timed, for a later run to start from."""
    return {phase: pace.seconds for phase in Phase if (pace := _timed(state, phase, 1))}


def _timed(state: RunState, phase: Phase, ahead: float) -> Pace | None:
    """A phase's pace. An earlier run's stands in until more than a warm-up has been timed."""
    durations = state.phases.durations.get(phase, Durations())
    earlier = state.earlier_seconds_per_phase.get(phase)
    if state.progress.counts_batches and Phase.BATCH not in state.earlier_seconds_per_phase:
        earlier = None  # those runs timed whole epochs, as a log does
    if durations.counts or earlier is None:
        return estimate_pace(durations, ahead)
    if durations.warm_up is None:
        return remembered(earlier)
    if phase in state.settling:  # this run may be a larger or smaller one than those
        return remembered(durations.warm_up * state.settling[phase])
    return remembered(min(earlier, durations.warm_up))


def _paces(
    state: RunState, ahead: dict[Phase, float], batch: Pace | None
) -> dict[Phase, Pace] | None:
    """The pace of every phase. One that has not been timed is inferred from the others.

    `batch` is the pace by a profile within the epochs, if they have one.
    """
    timed = {it: _timed(state, it, ahead[it]) for it in Phase if it is not Phase.BATCH}
    batch = batch or _timed(state, Phase.BATCH, ahead[Phase.BATCH])
    restart, turnover = timed[Phase.RESTART], timed[Phase.TURNOVER]
    if state.progress.only_reports(state.plan):
        whole = (
            timed[Phase.VALIDATION]
            if batch is None or Phase.VALIDATION in state.phases.durations
            else None
        )
        return dict.fromkeys(Phase, guessed(0.0)) | {Phase.VALIDATION: whole} if whole else None
    if batch is None:
        return None
    lead = Pace(batch.seconds * state.phases.lead_batches, batch.pace_features)
    return {
        Phase.BATCH: batch,
        Phase.VALIDATION: timed[Phase.VALIDATION] or _untimed_validation(state, batch),
        Phase.RESTART: restart or turnover or lead,
        Phase.TURNOVER: turnover or lead,
    }


def _untimed_validation(state: RunState, batch: Pace) -> Pace:
    batches, phases = state.progress.validation_batches or 0, state.phases
    if state.progress.validated and phases.validated_at is not None:
        share = state.progress.validated / max(batches, state.progress.validated)
        return guessed((phases.validated_at - phases.began_at) / share)
    return guessed(batches * batch.seconds * VALIDATION_WEIGHT)


def _phases_left(state: RunState, schedule: Schedule, work: WorkLeft) -> dict[Phase, Floats]:
    """How many of each phase are left, with that under way as whole."""
    restarting = _phase_under_way(state, schedule) in (Phase.RESTART, Phase.TURNOVER)
    # No restart follows the last check.
    restarts = np.minimum(np.maximum(work.checks - 1, 0) + restarting, work.batches)
    leading = (restarts + work.bare_epochs) * state.phases.lead_batches
    return {
        Phase.BATCH: np.maximum(work.batches - leading, 0),
        Phase.VALIDATION: work.checks,
        Phase.RESTART: restarts,
        Phase.TURNOVER: work.bare_epochs,
    }


def _phase_under_way(state: RunState, schedule: Schedule) -> Phase:
    """The phase that the run is in. A loop need not say that it has begun to validate."""
    unsaid = schedule.check_is_due or state.progress.only_reports(state.plan)
    return Phase.VALIDATION if unsaid else state.phases.current
