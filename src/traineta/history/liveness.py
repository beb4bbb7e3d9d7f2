"""The one place that decides whether a run that has not said its end is alive."""

import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import psutil

from traineta.forecast.silence import Silence, silence_of, stall_after_s
from traineta.forecast.state.events import Outcome
from traineta.forecast.state.place import Place
from traineta.forecast.state.run_state import RunState
from traineta.history.pid_space import pid_namespace

Life = Literal["running", "stalled", "died"]
Pulse = Literal["samples", "ticks"]

STALLS_TO_DEATH = 5
LEAST_ENDED_S = 3600.0  # a log that has been unchanged for less may be of a run that hangs
VOUCHED_S = 45.0  # for which a run that has updated its shared row is taken to be alive
CEASED_AFTER_S: dict[Pulse, float] = {
    "samples": 90.0,  # NFS may show a file as it was a minute ago
    "ticks": 600.0,  # a job's come from a thread, which native code may hold up
}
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
    progressed: float | None = None  # None where all that it writes is progress
    pulse: Pulse | None = None  # what is written of it even while it hangs

    @property
    def silent_since(self) -> float:
        """When it last made progress."""
        return self.heard if self.progressed is None else self.progressed

    def life_at(self, now: float) -> Life:
        """The run's state: by its process where that can be seen, and by its silence."""
        if not self._is_alive(now):
            return "died"
        known_until = now
        if self.alive_until:
            # A shared row tells nothing of the time since it was written.
            known_until = min(now, self.alive_until - VOUCHED_S)
        silence = Silence(self.silent_since, self.usual_silence_s)
        return "stalled" if silence.stalled_s(known_until) else "running"

    def _is_alive(self, now: float) -> bool:
        place = self.place
        if place.host != platform.node():
            return self._seems_alive(now)
        if place.pid and place.pid_namespace in (None, pid_namespace()):
            return self._is_its_process(place.pid)
        return self._seems_alive(now) and not self._is_gone_from_here()

    def _seems_alive(self, now: float) -> bool:
        """Whether a process that cannot be looked up is alive, by what it has written alone."""
        if self.alive_until:
            return now < max(self.alive_until, self.heard + VOUCHED_S)
        if self.killed and self.heard < self.killed + KILL_GRACE_S < now:
            return False
        if self.pulse:
            return now - self.heard < CEASED_AFTER_S[self.pulse]
        return now - self.heard < STALLS_TO_DEATH * stall_after_s(self.usual_silence_s)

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
    outcome: Outcome | None  # by the log; a tracker's is "abandoned" if it only closed the run
    is_owner_alive: bool | None = None  # None if no owner is known
    owners_outcome: Outcome | None = None
    owner_runs_commands: bool = False  # so that it may go on after a training that fails

    def state_at(self, now: float) -> Life | Outcome | Literal["ended"]:
        """The state of the watched run. It has `ended` if it is over, and nothing says how."""
        life = self.liveness.life_at(now)
        is_unexplained = self.outcome == "abandoned" and not self.is_journal
        if self.is_owner_alive:
            if self.outcome == "finished" or is_unexplained:
                return "running"
            if self.outcome and not self.owner_runs_commands:
                return self.outcome
            return "running" if life == "running" else "stalled"
        if is_unexplained:
            return self.owners_outcome or "ended"
        outcome = self.outcome or self.owners_outcome
        if outcome:
            return outcome
        if self.is_journal:
            return life
        is_owner_gone = self.is_owner_alive is False
        is_old = life == "died" and now - self.changed > LEAST_ENDED_S
        return "ended" if is_owner_gone or is_old else life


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


def read_liveness(state: RunState, modified: float) -> Liveness:
    """The liveness of a journal that was last modified then."""
    began = state.started.time
    heard = min(began + state.at, modified)
    silence = silence_of(state)
    killed = state.killed_at
    if killed:
        killed += began
    return Liveness(
        began=began,
        heard=heard,
        usual_silence_s=silence.usual_s,
        place=state.started.place,
        killed=killed,
        signal_lead_s=state.signal_lead_s,
        progressed=heard - max(state.at - silence.since, 0.0),
        pulse=_pulse(state),
    )


def _pulse(state: RunState) -> Pulse | None:
    if not state.pauses.looked_at:
        return None
    return "samples" if state.launched else "ticks"
