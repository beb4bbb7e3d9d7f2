"""Which of a training's processes speaks for it."""

from __future__ import annotations

import os
import sys

# Of torchrun, JAX, Open MPI, MPICH and Slurm. An inner launcher comes before an outer one.
RANKS = ("RANK", "JAX_PROCESS_ID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


def count_in(*variables: str) -> int | None:
    """The whole number in the first of these variables that holds one."""
    for name in variables:
        text = os.environ.get(name, "")
        if text.isdecimal():
            return int(text)
    return None


def is_rank_zero() -> bool:
    """Whether this process speaks for its run. It asks no other, and imports no framework."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_rank() == 0)
    return not count_in(*RANKS)
