"""A monitor's role in a job on several nodes: the first leads, and the others report to it."""

import contextlib
import hashlib
import os
import platform
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from traineta.cluster import flags, slurm
from traineta.cluster.job_spec import JobSpec
from traineta.history.home import live_reports, make_folder
from traineta.portable import ranks
from traineta.session import environment

ROLE = "TRAINETA_SEAT"
STALE_S = 60.0  # a leader touches its folder far more often
ABANDONED_S = 30 * 86400
_RENDEZVOUS = (r"master_(addr|port)|rdzv_(endpoint|id)",)


class _Seat(NamedTuple):
    """Where a launcher has put this monitor."""

    job_key: str
    node: str
    nodes: int
    rank: int | None


@dataclass(frozen=True)
class NodeRole:
    """The job that a monitor belongs to, the folder that its monitors share, and its part."""

    key: str
    folder: Path
    node: str
    nodes: int
    leads: bool


def find_node_role(job: JobSpec) -> NodeRole | None:
    """This monitor's role. None where it is alone, or is within a monitor that sees it anyway."""
    outer = environment.monitor_folder()
    seat = _seat_in_slurm_step(outer)
    if seat is None and outer is None:
        seat = _seat_under_torchrun(job)
    if seat is None or os.environ.get(ROLE) == seat.job_key:
        return None
    digest = hashlib.sha256(seat.job_key.encode(errors="replace")).hexdigest()
    folder = outer or live_reports() / digest[:16]
    _clear_up()
    if outer:
        leads = False
    elif seat.rank is None:
        leads = _is_first_at(folder)
    else:
        leads = seat.rank == 0
    make_folder(folder / "nodes")
    return NodeRole(seat.job_key, folder, seat.node, seat.nodes, leads)


def _seat_in_slurm_step(outer: Path | None) -> _Seat | None:
    """That of a task of `srun`, which is slurmstepd's child, and so unseen by an outer monitor."""
    slurm_job = slurm.own_job()
    step = os.environ.get("SLURM_STEP_ID")
    tasks = ranks.count_in("SLURM_STEP_NUM_TASKS") or 1
    if not (slurm_job and step) or (tasks == 1 and not outer):
        return None
    key = f"{slurm_job}.{step}.{ranks.count_in('SLURM_RESTART_COUNT')}"
    node = os.environ.get("SLURMD_NODENAME") or platform.node()
    return _Seat(key, node, environment.node_count(), ranks.count_in("SLURM_PROCID") or 0)


def _seat_under_torchrun(job: JobSpec) -> _Seat | None:
    """That of one of torchrun's ranks, or of a monitor around torchrun on each node."""
    host = platform.node()
    world_size = ranks.count_in("WORLD_SIZE") or 1
    if world_size > 1 and "RANK" in os.environ:
        address = [os.environ.get(name, "") for name in ("MASTER_ADDR", "MASTER_PORT")]
        nodes = world_size // (ranks.count_in("LOCAL_WORLD_SIZE") or 1)
        return _Seat(str(address), host, nodes, ranks.count_in("RANK"))
    words = job.training.words
    nodes = flags.count_in(words, ["nnodes"]) or 1
    if nodes == 1:
        return None
    address = sorted(flag.value for flag in flags.matching(words, _RENDEZVOUS))
    node_ranks = [flag.value for flag in flags.matching(words, ["node_rank"])]
    if not (node_ranks and node_ranks[0].isdecimal()):
        return _Seat(str(address), host, nodes, None)
    rank = int(node_ranks[0])
    return _Seat(str(address), f"{host}#{rank}", nodes, rank)


def _clear_up() -> None:
    """Removes the folders of jobs that were killed long ago."""
    for folder in live_reports().glob("*"):
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - ABANDONED_S:
                shutil.rmtree(folder)


def _is_first_at(folder: Path) -> bool:
    try:
        make_folder(folder, exist_ok=False)
    except FileExistsError:
        if folder.stat().st_mtime > time.time() - STALE_S:
            return False
        folder.touch()
    return True
