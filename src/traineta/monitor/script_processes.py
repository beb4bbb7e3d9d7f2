"""The processes in which a shell script runs its programs, as they start and exit."""

import contextlib
import posixpath
import sys
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import psutil

from traineta.cluster.shell import SHELLS
from traineta.cluster.unrolling import REPEATERS
from traineta.monitor.command.feed import ChildFeed

TICK_S = 0.01  # to which the system rounds a process's start down
_STARTERS = {*SHELLS, *REPEATERS}  # their words may name a program that they have yet to start


@dataclass(frozen=True)
class Started:
    """A program has started. Its arguments may hold secrets, and are never stored."""

    at: float
    pid: int
    program: str
    arguments: tuple[str, ...] = field(repr=False)


@dataclass(frozen=True)
class Exited:
    """A program has exited, by that time."""

    at: float
    pid: int


class ScriptProcesses:
    """Finds the outermost process of each start of the programs, so not its workers or ranks."""

    def __init__(self, feed: ChildFeed, programs: Collection[str], has_background: bool) -> None:
        self._feed = feed
        self._programs = programs
        self._has_background = has_background
        self._running: dict[int, psutil.Process] = {}
        self._looked_at = 0.0

    def look(self) -> list[Started | Exited]:
        """What has happened since the last look, in order."""
        began_looking_at = self._feed.age_s
        gone = [pid for pid, process in self._running.items() if not process.is_running()]
        for pid in gone:
            del self._running[pid]
        # A search reads all of the machine's processes, so none is made while the shell waits.
        is_waiting = self._running and not self._has_background
        starts = [] if is_waiting else list(self._new_starts())
        starts.sort(key=lambda start: (start.at, start.pid))
        self._looked_at = began_looking_at
        exited_at = starts[0].at if starts else self._feed.age_s
        return [*(Exited(exited_at, pid) for pid in gone), *starts]

    def _new_starts(self) -> Iterator[Started]:
        try:
            root = psutil.Process(self._feed.pid)
            family = [root, *root.children(recursive=True)]
        except psutil.Error:
            return
        known = set(self._running)
        for process in family:  # parents come first
            with contextlib.suppress(psutil.Error, OSError):
                if process.pid in known or process.ppid() in known:
                    known.add(process.pid)
                elif start := self._start_of(process):
                    known.add(process.pid)
                    self._running[process.pid] = process
                    yield start

    def _start_of(self, process: psutil.Process) -> Started | None:
        words = process.cmdline()
        names = [posixpath.basename(word) for word in words]
        if not names or _STARTERS.intersection(names[:2]):
            return None
        for place, name in enumerate(names):
            if name in self._programs:
                arguments = tuple(words[place + 1 :])
                return Started(self._started_at(process), process.pid, name, arguments)
        return None

    def _started_at(self, process: psutil.Process) -> float:
        """Never too early, or the last lines of the program before it would count as its own."""
        age_s = max(_age_s(process) - TICK_S, 0.0)
        # A shell may become its last command, whose process is then as old as the shell.
        return max(self._feed.age_s - age_s, self._looked_at)


def _age_s(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # Linux gives the time of its boot in whole seconds, so the wall clock would be off.
        since_boot_s = process.create_time() - psutil.boot_time()
        return time.clock_gettime(time.CLOCK_BOOTTIME) - since_boot_s
    return time.time() - process.create_time()
