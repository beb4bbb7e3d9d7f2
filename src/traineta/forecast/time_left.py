"""Turns the work that is left into seconds."""

from collections.abc import Callable

import numpy as np

from traineta.core.cost import VALIDATION_WEIGHT, unit_costs
from traineta.core.phases import Phase
from traineta.core.schedule import Schedule, WorkLeft
from traineta.core.state import RunState
from traineta.distribution import Distribution, Floats, points
from traineta.timing.durations import Durations
from traineta.timing.pace import Pace, RangeModel, estimate_pace, guessed, remembered

# The last entry of each array of work is for the estimated stop.
Timer = Callable[[RunState, Schedule, WorkLeft, float], Distribution | None]


def by_recent_speed(
    state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """Dong & Luo: the cost that is left, over the speed of the last ten seconds."""
    speed = state.speed_window.speed()
    if speed is None:
        return None
    seconds = unit_costs(state.plan, state.progress).left(work, state.progress) / speed
    return Distribution(seconds, seconds[-1])


def by_phases(
    range_model: RangeModel, state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """Each kind of leg at its own pace, times how many of it are left."""
    counts = _phases_left(state, schedule, work)
    paces = _paces(state, {phase: float(count[-1]) for phase, count in counts.items()})
    if paces is None:
        return None
    spent = min(
        max(now - state.phases.began_at, 0.0), paces[_phase_under_way(state, schedule)].seconds
    )
    parts = np.array([counts[phase] * paces[phase].seconds for phase in Phase])
    seconds = np.maximum(parts.sum(axis=0) - spent, 0.0)
    shares = parts[:, -1] + 1e-12
    pace_features = (
        shares @ np.array([paces[phase].pace_features for phase in Phase]) / shares.sum()
    )
    return Distribution(
        points(Distribution(seconds, 0.0)) * range_model.factors(pace_features), seconds[-1]
    )


def seconds_per_phase(state: RunState) -> dict[Phase, float]:
    """Of the legs that have been timed, for a later run to start from."""
    return {phase: pace.seconds for phase in Phase if (pace := _timed(state, phase, 1))}


def _timed(state: RunState, phase: Phase, ahead: float) -> Pace | None:
    """An earlier run's pace stands in until more than a warm-up has been timed."""
    durations, earlier = (
        state.phases.durations.get(phase, Durations()),
        state.earlier_seconds_per_phase.get(phase),
    )
    if state.progress.counts_batches and Phase.BATCH not in state.earlier_seconds_per_phase:
        earlier = None  # those runs timed whole epochs, as a log does
    if durations.counts or earlier is None:
        return estimate_pace(durations, ahead)
    if durations.warm_up is None:
        return remembered(earlier)
    if phase in state.settling:  # this run may be a larger or smaller one than those
        return remembered(durations.warm_up * state.settling[phase])
    return remembered(min(earlier, durations.warm_up))


def _paces(state: RunState, ahead: dict[Phase, float]) -> dict[Phase, Pace] | None:
    """The pace of every kind of leg. One that has not been timed is inferred from the others."""
    timed = {phase: _timed(state, phase, ahead[phase]) for phase in Phase}
    batch, restart, turnover = timed[Phase.BATCH], timed[Phase.RESTART], timed[Phase.TURNOVER]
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
    """Counts the leg under way as whole. No restart follows the last check."""
    restarting = _phase_under_way(state, schedule) in (Phase.RESTART, Phase.TURNOVER)
    restarts = np.minimum(np.maximum(work.checks - 1, 0) + restarting, work.batches)
    leading = (restarts + work.bare_epochs) * state.phases.lead_batches
    return {
        Phase.BATCH: np.maximum(work.batches - leading, 0),
        Phase.VALIDATION: work.checks,
        Phase.RESTART: restarts,
        Phase.TURNOVER: work.bare_epochs,
    }


def _phase_under_way(state: RunState, schedule: Schedule) -> Phase:
    """A loop need not say that it has begun to validate."""
    unsaid = schedule.check_is_due or state.progress.only_reports(state.plan)
    return Phase.VALIDATION if unsaid else state.phases.current
