"""The space within which a process's number means something. It loads no NumPy."""

import contextlib
import functools
import os
from pathlib import Path


def pid_namespace() -> str | None:
    """A name for the space of this process's PIDs: the kernel's boot, and the namespace in it."""
    return _namespace_as(os.getpid())


@functools.cache
def _namespace_as(own_pid: int) -> str | None:
    """The name, read once by each process. A list asks for it with each live run."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return None
