"""Turns the work that is left into seconds."""

from collections.abc import Callable

import numpy as np

from traineta.core.cost import VALIDATION_WEIGHT, costs_of
from traineta.core.phases import Leg
from traineta.core.schedule import Route, WorkLeft
from traineta.core.state import RunState
from traineta.distribution import Distribution, Floats, points
from traineta.timing.durations import Laps
from traineta.timing.pace import Pace, Spread, guessed, pace_of, remembered

# The last entry of each array of work is for the estimated stop.
Timer = Callable[[RunState, Route, WorkLeft, float], Distribution | None]


def by_recent_speed(
    state: RunState, route: Route, work: WorkLeft, now: float
) -> Distribution | None:
    """Dong & Luo: the cost that is left, over the speed of the last ten seconds."""
    speed = state.odometer.speed()
    if speed is None:
        return None
    seconds = costs_of(state.plan, state.progress).left(work, state.progress) / speed
    return Distribution(seconds, seconds[-1])


def by_legs(
    spread: Spread, state: RunState, route: Route, work: WorkLeft, now: float
) -> Distribution | None:
    """Each kind of leg at its own pace, times how many of it are left."""
    counts = _legs_left(state, route, work)
    paces = _paces(state, {leg: float(count[-1]) for leg, count in counts.items()})
    if paces is None:
        return None
    spent = min(max(now - state.legs.began_at, 0.0), paces[_leg_under_way(state, route)].seconds)
    parts = np.array([counts[leg] * paces[leg].seconds for leg in Leg])
    seconds = np.maximum(parts.sum(axis=0) - spent, 0.0)
    shares = parts[:, -1] + 1e-12
    doubts = shares @ np.array([paces[leg].doubts for leg in Leg]) / shares.sum()
    return Distribution(points(Distribution(seconds, 0.0)) * spread.factors(doubts), seconds[-1])


def seconds_per_leg(state: RunState) -> dict[Leg, float]:
    """Of the legs that have been timed, for a later run to start from."""
    return {leg: pace.seconds for leg in Leg if (pace := _timed(state, leg, 1))}


def _timed(state: RunState, leg: Leg, ahead: float) -> Pace | None:
    """An earlier run's pace stands in until more than a warm-up has been timed."""
    laps, earlier = state.legs.laps.get(leg, Laps()), state.earlier_seconds_per_leg.get(leg)
    if state.progress.counts_batches and Leg.BATCH not in state.earlier_seconds_per_leg:
        earlier = None  # those runs timed whole epochs, as a log does
    if laps.counts or earlier is None:
        return pace_of(laps, ahead)
    if laps.warm_up is None:
        return remembered(earlier)
    if leg in state.settling:  # this run may be a larger or smaller one than those
        return remembered(laps.warm_up * state.settling[leg])
    return remembered(min(earlier, laps.warm_up))


def _paces(state: RunState, ahead: dict[Leg, float]) -> dict[Leg, Pace] | None:
    """The pace of every kind of leg. One that has not been timed is inferred from the others."""
    timed = {leg: _timed(state, leg, ahead[leg]) for leg in Leg}
    batch, restart, turnover = timed[Leg.BATCH], timed[Leg.RESTART], timed[Leg.TURNOVER]
    if state.progress.only_reports(state.plan):
        whole = (
            timed[Leg.VALIDATION] if batch is None or Leg.VALIDATION in state.legs.laps else None
        )
        return dict.fromkeys(Leg, guessed(0.0)) | {Leg.VALIDATION: whole} if whole else None
    if batch is None:
        return None
    lead = Pace(batch.seconds * state.legs.lead_batches, batch.doubts)
    return {
        Leg.BATCH: batch,
        Leg.VALIDATION: timed[Leg.VALIDATION] or _untimed_validation(state, batch),
        Leg.RESTART: restart or turnover or lead,
        Leg.TURNOVER: turnover or lead,
    }


def _untimed_validation(state: RunState, batch: Pace) -> Pace:
    batches, legs = state.progress.validation_batches or 0, state.legs
    if state.progress.validated and legs.validated_at is not None:
        share = state.progress.validated / max(batches, state.progress.validated)
        return guessed((legs.validated_at - legs.began_at) / share)
    return guessed(batches * batch.seconds * VALIDATION_WEIGHT)


def _legs_left(state: RunState, route: Route, work: WorkLeft) -> dict[Leg, Floats]:
    """Counts the leg under way as whole. No restart follows the last check."""
    restarting = _leg_under_way(state, route) in (Leg.RESTART, Leg.TURNOVER)
    restarts = np.minimum(np.maximum(work.checks - 1, 0) + restarting, work.batches)
    leading = (restarts + work.bare_epochs) * state.legs.lead_batches
    return {
        Leg.BATCH: np.maximum(work.batches - leading, 0),
        Leg.VALIDATION: work.checks,
        Leg.RESTART: restarts,
        Leg.TURNOVER: work.bare_epochs,
    }


def _leg_under_way(state: RunState, route: Route) -> Leg:
    """A loop need not say that it has begun to validate."""
    unsaid = route.check_is_due or state.progress.only_reports(state.plan)
    return Leg.VALIDATION if unsaid else state.legs.current
