"""Whether a run that has not said its end is alive."""

import platform
from dataclasses import dataclass, field
from typing import Literal

import psutil

from traineta.core.place import Place
from traineta.core.state import RunState

Life = Literal["running", "stalled", "died"]

SILENCES_TO_STALL, LEAST_STALL_S, UNTIMED_STALL_S = 4, 20.0, 3 * 3600.0
STALLS_TO_DEATH = 5
KILL_GRACE_S = 120.0  # Slurm looks at limits twice a minute, and then waits before it kills


@dataclass(frozen=True)
class Liveness:
    """What tells whether a run is alive: its process, and when it wrote. In POSIX seconds."""

    began: float
    heard: float  # when it last wrote
    usual_silence_s: float | None
    place: Place = field(default_factory=Place)
    killed: float | None = None  # by its time limit
    alive_until: float | None = None  # until then, by its own word to a shared history

    def life_at(self, now: float) -> Life:
        stall_s = UNTIMED_STALL_S
        if self.usual_silence_s:
            stall_s = max(SILENCES_TO_STALL * self.usual_silence_s, LEAST_STALL_S)
        stalls = (now - self.heard) / stall_s
        if self.place.pid and self.place.host == platform.node():
            lives = self._process_lives(self.place.pid)
        elif self.alive_until:
            lives = now < self.alive_until
        else:
            is_killed = self.killed and self.heard < self.killed + KILL_GRACE_S < now
            lives = stalls < STALLS_TO_DEATH and not is_killed
        return "died" if not lives else "stalled" if stalls > 1 else "running"

    def _process_lives(self, pid: int) -> bool:
        try:
            process = psutil.Process(pid)
            is_ours = process.create_time() < self.heard + 5  # and not a later one of that number
            return is_ours and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return True


def read_liveness(state: RunState, modified: float) -> Liveness:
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
    )
