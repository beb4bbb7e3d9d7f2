"""The allocation of the Slurm job that this process is in. All its runs share one answer."""

import time
from dataclasses import dataclass

from traineta.cluster import slurm

LONGEST_AGE_S = 900.0  # an administrator may raise the limit


@dataclass(frozen=True)
class _Answer:
    """What Slurm said of a job, and when it was asked, on the monotonic clock."""

    asked_at: float
    allocation: slurm.Allocation


_known: dict[str, _Answer] = {}


def known_allocation(job: str) -> slurm.Allocation | None:
    """Slurm's last answer. It never waits."""
    answer = _known.get(job)
    return answer.allocation if answer else None


def recent_allocation(job: str, longest_age_s: float = LONGEST_AGE_S) -> slurm.Allocation:
    """Asks Slurm, unless its last answer is recent enough."""
    now = time.monotonic()
    answer = _known.get(job)
    if answer is None or now - answer.asked_at >= longest_age_s:
        answer = _Answer(now, slurm.query_allocation(job))
        _known[job] = answer
    return answer.allocation
