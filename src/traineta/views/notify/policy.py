"""Decides which news of a run is worth a message. It is pure: time arrives in the outlook."""

from dataclasses import dataclass, replace
from typing import Literal

from traineta.distribution import Distribution
from traineta.forecast.limit import MISSES_BELOW
from traineta.views.notify.outlook import Outlook

Event = Literal[
    "forecast", "moved", "will_miss", "stalled", "diverged", "failed", "finished", "ended"
]

# Nobody plans around a nearer end.
LEAST_LEFT_S = 60.0

# The first forecast waits for a narrow range (its high end over its low), or for a share done.
NARROW_RATIO = 1.5
FAR_ENOUGH_SHARE = 0.2

# An end must move by this time, and by this share of the whole time for each message so far.
LEAST_MOVE_S = 120.0
LEAST_MOVE_SHARE = 0.25

# An event must hold for this time, and for this share of the time so far.
LASTING_S = 5.0
LASTING_SHARE = 0.1

# A silence must last for this share of the time so far, or for the longest wait.
STALL_SHARE = 0.25
LONGEST_STALL_WAIT_S = 600.0
MOST_STALLS = 3


@dataclass(frozen=True)
class Told:
    """What the user has been told of one run, and the event that is being waited out."""

    end_s: Distribution | None = None  # as last told, from the run's start
    ends_told: int = 0
    will_miss: bool = False
    has_diverged: bool = False
    stalls: int = 0
    is_stalled: bool = False
    is_over: bool = False
    pending: Event | None = None
    pending_since_s: float = 0.0


def decide(record: Told, now: Outlook) -> tuple[Told, Event | None]:
    """The message that is due, if any, and what will then have been told."""
    if record.is_over:
        return record, None
    if now.state == "finished" or now.state == "failed" or now.state == "ended":
        return replace(record, is_over=True), now.state
    if now.divergence and not record.has_diverged:
        return replace(record, has_diverged=True), "diverged"
    if now.state == "stalled":
        return _on_silence(record, now)

    record = replace(record, is_stalled=False)
    event = _forecast_event(record, now)
    if event != record.pending:
        return replace(record, pending=event, pending_since_s=now.elapsed_s), None
    lasted_s = now.elapsed_s - record.pending_since_s
    if event is None or lasted_s < max(LASTING_S, LASTING_SHARE * record.pending_since_s):
        return record, None
    if event == "will_miss":
        record = replace(record, will_miss=True)
    return with_end_told(record, now), event


def with_end_told(record: Told, now: Outlook) -> Told:
    """The record with the present forecast as the one that later ones are compared with."""
    remaining = now.forecast.remaining
    if remaining is None or now.forecast.uncounted:
        return replace(record, pending=None)
    end_s = remaining + now.elapsed_s
    return replace(record, end_s=end_s, ends_told=record.ends_told + 1, pending=None)


def is_worth_telling_of_a_stall(now: Outlook) -> bool:
    """The longer a run has worked, the longer a pause it is allowed, as for saving a checkpoint."""
    return now.is_sampled or now.silence_s >= min(STALL_SHARE * now.elapsed_s, LONGEST_STALL_WAIT_S)


def _on_silence(record: Told, now: Outlook) -> tuple[Told, Event | None]:
    """Decides as `decide` does, for a run that has stalled."""
    if record.is_stalled or record.stalls >= MOST_STALLS or not is_worth_telling_of_a_stall(now):
        return record, None
    return replace(record, is_stalled=True, stalls=record.stalls + 1), "stalled"


def _forecast_event(record: Told, now: Outlook) -> Event | None:
    """The event that the present forecast would be worth a message for, if it lasts."""
    remaining = now.forecast.remaining
    if remaining is None or now.divergence:
        return None
    if now.fit_chance is not None and now.fit_chance < MISSES_BELOW and not record.will_miss:
        return "will_miss"
    if now.forecast.uncounted:
        return None
    if record.end_s is None:
        return "forecast" if _is_worth_planning_on(now.elapsed_s, remaining) else None
    return "moved" if _has_moved(record.end_s, record.ends_told, now.elapsed_s, remaining) else None


def _is_worth_planning_on(elapsed_s: float, remaining: Distribution) -> bool:
    is_narrow = remaining.quantile(0.9) <= NARROW_RATIO * remaining.quantile(0.1)
    is_far_enough = elapsed_s >= FAR_ENOUGH_SHARE * (elapsed_s + remaining.estimate)
    return remaining.estimate >= LEAST_LEFT_S and (is_narrow or is_far_enough)


def _has_moved(
    last_end_s: Distribution, message_count: int, elapsed_s: float, remaining: Distribution
) -> bool:
    """Whether the end has left the range that was last sent, and by more with each message."""
    end_s = elapsed_s + remaining.estimate
    sooner_end_s = min(last_end_s.estimate, end_s)
    least_move_s = max(LEAST_MOVE_SHARE * message_count * sooner_end_s, LEAST_MOVE_S)
    is_in_range = last_end_s.quantile(0.1) <= end_s <= last_end_s.quantile(0.9)
    is_far = abs(end_s - last_end_s.estimate) >= least_move_s
    return is_far and not is_in_range and remaining.estimate >= LEAST_LEFT_S
