"""This machine's hardware, memory and storage."""

import contextlib
import os
import platform
import re
from pathlib import Path

import psutil

from traineta.history.mounts import NETWORKED, find_mount

_CGROUPS = Path("/sys/fs/cgroup")


def hardware() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cpus = _fields(Path("/proc/cpuinfo"), "model name") or [platform.machine()]
    cards = sorted(Path("/proc/driver/nvidia/gpus").glob("*/information"))
    gpus = [name for card in cards for name in _fields(card, "Model")]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        gpus = gpus[: len(re.findall(r"[^,\s]+", visible.replace("-1", "")))]
    return ", ".join([f"{cores} x {cpus[0]}", *gpus])


def storage_name(path: Path) -> str:
    """A name for the back end, which is the same on every machine that shares it."""
    if not (mount := find_mount(path)):
        return platform.node()
    if mount.kind in NETWORKED:
        return f"{mount.kind} {mount.device}"
    return f"{mount.kind} {mount.point} on {platform.node()}"


def cache_bytes() -> int:
    """How much of a dataset the page cache can hold, within this process's control groups."""
    limits = [psutil.virtual_memory().available]
    for line in _text(Path("/proc/self/cgroup")).splitlines():
        _, controller, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents) if controller in ("", "memory") else ():
            name = "memory.limit_in_bytes" if controller else "memory.max"
            limit = _text(_CGROUPS / controller / folder.relative_to("/") / name).strip()
            limits += [int(limit)] if limit.isdecimal() else []
    return min(limits)


def _fields(file: Path, name: str) -> list[str]:
    return re.findall(rf"^{name}\s*:\s*(.+)", _text(file), re.MULTILINE)


def _text(file: Path) -> str:
    with contextlib.suppress(OSError):
        return file.read_text()
    return ""
