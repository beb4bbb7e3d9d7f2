"""This machine's hardware, memory and storage."""

import contextlib
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from traineta.history.mounts import NETWORKED, find_mount
from traineta.session.workload import cuda, nvml

_CGROUPS = Path("/sys/fs/cgroup")


def hardware() -> str:
    """The cores and GPUs that this process may use, such as "8 x AMD EPYC 7763, NVIDIA A100"."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cpu_names = _field_values(Path("/proc/cpuinfo"), "model name")
    cpu_name = cpu_names[0] if cpu_names else platform.machine()
    cards = cuda.visible(nvml.cards() or _cards_in_proc())
    return ", ".join([f"{cores} x {cpu_name}", *(card.name for card in cards)])


def storage_name(path: Path) -> str:
    """A name for the back end, which is the same on every machine that shares it."""
    mount = find_mount(path)
    if not mount:
        return platform.node()
    if mount.kind in NETWORKED:
        return f"{mount.kind} {mount.device}"
    return f"{mount.kind} {mount.point} on {platform.node()}"


def cache_bytes() -> int:
    """How much of a dataset the page cache can hold, within this process's control groups."""
    return min([psutil.virtual_memory().available, *_memory_limits()])


def _cards_in_proc() -> list[nvml.Card]:
    """The cards as the kernel's driver lists them, for a container that was given no NVML."""
    cards = []
    for file in sorted(Path("/proc/driver/nvidia/gpus").glob("*/information")):
        uuid = "".join(_field_values(file, "GPU UUID")).strip()
        cards += [nvml.Card(name, uuid) for name in _field_values(file, "Model")]
    return cards


def _memory_limits() -> Iterator[int]:
    """The limits, in bytes, of this process's control groups and of those above them."""
    for line in _text(Path("/proc/self/cgroup")).splitlines():
        # A line is "0::/user.slice" in version 2, and "4:memory:/user.slice" in version 1.
        _, controller, group = line.split(":", 2)
        if controller not in ("", "memory"):
            continue
        file_name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            limit = _text(_CGROUPS / controller / folder.relative_to("/") / file_name).strip()
            if limit.isdecimal():
                yield int(limit)


def _field_values(file: Path, name: str) -> list[str]:
    """The values on a file's lines of that name, such as "model name : AMD EPYC 7763"."""
    return re.findall(rf"^{name}\s*:\s*(.+)", _text(file), re.MULTILINE)


def _text(file: Path) -> str:
    """A file's text, or an empty string if it cannot be read."""
    with contextlib.suppress(OSError):
        return file.read_text()
    return ""
