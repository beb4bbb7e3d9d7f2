"""A hooked fit."""

from __future__ import annotations

import os
import time
from typing import Protocol

from .. import events
from ..guard import Guard
from ..meter import Meter
from ..plan import Plan


class Receiver(Protocol):
    """What takes the events of hooked fits."""

    def send(self, event: events.Event, /) -> None: ...

    def flush(self) -> None: ...


class ReportedRun:
    """A fit whose events go to a listener. Its `FitBegan` has POSIX time, and the rest its own."""

    def __init__(self, plan: Plan, guard: Guard, reporter: Receiver | None) -> None:
        self._reporter, self._pid = reporter, os.getpid()
        self.meter = Meter(None, self._send, guard)
        self._send(events.FitBegan(time.time(), plan, is_new=True))

    def close(self, error: BaseException | None = None) -> None:
        self.meter.mark(lambda at: events.ending(at, error))

    def end_unclosed(self) -> None:
        self._send(events.Ended(self.meter.now(), "abandoned"))

    def _send(self, event: events.Event) -> None:
        if self._reporter and self._pid == os.getpid():
            self._reporter.send(event)
            if isinstance(event, events.Ended):  # a worker may exit without running `atexit`
                self._reporter.flush()
                self._reporter = None
