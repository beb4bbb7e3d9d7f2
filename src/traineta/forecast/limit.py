"""Whether a run fits its time limit, and what to do if not."""

import math

from traineta.distribution import chance_within
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Limit, LimitKind, Status

CONFIDENCE, MARGIN, MARGIN_S = 0.98, 1.05, 60


def time_to_ask(seconds: float, signal_lead_s: float = 0.0) -> int:
    """A time limit in whole minutes, with a margin for what a job does around its training."""
    return math.ceil((seconds * MARGIN + MARGIN_S + signal_lead_s) / 60) * 60


def nearest_limit(state: RunState) -> tuple[float, LimitKind] | None:
    """When the run should have ended, in seconds since its start, and what sets that."""
    limits: list[tuple[float, LimitKind]] = []
    if (killed_at := state.killed_at) is not None:
        job, lead_s = state.allocation, state.signal_lead_s
        is_slurms = job is not None and (job.ends_at == killed_at or lead_s > 0)
        limits.append((killed_at - lead_s, "Slurm limit" if is_slurms else "time limit"))
    if state.started.deadline is not None:
        limits.append((state.started.deadline - state.started.time, "deadline"))
    return min(limits, default=None)


def check_limit(state: RunState, status: Status) -> Limit | None:
    remaining, now, position = status.forecast.remaining, status.elapsed_s, status.position
    if remaining is None or status.ended or (limit := nearest_limit(state)) is None:
        return None
    left_s, job = max(limit[0] - now, 0.0), state.allocation if limit[1] == "Slurm limit" else None
    end, reach = position.end.estimate if position.end else position.cap, None
    done = position.done
    if status.job:
        done, end = status.job.position.done, status.job.position.total
    if end is not None and remaining.estimate > 0:
        reach = done + (end - done) * min(left_s / remaining.estimate, 1)
    used_s = now - job.began_at if job else now
    lead_s = job.signal_lead_s if job else 0.0
    return Limit(
        left_s=left_s,
        chance=chance_within(remaining, left_s),
        reach=reach,
        needed_s=time_to_ask(used_s + remaining.quantile(CONFIDENCE), lead_s),
        kind=limit[1],
    )
