"""The run of a hooked fit, and the count of the fits that are too short to report."""

from __future__ import annotations

import atexit
import os
from typing import Protocol

from ..portable import events
from ..portable.guard import Guard
from ..portable.meter import Meter
from ..portable.plan import Plan
from .allowance import NOTABLE_S, Allowance
from .clock import now
from .thinning import Tally


class Receiver(Protocol):
    """What takes the events of hooked fits."""

    def send(self, event: events.Event, /) -> None: ...

    def tell_parts(self, event: events.OfParts, /) -> None: ...

    def flush(self) -> None: ...


class UnreportedFits:
    """The fits of this process that were too many and too short to be told."""

    def __init__(self) -> None:
        self._tally = Tally(None)
        self._pid: int | None = None  # of the process that counts

    def add(self, began_at: float, reporter: Receiver) -> None:
        """Counts a fit that has just ended. A forked process begins a count of its own."""
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._tally = Tally(None)
            atexit.register(self._hand_over_at_exit, reporter)
        self._tally.add(began_at, now())

    def hand_over(self, reporter: Receiver) -> None:
        """Reports this process's count, if it has one."""
        if self._pid == os.getpid():
            self._tally.hand_over(reporter.tell_parts)

    def _hand_over_at_exit(self, reporter: Receiver) -> None:
        self.hand_over(reporter)
        reporter.flush()


_fits = Allowance(burst=200, per_second=10)
_unreported_fits = UnreportedFits()


class ReportedRun:
    """A fit whose events go to a listener. Its `FitBegan` has POSIX time, and the rest its own.

    Beyond the allowance, they are held back until the fit has lasted. If it never does, it is
    only counted.
    """

    def __init__(self, plan: Plan, guard: Guard, reporter: Receiver | None) -> None:
        self._reporter = reporter
        self._pid = os.getpid()
        self._began = events.FitBegan(now(), plan, is_new=True)
        self._waiting_events: list[events.Event] = [self._began]
        self.meter = Meter(now, self._send, guard)
        if reporter and _fits.spend():
            self._release(reporter)

    def close(self, error: BaseException | None = None) -> None:
        self.meter.mark(lambda at: events.ending(at, error))

    def end_unclosed(self) -> None:
        self._send(events.Ended(self.meter.now(), "abandoned"))

    def _send(self, event: events.Event) -> None:
        reporter = self._reporter
        if reporter is None or self._pid != os.getpid():
            return
        if self._waiting_events and event.at < NOTABLE_S:
            self._hold(event, reporter)
            return
        if self._waiting_events:
            self._release(reporter)
        reporter.send(event)
        if isinstance(event, events.Ended):  # a worker may exit without running `atexit`
            reporter.flush()
            self._reporter = None

    def _hold(self, event: events.Event, reporter: Receiver) -> None:
        self._waiting_events.append(event)
        if not isinstance(event, events.Ended):
            return
        self._reporter = None
        plan = self._began.plan
        # A fit of one epoch is a part of a longer training, and is not counted.
        if plan.max_epochs != plan.start_epoch + 1:
            _unreported_fits.add(self._began.at, reporter)

    def _release(self, reporter: Receiver) -> None:
        _unreported_fits.hand_over(reporter)
        for event in self._waiting_events:
            reporter.send(event)
        self._waiting_events = []
