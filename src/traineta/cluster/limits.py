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
        routed = None if all(request.partitions) else _routed(request, batch_words, wanted_s)
        found = {it: _on_cluster(it, request, routed) for it in slurm.clusters(request)}
    except slurm.SlurmError:
        logger.debug("Slurm's limits could not be read", exc_info=True)
        found = {}
    bounds = {cluster: bound for cluster, bound in found.items() if bound}
    longest = max(bounds.values(), default=MaxTime())
    seconds = math.ceil(min(wanted_s, longest.seconds))
    options = submission.time_options(request, seconds)
    # sbatch takes the cluster that would start the job first, even one where it never can.
    fitting = [cluster for cluster, bound in bounds.items() if cluster and bound.seconds >= seconds]
    if fitting and len(fitting) < len(bounds):
        options.append(f"--clusters={','.join(fitting)}")
    return TimeLimit(seconds, longest, options)


def _routed(request: Request, batch_words: Sequence[str], wanted_s: float) -> str | None:
    """The partition for a job that names none. A site's plugin may choose it by the job's time."""
    try:
        options = submission.time_options(request, wanted_s)
        return submission.expected_placement([*options, *batch_words]).partition
    except slurm.SlurmError:
        return None


def _on_cluster(cluster: str | None, request: Request, routed: str | None) -> MaxTime | None:
    """None on a cluster that lacks the job's partitions."""
    settings = slurm.ask("scontrol", "show", "config", on=cluster)
    enforces_qos = re.search(r"^AccountingStorageEnforce .*limits", settings, re.MULTILINE)
    qos = _read_qos() if enforces_qos else {}
    # A job that lists several partitions runs in any that it fits, unless the site wants all.
    among_listed = min if re.search(r"^EnforcePartLimits .*ALL", settings, re.MULTILINE) else max
    listing = slurm.ask("scontrol", "--all", "--oneliner", "show", "partition", on=cluster)
    partitions = [dict(re.findall(r"(\w+)=(\S*)", line)) for line in listing.splitlines()]
    bounds = []
    for listed in request.partitions:
        if not (chosen := _chosen(partitions, listed or routed)):
            return None
        bounds.append(among_listed(_in_partition(it, qos, request.qos) for it in chosen))
    return min(bounds)


def _chosen(partitions: list[dict[str, str]], listed: str | None) -> list[dict[str, str]]:
    if listed:
        return [it for it in partitions if it.get("PartitionName") in listed.split(",")]
    return [it for it in partitions if it.get("Default") == "YES"]


def _in_partition(partition: dict[str, str], qos: dict[str, _Qos], name: str | None) -> MaxTime:
    """By Slurm's order: the partition's QOS, else the job's, and within the partition's own."""
    theirs, ours = qos.get(partition.get("QoS", "")), qos.get((name or "").lower())
    ranked = [ours, theirs] if ours and "OverPartQOS" in ours.flags else [theirs, ours]
    by_qos = next((it.max_time for it in ranked if it and it.max_time != MaxTime()), MaxTime())
    if ours and "PartitionTimeLimit" in ours.flags:
        return by_qos
    return min(by_qos, _bound(partition["MaxTime"], f"the partition {partition['PartitionName']}"))


def _read_qos() -> dict[str, _Qos]:
    try:
        listing = slurm.ask("sacctmgr", "-nP", "show", "qos", "format=name,maxwall,flags")
    except slurm.SlurmError:  # the partition's own limit still holds
        return {}
    rows = re.findall(r"^(.+)\|(.*)\|(.*)$", listing, re.MULTILINE)
    return {name: _Qos(_bound(wall, f"the QOS {name}"), flags) for name, wall, flags in rows}


def _bound(time: str, set_by: str) -> MaxTime:
    seconds = time_limit_s(time) if time[:1].isdecimal() else None
    return MaxTime(seconds, set_by) if seconds else MaxTime()
