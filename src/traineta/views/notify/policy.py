"""Decides which news of a run is worth a message. It is pure: time arrives in the outlook."""

from dataclasses import dataclass, replace
from typing import Literal

from traineta.distribution import Distribution
from traineta.views.notify.outlook import Outlook

Event = Literal["forecast", "moved", "will_miss", "stalled", "failed", "finished"]

LEAST_LEFT_S = 60.0  # nobody plans around a nearer end
NARROW, FAR_ENOUGH = 1.5, 0.2  # the range's high over its low end; else, the share that is done
LEAST_MOVE_S, LEAST_MOVE = 120.0, 0.25  # the second is a share of the whole time, for each message
LASTING_S, LASTING = 5.0, 0.1  # news must hold so long, and for this share of the time so far
STALL_SHARE, LONGEST_STALL_WAIT_S, MOST_STALLS = 0.25, 600.0, 3


@dataclass(frozen=True)
class Told:
    """What the user has been told of one run, and the news that is being waited out."""

    end_s: Distribution | None = None  # as last told, from the run's start
    ends_told: int = 0
    will_miss: bool = False
    stalls: int = 0
    is_stalled: bool = False
    is_over: bool = False
    pending: Event | None = None
    pending_since_s: float = 0.0


def decide(told: Told, now: Outlook) -> tuple[Told, Event | None]:
    """The message that is due, if any, and what will then have been told."""
    if told.is_over:
        return told, None
    if now.state == "finished" or now.state == "failed":
        return replace(told, is_over=True), now.state
    if now.state == "stalled":
        return _on_silence(told, now)
    told, news = replace(told, is_stalled=False), _news(told, now)
    if news != told.pending:
        return replace(told, pending=news, pending_since_s=now.elapsed_s), None
    lasted_s = now.elapsed_s - told.pending_since_s
    if news is None or lasted_s < max(LASTING_S, LASTING * told.pending_since_s):
        return told, None
    return replace(with_end_told(told, now), will_miss=told.will_miss or news == "will_miss"), news


def with_end_told(told: Told, now: Outlook) -> Told:
    """Later forecasts are compared with this one."""
    if (remaining := now.forecast.remaining) is None:
        return told
    return replace(
        told, end_s=remaining + now.elapsed_s, ends_told=told.ends_told + 1, pending=None
    )


def _on_silence(told: Told, now: Outlook) -> tuple[Told, Event | None]:
    """The longer a run has worked, the longer a pause it is allowed, as for saving a checkpoint."""
    allowed_s = min(STALL_SHARE * now.elapsed_s, LONGEST_STALL_WAIT_S)
    if told.is_stalled or told.stalls >= MOST_STALLS or now.silence_s < allowed_s:
        return told, None
    return replace(told, is_stalled=True, stalls=told.stalls + 1), "stalled"


def _news(told: Told, now: Outlook) -> Event | None:
    if (remaining := now.forecast.remaining) is None:
        return None
    if now.fit_chance is not None and now.fit_chance < 0.5 and not told.will_miss:
        return "will_miss"
    if now.is_partial:
        return None
    if told.end_s is not None:
        return "moved" if _has_moved(told, told.end_s, now.elapsed_s, remaining) else None
    is_narrow = remaining.quantile(0.9) <= NARROW * remaining.quantile(0.1)
    is_far_enough = now.elapsed_s >= FAR_ENOUGH * (now.elapsed_s + remaining.estimate)
    is_worth_planning_on = remaining.estimate >= LEAST_LEFT_S and (is_narrow or is_far_enough)
    return "forecast" if is_worth_planning_on else None


def _has_moved(told: Told, was: Distribution, elapsed_s: float, remaining: Distribution) -> bool:
    """Whether the end has left the range that was told, and by more with each message."""
    end_s = elapsed_s + remaining.estimate
    least_s = max(LEAST_MOVE * told.ends_told * min(was.estimate, end_s), LEAST_MOVE_S)
    is_in_range = was.quantile(0.1) <= end_s <= was.quantile(0.9)
    is_far = abs(end_s - was.estimate) >= least_s
    return is_far and not is_in_range and remaining.estimate >= LEAST_LEFT_S
