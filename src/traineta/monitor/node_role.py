"""A monitor's role in a job on several nodes: the first leads, and the others report to it."""

import contextlib
import hashlib
import os
import platform
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from traineta.cluster import flags, slurm
from traineta.cluster.job_spec import JobSpec
from traineta.history.home import live_reports, make_folder
from traineta.portable import ranks
from traineta.session import environment

ROLE = "TRAINETA_SEAT"
STALE_S, ABANDONED_S = 60.0, 30 * 86400  # a leader touches its folder far more often
_RENDEZVOUS = (r"master_(addr|port)|rdzv_(endpoint|id)",)

_Found = tuple[str, str, int, int | None]  # the job's key, this node, the nodes, and our rank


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
    if not (found := _in_slurm_step(outer) or (None if outer else _under_torchrun(job))):
        return None
    key, node, nodes, rank = found
    if os.environ.get(ROLE) == key:
        return None
    folder = outer or live_reports() / hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
    _clear_up()
    leads = not outer and (_is_first_at(folder) if rank is None else rank == 0)
    make_folder(folder / "nodes")
    return NodeRole(key, folder, node, nodes, leads)


def _in_slurm_step(outer: Path | None) -> _Found | None:
    """Tasks are children of slurmstepd, so a monitor of the script does not see them."""
    job, step = slurm.own_job(), os.environ.get("SLURM_STEP_ID")
    if not (job and step and (outer or (ranks.count_in("SLURM_STEP_NUM_TASKS") or 1) > 1)):
        return None
    key = f"{job}.{step}.{ranks.count_in('SLURM_RESTART_COUNT')}"
    node = os.environ.get("SLURMD_NODENAME") or platform.node()
    return key, node, environment.node_count(), ranks.count_in("SLURM_PROCID") or 0


def _under_torchrun(job: JobSpec) -> _Found | None:
    """Either around torchrun on each node, or as each of its ranks."""
    words, host = job.training.words, platform.node()
    if (size := ranks.count_in("WORLD_SIZE") or 1) > 1 and "RANK" in os.environ:
        key = [os.environ.get(name, "") for name in ("MASTER_ADDR", "MASTER_PORT")]
        nodes = size // (ranks.count_in("LOCAL_WORLD_SIZE") or 1)
        return str(key), host, nodes, ranks.count_in("RANK")
    if (nodes := flags.count_in(words, ["nnodes"]) or 1) > 1:
        key = sorted(flag.value for flag in flags.matching(words, _RENDEZVOUS))
        given = [flag.value for flag in flags.matching(words, ["node_rank"])]
        rank = int(given[0]) if given and given[0].isdecimal() else None
        return str(key), host if rank is None else f"{host}#{rank}", nodes, rank
    return None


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
