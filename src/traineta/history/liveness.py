"""Whether a run that has not said its end is alive."""

import contextlib
import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import psutil

from traineta.forecast.state.place import Place

if TYPE_CHECKING:  # the process that relays a command loads this module, and no NumPy
    from traineta.forecast.state.parts import JobState
    from traineta.forecast.state.run_state import RunState

Life = Literal["running", "stalled", "died"]

SILENCES_TO_STALL, LEAST_STALL_S, UNTIMED_STALL_S = 4, 20.0, 3 * 3600.0
STALLS_TO_DEATH = 5
KILL_GRACE_S = 120.0  # Slurm looks at limits twice a minute, and then waits before it kills
_HOSTS_NAMESPACE = "pid:[4026531836]"  # Linux fixes this number. It sees every process.


@dataclass(frozen=True)
class Liveness:
    """What tells whether a run is alive: its process, and when it wrote. In POSIX seconds."""

    began: float
    heard: float  # when it last wrote
    usual_silence_s: float | None
    place: Place = field(default_factory=Place)
    killed: float | None = None  # by its time limit
    alive_until: float | None = None  # until then, by its own word to a shared history
    signal_lead_s: float = 0.0  # how long before `killed` Slurm's --signal may arrive

    def life_at(self, now: float) -> Life:
        """Its state by its process where that can be seen, and else by its silence."""
        stalls = (now - self.heard) / stall_after_s(self.usual_silence_s)
        place = self.place
        is_here = place.host == platform.node()
        if place.pid and is_here and place.pid_namespace in (None, pid_namespace()):
            lives = self._is_its_process(place.pid)
        else:
            lives = self._seems_alive(now, stalls) and not (is_here and self._is_gone_from_here())
        return "died" if not lives else "stalled" if stalls > 1 else "running"

    def _seems_alive(self, now: float, stalls: float) -> bool:
        """By what it has written alone, for a process that cannot be looked up."""
        if self.alive_until:
            return now < self.alive_until
        is_killed = self.killed and self.heard < self.killed + KILL_GRACE_S < now
        return stalls < STALLS_TO_DEATH and not is_killed

    def _is_gone_from_here(self) -> bool:
        """Whether a run of this host's name, but with PIDs of its own, is known to have gone.

        It was in a container, or ran before a reboot. A container cannot see out of itself.
        """
        if not (self.place.pid and self.place.pid_namespace):
            return False
        boot, _, namespace = self.place.pid_namespace.partition(" ")
        our_boot, _, ours = (pid_namespace() or "").partition(" ")
        if boot != our_boot:
            return self.heard < psutil.boot_time()
        outer_pids = _outer_pids(self.place.pid, namespace)
        return ours == _HOSTS_NAMESPACE and not any(map(self._is_its_process, outer_pids))

    def _is_its_process(self, pid: int) -> bool:
        try:
            process = psutil.Process(pid)
            is_ours = process.create_time() < self.heard + 5  # and not a later one of that number
            return is_ours and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return True


def stall_after_s(usual_silence_s: float | None) -> float:
    """The silence from which on a run counts as stalled."""
    if not usual_silence_s:
        return UNTIMED_STALL_S
    return max(SILENCES_TO_STALL * usual_silence_s, LEAST_STALL_S)


def _outer_pids(pid: int, namespace: str) -> Iterator[int]:
    """The host's numbers for the processes that may be `pid` within that namespace."""
    for outer in psutil.pids():
        try:
            status = Path(f"/proc/{outer}/status").read_bytes()
            has_that_pid = re.search(rb"\nNSpid:.*\d\s+%d\n" % pid, status)
            if has_that_pid and str(Path(f"/proc/{outer}/ns/pid").readlink()) == namespace:
                yield outer
        except PermissionError:  # another user's, whose namespace is not shown
            yield outer
        except OSError:  # it has just ended
            continue


def pid_namespace() -> str | None:
    """A name for the space of this process's PIDs: the kernel's boot, and the namespace in it."""
    with contextlib.suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    return None


def longest_part_s(job: "JobState", at_least_s: float | None) -> float | None:
    """How long a job may be silent, if its parts write nothing while they run."""
    parts = job.groups[-1].parts[-100:] if job.groups else []
    silent = [it.seconds(0.0) for it in parts if it.ended_at is not None and not it.runs]
    return max(*silent, at_least_s or 0.0) if any(silent) else at_least_s


def read_liveness(state: "RunState", modified: float) -> Liveness:
    """The liveness of a journal that was last modified then.

    How long a validation keeps it silent is not known until there has been one.
    """
    began, has_validated = state.started.time, state.progress.checks or not state.validates
    return Liveness(
        began=began,
        heard=min(began + state.at, modified),
        usual_silence_s=state.longest_silence_s if has_validated else None,
        place=state.started.place,
        killed=state.killed_at and began + state.killed_at,
        signal_lead_s=state.signal_lead_s,
    )
