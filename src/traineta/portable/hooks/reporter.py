"""The listener in a command's process, which writes what it is told to the monitor's folder."""

from __future__ import annotations

import atexit
import json
import os
import re
import time
from dataclasses import asdict, is_dataclass
from typing import TYPE_CHECKING

from ..background import BackgroundWriter
from ..observations import LineMark, Observation, SettingsSeen
from ..ranks import is_rank_zero
from .listener import Listener

if TYPE_CHECKING:  # a script that only has flags or bars is spared their loading
    from .. import events
    from ..guard import Guard
    from ..plan import Plan
    from .reported_run import ReportedRun

SUFFIX = ".hooks"
KIND, MARK, HOST = "kind", "mark", "host"  # keys of the report, beside the fields of what it tells
LONGEST_WAIT_S = 1.0  # for the last lines to be written
MARKED_FOR_S = 0.1  # an older line has long reached the monitor
_RECENT_LETTERS = 400
_LAST_LINE = re.compile(r".*(?:^|[\r\n\b])([^\r\n\b]*\d[^\r\n\b]*)\r?\n", re.DOTALL)


class Reporter(Listener):
    """Writes a JSON object to a line, from a thread, to a file for each process.

    Both ends are of one version, and the file goes with the job, so this is no stored format.
    """

    def __init__(self, folder: str) -> None:
        super().__init__()
        self._folder = folder
        self._file: tuple[int, BackgroundWriter] | None = None  # by the process that opened it
        self._recent, self._printed_at = "", 0.0

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> ReportedRun:
        from .reported_run import ReportedRun

        return ReportedRun(plan, guard, self if leads and is_rank_zero() else None)

    def observe(self, observation: Observation) -> None:
        if not isinstance(observation, SettingsSeen):
            self.tee_output()
        recent, self._recent, mark = self._recent, "", None
        if observation.at - self._printed_at < MARKED_FOR_S and (found := _LAST_LINE.match(recent)):
            mark = LineMark.of(found[1], self._printed_at - MARKED_FOR_S)
        self.send(observation, mark)

    def observe_parts(self, event: events.OfParts) -> None:
        self.send(event)

    def printed(self, text: str) -> None:
        if isinstance(text, str) and not text.startswith("\r"):  # as a bar is drawn
            self._recent, self._printed_at = (self._recent + text)[-_RECENT_LETTERS:], time.time()

    def send(self, news: events.Event | Observation, mark: LineMark | None = None) -> None:
        record = {KIND: type(news).__name__, MARK: mark, **vars(news)}
        self._writer().put(f"{json.dumps(record, default=_plain)}\n".encode())

    def flush(self) -> None:
        if self._file and self._file[0] == os.getpid():
            self._file[1].wait(LONGEST_WAIT_S)

    def _writer(self) -> BackgroundWriter:
        """A forked process has none of the threads, and gets a file of its own."""
        if self._file is None or self._file[0] != os.getpid():
            path = f"{self._folder}/{os.urandom(8).hex()}{SUFFIX}"
            self._file = (
                os.getpid(),
                BackgroundWriter(lambda line: _append(path, line), lambda: None),
            )
            self._file[1].put(f"{json.dumps({HOST: os.uname().nodename})}\n".encode())
            atexit.register(self.flush)
        return self._file[1]


def _append(path: str, line: bytes) -> None:
    """Closing the file each time lets another machine see the line."""
    with open(path, "ab") as file:
        file.write(line)


def _plain(value: object) -> object:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.item()  # type: ignore[attr-defined]  # a NumPy number
