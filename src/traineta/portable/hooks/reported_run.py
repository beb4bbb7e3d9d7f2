"""A hooked fit in a command's process."""

from __future__ import annotations

import os
import time

from .. import events
from ..guard import Guard
from ..meter import Meter
from ..plan import Plan
from .reporter import Reporter


class ReportedRun:
    """A fit whose events go to the monitor. Its `FitBegan` has POSIX time, and the rest its own."""

    def __init__(self, plan: Plan, guard: Guard, reporter: Reporter | None) -> None:
        self._reporter, self._pid = reporter, os.getpid()
        self.meter = Meter(None, self._send, guard)
        self._send(events.FitBegan(time.time(), plan))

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
