"""The allocation of the Slurm job that this process is in. All its runs share one answer."""

import time

from traineta.cluster import slurm

LONGEST_AGE_S = 900.0  # an administrator may raise the limit

_known: dict[str, tuple[float, slurm.Allocation]] = {}


def known_allocation(job: str) -> slurm.Allocation | None:
    """Slurm's last answer. It never waits."""
    return _known[job][1] if job in _known else None


def recent_allocation(job: str, longest_age_s: float = LONGEST_AGE_S) -> slurm.Allocation:
    """Asks Slurm, unless its last answer is recent enough."""
    if job not in _known or time.monotonic() - _known[job][0] >= longest_age_s:
        _known[job] = time.monotonic(), slurm.query_allocation(job)
    return _known[job][1]
