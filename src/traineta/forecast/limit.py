"""Whether a run fits its time limit, and what to do if not."""

import math

from traineta.core.state import RunState
from traineta.distribution import chance_within
from traineta.forecast.status import Limit, Status

CONFIDENCE, MARGIN, MARGIN_S = 0.98, 1.05, 60


def time_to_ask(seconds: float, signal_lead_s: float = 0.0) -> int:
    """A time limit in whole minutes, with a margin for what a job does around its training."""
    return math.ceil((seconds * MARGIN + MARGIN_S + signal_lead_s) / 60) * 60


def check_limit(state: RunState, status: Status) -> Limit | None:
    remaining, now, position = status.forecast.remaining, status.elapsed_s, status.position
    if state.killed_at is None or remaining is None or status.ended:
        return None
    job, left_s = state.allocation, max(state.killed_at - state.signal_lead_s - now, 0.0)
    is_slurms = job is not None and (job.ends_at == state.killed_at or state.signal_lead_s > 0)
    end, reach = position.end.estimate if position.end else position.cap, None
    done = position.done
    if status.job:
        done, end = status.job.position.done, status.job.position.total
    if end is not None and remaining.estimate > 0:
        reach = done + (end - done) * min(left_s / remaining.estimate, 1)
    used_s = now - job.began_at if job and is_slurms else now
    lead_s = job.signal_lead_s if job and is_slurms else 0.0
    return Limit(
        left_s=left_s,
        chance=chance_within(remaining, left_s),
        reach=reach,
        needed_s=time_to_ask(used_s + remaining.quantile(CONFIDENCE), lead_s),
        is_slurms=is_slurms,
    )
