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
    from traineta.forecast.state.events import Outcome
    from traineta.forecast.state.parts import JobState
    from traineta.forecast.state.run_state import RunState

Life = Literal["running", "stalled", "died"]

SILENCES_TO_STALL = 4
LEAST_STALL_S = 20.0
UNTIMED_STALL_S = 3 * 3600.0
STALLS_TO_DEATH = 5
LEAST_ENDED_S = 3600.0  # a log that has been unchanged for less may be of a run that hangs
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
        """The run's state, by its process where that can be seen, and else by its silence."""
        stalls = (now - self.heard) / stall_after_s(self.usual_silence_s)
        if not self._is_alive(now, stalls):
            return "died"
        return "stalled" if stalls > 1 else "running"

    def _is_alive(self, now: float, stalls: float) -> bool:
        place = self.place
        if place.host != platform.node():
            return self._seems_alive(now, stalls)
        if place.pid and place.pid_namespace in (None, pid_namespace()):
            return self._is_its_process(place.pid)
        return self._seems_alive(now, stalls) and not self._is_gone_from_here()

    def _seems_alive(self, now: float, stalls: float) -> bool:
        """Whether a process that cannot be looked up is alive, by what it has written alone."""
        if self.alive_until:
            return now < self.alive_until
        if self.killed and self.heard < self.killed + KILL_GRACE_S < now:
            return False
        return stalls < STALLS_TO_DEATH

    def _is_gone_from_here(self) -> bool:
        """Whether a run of this host's name, but with PIDs of its own, is known to have gone.

        It was in a container, or ran before a reboot. A container cannot see out of itself.
        """
        if not (self.place.pid and self.place.pid_namespace):
            return False
        boot, _, namespace = self.place.pid_namespace.partition(" ")
        our_boot, _, our_namespace = (pid_namespace() or "").partition(" ")
        if boot != our_boot:
            return self.heard < psutil.boot_time()
        if our_namespace != _HOSTS_NAMESPACE:
            return False
        return not any(map(self._is_its_process, _outer_pids(self.place.pid, namespace)))

    def _is_its_process(self, pid: int) -> bool:
        """Whether a live process has that number, and is not a later one that has got it."""
        try:
            process = psutil.Process(pid)
            is_old_enough = process.create_time() < self.heard + 5
            return is_old_enough and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return True


@dataclass(frozen=True)
class LogFacts:
    """What a watcher knows of a log, and of its owner: the process or job that writes it."""

    liveness: Liveness
    changed: float  # the file's own time, which for a copy is later than its stamps
    is_journal: bool
    outcome: "Outcome | None"  # by the log
    is_owner_alive: bool | None = None  # None if no owner is known
    owners_outcome: "Outcome | None" = None
    owner_runs_commands: bool = False  # so that it may go on after a training that fails

    def state_at(self, now: float) -> "Life | Outcome | Literal['ended']":
        """The state of the watched run. It has `ended` if it is over, and nothing says how."""
        life = self.liveness.life_at(now)
        if self.is_owner_alive:
            if self.outcome == "finished":
                return "running"
            if self.outcome and not self.owner_runs_commands:
                return self.outcome
            return "running" if life == "running" else "stalled"
        outcome = self.outcome or self.owners_outcome
        if outcome:
            return outcome
        if self.is_journal:
            return life
        is_owner_gone = self.is_owner_alive is False
        is_old = life == "died" and now - self.changed > LEAST_ENDED_S
        return "ended" if is_owner_gone or is_old else life


def stall_after_s(usual_silence_s: float | None) -> float:
    """The silence from which on a run counts as stalled."""
    if not usual_silence_s:
        return UNTIMED_STALL_S
    return max(SILENCES_TO_STALL * usual_silence_s, LEAST_STALL_S)


def _outer_pids(pid: int, namespace: str) -> Iterator[int]:
    """The host's numbers for the processes that may be `pid` within that namespace."""
    # A line such as "NSpid:  4711  1" has the PID in each namespace, with the innermost last.
    innermost_pid = re.compile(rb"\nNSpid:.*\d\s+%d\n" % pid)
    for outer in psutil.pids():
        try:
            status = Path(f"/proc/{outer}/status").read_bytes()
            has_that_pid = innermost_pid.search(status)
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
    if not job.groups:
        return at_least_s
    parts = job.groups[-1].parts[-100:]
    silences_s = [
        part.seconds(0.0) for part in parts if part.ended_at is not None and not part.runs
    ]
    if not any(silences_s):
        return at_least_s
    return max(*silences_s, at_least_s or 0.0)


def read_liveness(state: "RunState", modified: float) -> Liveness:
    """The liveness of a journal that was last modified then.

    How long a validation keeps it silent is not known until there has been one.
    """
    began = state.started.time
    is_silence_known = state.progress.checks or not state.validates
    killed = state.killed_at
    if killed:
        killed += began
    return Liveness(
        began=began,
        heard=min(began + state.at, modified),
        usual_silence_s=state.longest_silence_s if is_silence_known else None,
        place=state.started.place,
        killed=killed,
        signal_lead_s=state.signal_lead_s,
    )
