"""The longest --time under which Slurm would ever start a job.

By default it accepts a job above that, and leaves it pending for good. `sbatch --test-only` does
not tell either, so the limits of partitions and of their QOS are read here.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from traineta.cluster import slurm, submission
from traineta.cluster.directives import Request, time_limit_s
from traineta.errors import logger


@dataclass(frozen=True, order=True)
class MaxTime:
    """A bound on a job's --time, and what sets it, such as "the partition gpu"."""

    seconds: float = math.inf
    set_by: str = ""


@dataclass(frozen=True)
class TimeLimit:
    """The limit to submit a job with: what it wants, or else the most that it may have."""

    seconds: int
    bound: MaxTime = field(default_factory=MaxTime)
    options: list[str] = field(default_factory=list)  # that ask sbatch for it


@dataclass(frozen=True)
class _Qos:
    """The time limit of one of Slurm's qualities of service."""

    max_time: MaxTime
    flags: str


def allowed_limit(request: Request, batch_words: Sequence[str], wanted_s: float) -> TimeLimit:
    """The limit for a job that wants `wanted_s`. A bound that cannot be read counts as none."""
    try:
        bounds = _bounds_by_cluster(request, batch_words, wanted_s)
    except slurm.SlurmError:
        logger.debug("Slurm's limits could not be read", exc_info=True)
        bounds = {}
    longest = max(bounds.values(), default=MaxTime())
    seconds = math.ceil(min(wanted_s, longest.seconds))
    options = submission.time_options(request, seconds)
    # sbatch takes the cluster that would start the job first, even one where it never can.
    fitting = [cluster for cluster, bound in bounds.items() if cluster and bound.seconds >= seconds]
    if fitting and len(fitting) < len(bounds):
        options.append(f"--clusters={','.join(fitting)}")
    return TimeLimit(seconds, longest, options)


def _bounds_by_cluster(
    request: Request, batch_words: Sequence[str], wanted_s: float
) -> dict[str | None, MaxTime]:
    """The bound on each cluster that has the job's partitions."""
    routed = None
    if not all(request.partitions):
        routed = _routed(request, batch_words, wanted_s)
    bounds = {}
    for cluster in slurm.clusters(request):
        bound = _on_cluster(cluster, request, routed)
        if bound:
            bounds[cluster] = bound
    return bounds


def _routed(request: Request, batch_words: Sequence[str], wanted_s: float) -> str | None:
    """The partition for a job that names none. A site's plugin may choose it by the job's time."""
    try:
        options = submission.time_options(request, wanted_s)
        return submission.expected_placement([*options, *batch_words]).partition
    except slurm.SlurmError:
        return None


def _on_cluster(cluster: str | None, request: Request, routed: str | None) -> MaxTime | None:
    """The job's bound on one cluster. None on a cluster that lacks its partitions."""
    settings = slurm.ask("scontrol", "show", "config", on=cluster)
    enforces_qos = re.search(r"^AccountingStorageEnforce .*limits", settings, re.MULTILINE)
    qos = _read_qos() if enforces_qos else {}
    # A job that lists several partitions runs in any that it fits, unless the site wants all.
    enforces_all = re.search(r"^EnforcePartLimits .*ALL", settings, re.MULTILINE)
    among_listed = min if enforces_all else max
    listing = slurm.ask("scontrol", "--all", "--oneliner", "show", "partition", on=cluster)
    partitions = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in listing.splitlines()]
    bounds = []
    for listed in request.partitions:
        chosen = _chosen(partitions, listed or routed)
        if not chosen:
            return None
        bounds.append(
            among_listed(_in_partition(partition, qos, request.qos) for partition in chosen)
        )
    return min(bounds)


def _chosen(partitions: list[dict[str, str]], listed: str | None) -> list[dict[str, str]]:
    """The partitions that are listed, or the default one if none is."""
    if listed:
        return [
            partition
            for partition in partitions
            if partition.get("PartitionName") in listed.split(",")
        ]
    return [partition for partition in partitions if partition.get("Default") == "YES"]


def _in_partition(partition: dict[str, str], qos: dict[str, _Qos], name: str | None) -> MaxTime:
    """The bound in one partition, for a job whose QOS has this name.

    By Slurm's order it is that of the partition's QOS, else the job's, within the partition's own.
    """
    partition_qos = qos.get(partition.get("QoS", ""))
    job_qos = qos.get((name or "").lower())
    flags = job_qos.flags if job_qos else ""
    ranked = [partition_qos, job_qos]
    if "OverPartQOS" in flags:
        ranked.reverse()
    bounds = (quality.max_time for quality in ranked if quality)
    by_qos = next((bound for bound in bounds if bound != MaxTime()), MaxTime())
    if "PartitionTimeLimit" in flags:
        return by_qos
    by_partition = _bound(partition["MaxTime"], f"the partition {partition['PartitionName']}")
    return min(by_qos, by_partition)


def _read_qos() -> dict[str, _Qos]:
    """Each quality of service by its name, from lines such as "long|7-00:00:00|OverPartQOS"."""
    try:
        listing = slurm.ask("sacctmgr", "-nP", "show", "qos", "format=name,maxwall,flags")
    except slurm.SlurmError:  # the partition's own limit still holds
        return {}
    rows = re.findall(r"^(.+)\|(.*)\|(.*)$", listing, re.MULTILINE)
    return {name: _Qos(_bound(wall, f"the QOS {name}"), flags) for name, wall, flags in rows}


def _bound(time: str, set_by: str) -> MaxTime:
    seconds = time_limit_s(time) if time[:1].isdecimal() else None
    return MaxTime(seconds, set_by) if seconds else MaxTime()
