"""Whether a run fits its time limit, and what to do if not."""

import math

from traineta.distribution import Distribution, chance_within
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Limit, LimitKind, Status

# A limit that would do is this quantile of the time, times a factor, and plus some seconds.
CONFIDENCE = 0.98
MARGIN = 1.05
MARGIN_S = 60

MISSES_BELOW = 0.5  # with a lower chance of fitting, a run is said to miss its limit


def time_to_ask(seconds: float, signal_lead_s: float = 0.0) -> int:
    """A time limit in whole minutes, with a margin for what a job does around its training."""
    return math.ceil((seconds * MARGIN + MARGIN_S + signal_lead_s) / 60) * 60


def nearest_limit(state: RunState) -> tuple[float, LimitKind] | None:
    """When the run should have ended, in seconds since its start, and what sets that."""
    limits: list[tuple[float, LimitKind]] = []
    killed_at = state.killed_at
    if killed_at is not None:
        allocation = state.allocation
        lead_s = state.signal_lead_s
        is_slurms = allocation is not None and (allocation.ends_at == killed_at or lead_s > 0)
        limits.append((killed_at - lead_s, "Slurm limit" if is_slurms else "time limit"))
    if state.started.deadline is not None:
        limits.append((state.started.deadline - state.started.time, "deadline"))
    return min(limits, default=None)


def chance_to_fit(remaining: Distribution, left_s: float, uncounted: str | None) -> float | None:
    """The chance of ending in time. A time that leaves parts out can only show a miss."""
    chance = chance_within(remaining, left_s)
    return None if uncounted and chance >= MISSES_BELOW else chance


def check_limit(state: RunState, status: Status) -> Limit | None:
    """How the run stands to its nearest limit; None if it has none, has ended, or nothing tells."""
    remaining = status.forecast.remaining
    if remaining is None or status.ended:
        return None
    nearest = nearest_limit(state)
    if nearest is None:
        return None
    ends_at, kind = nearest
    left_s = max(ends_at - status.elapsed_s, 0.0)
    uncounted = status.forecast.uncounted
    chance = chance_to_fit(remaining, left_s, uncounted)
    if chance is None:
        return None
    used_s = status.elapsed_s
    lead_s = 0.0
    if kind == "Slurm limit" and state.allocation:
        used_s -= state.allocation.began_at
        lead_s = state.allocation.signal_lead_s
    return Limit(
        left_s=left_s,
        chance=chance,
        reach=None if uncounted else _reach(status, left_s, remaining.estimate),
        needed_s=time_to_ask(used_s + remaining.quantile(CONFIDENCE), lead_s),
        kind=kind,
    )


def _reach(status: Status, left_s: float, remaining_s: float) -> float | None:
    """The position that the run will have come to in `left_s`; for a job, in parts."""
    done: float
    end: float | None
    if status.job:
        done = status.job.position.done
        end = status.job.position.total
    else:
        position = status.position
        done = position.done
        end = position.end.estimate if position.end else position.cap
    if end is not None and remaining_s > 0:
        return done + (end - done) * min(left_s / remaining_s, 1)
    return None
