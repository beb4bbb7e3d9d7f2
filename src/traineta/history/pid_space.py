"""The space within which a process's number means something. It loads no NumPy."""

import contextlib
from pathlib import Path


def pid_namespace() -> str | None:
    """A name for the space of this process's PIDs: the kernel's boot, and the namespace in it."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return None
