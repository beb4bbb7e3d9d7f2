"""The listener in a command's process, which passes what it is told on to the monitor."""

from __future__ import annotations

from _thread import allocate_lock
from collections import deque
from json import dumps
from os import O_APPEND, O_CREAT, O_WRONLY, close, urandom, write
from os import open as open_descriptor

from ..portable.ranks import is_rank_zero
from .clock import now
from .listener import Listener
from .system import register_at_fork
from .thread import THREAD

TYPE_CHECKING = False
if TYPE_CHECKING:  # a script that only has flags or bars is spared their loading
    from ..portable import events
    from ..portable.guard import Guard
    from ..portable.observations import Observation
    from ..portable.plan import Plan
    from .reported_run import ReportedRun
    from .wire import Wire

SUFFIX = ".hooks"
KIND = "kind"  # the key of a report's class, beside that class's fields
MOST_LINES_WAITING = 50_000
LONGEST_WAIT_S = 1.0  # for a write that is under way


class Reporter(Listener):
    """Sends each report as a line of JSON.

    Observations go by the wire, in their order among the printed text. Fits, parts and settings
    go to a file for each process, which reaches the monitor from any node. Both ends are of one
    version, and the file goes with the job, so this is no stored format.
    """

    def __init__(self, folder: str, wire: Wire | None) -> None:
        super().__init__()
        self._folder = folder
        self._wire = wire
        self._begin_file()
        register_at_fork(after_in_child=self._begin_file)

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> ReportedRun:
        from .reported_run import ReportedRun

        if self._wire and self._wire.before_line:  # the loops around the fit come before it
            self._wire.before_line(now())
        is_speaker = leads and is_rank_zero()
        return ReportedRun(plan, guard, self if is_speaker else None)

    def observe(self, observation: Observation) -> None:
        if self._wire:
            line = _line(type(observation).__name__, vars(observation))
            self._wire.observe(line, observation.at)

    def observe_settings(self, settings: dict[str, float]) -> None:
        self._append(_line("SettingsSeen", {"at": now(), "settings": settings}))

    def observe_parts(self, event: events.OfParts) -> None:
        self.send(event)

    def send(self, event: events.Event) -> None:
        self._append(_line(type(event).__name__, vars(event)))

    def flush(self) -> None:
        """Writes the waiting lines. Closing the file each time lets another machine see them."""
        if not self._writing.acquire(timeout=LONGEST_WAIT_S):
            return
        try:
            lines = [self._lines.popleft() for _ in range(len(self._lines))]
            file = open_descriptor(self._path, O_WRONLY | O_APPEND | O_CREAT, 0o600)
            try:
                write(file, b"".join(lines))
            finally:
                close(file)
        except OSError as error:
            if error.errno is None:  # a signal handler has raised it
                raise
        finally:
            self._writing.release()

    def _append(self, line: bytes) -> None:
        if len(self._lines) < MOST_LINES_WAITING:
            self._lines.append(line)
            THREAD.request(self.flush)

    def _begin_file(self) -> None:
        self._path = f"{self._folder}/{urandom(8).hex()}{SUFFIX}"
        self._lines: deque[bytes] = deque()
        self._writing = allocate_lock()


def _line(kind: str, fields: dict[str, object]) -> bytes:
    return f"{dumps({KIND: kind, **fields}, default=_plain)}\n".encode()


def _plain(value: object) -> object:
    """What stands in JSON for a dataclass or a NumPy number."""
    if hasattr(value, "__dataclass_fields__"):
        return vars(value)
    return value.item()  # type: ignore[attr-defined]
