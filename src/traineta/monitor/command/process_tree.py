"""A process and its descendants: what they read, and how to end them all. Needs no root."""

import contextlib
import time
from pathlib import Path

import psutil

RESCAN_S = 5.0
GRACE_S = 5.0
LEAST_READ_BYTES = 2**16  # between two samples; less is pipes and /proc

counts_reads = psutil.LINUX  # Windows does not tell a device's reads from others


class ProcessTree:
    """A child process and its descendants, with running totals of their reads and CPU time."""

    def __init__(self, pid: int, parent: int) -> None:
        self._pid = pid
        self._parent = parent
        self._members: list[psutil.Process] = []
        self._scanned_at = -RESCAN_S
        self._at = 0.0
        self.logical_bytes = 0
        self.device_bytes = 0
        self.cpu_s = 0.0
        self.stalled_s = 0.0  # for which none computed, and one waited for storage

    def sample(self, at: float) -> None:
        """Brings the totals up to `at`, in seconds since the start.

        A parent inherits the counts of a child that it reaps, so only the living are summed.
        Parents come first: a child that is reaped meanwhile is then missed once, not counted twice.
        """
        if at - self._scanned_at >= min(RESCAN_S, at / 8):
            self._scanned_at = at
            self._rescan()
        if not counts_reads:
            return
        logical = 0
        device = 0
        cpu_s = 0.0
        states = set()
        for process in self._members:
            with contextlib.suppress(psutil.Error, OSError), process.oneshot():
                counters = process.io_counters()
                logical += counters.read_chars
                device += counters.read_bytes
                states.add(process.status())
                cpu_s += sum(process.cpu_times()[:4])
        # Not every network file system counts its reads as a device's: Lustre's readahead does not.
        has_read = device > self.device_bytes or logical > self.logical_bytes + LEAST_READ_BYTES
        only_reads = has_read and psutil.STATUS_RUNNING not in states
        if only_reads and (psutil.STATUS_DISK_SLEEP in states or self._a_thread_waits()):
            self.stalled_s += at - self._at
        self.logical_bytes = max(self.logical_bytes, logical)
        self.device_bytes = max(self.device_bytes, device)
        self.cpu_s = max(self.cpu_s, cpu_s)
        self._at = at

    def end(self, mark: tuple[str, str]) -> None:
        """Ends them all, by SIGTERM and then SIGKILL. `mark` is a variable that strays inherit."""
        for stop in (psutil.Process.terminate, psutil.Process.kill):
            self._rescan()
            processes = {*self._members, *_marked(*mark)}
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    stop(process)
            deadline = time.monotonic() + GRACE_S
            while any(map(_is_alive, processes)) and time.monotonic() < deadline:
                time.sleep(0.02)

    def _rescan(self) -> None:
        family: list[psutil.Process] = []
        with contextlib.suppress(psutil.Error):
            root = psutil.Process(self._pid)
            if root.ppid() == self._parent:  # else the pid is another process's by now
                family = [root, *root.children(recursive=True)]
        former = [member for member in self._members if member not in family]
        self._members = family + list(filter(_is_alive, former))

    def _a_thread_waits(self) -> bool:
        for process in self._members:
            with contextlib.suppress(OSError):
                for thread in Path(f"/proc/{process.pid}/task").iterdir():
                    if b") D " in (thread / "stat").read_bytes():
                        return True
        return False


def commands_marked(name: str, value: str) -> list[list[str]]:
    """The words of each living process that has inherited this variable."""
    commands = []
    for process in filter(_is_alive, _marked(name, value)):
        with contextlib.suppress(psutil.Error):
            commands.append(process.cmdline())
    return commands


def _marked(name: str, value: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [process for process in processes if (process.info["environ"] or {}).get(name) == value]


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
