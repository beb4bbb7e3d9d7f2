"""Counts batches, and passes them on as an event now and then. This is the hot path."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from . import events
from .cadence import interval_at
from .data_wait import DataWait
from .guard import Guard, guarded

Clock = Callable[[], float]


class Meter:
    """The clock and the batch counter of a tracked run. Its fields are public, for speed."""

    def __init__(
        self,
        clock: Clock | None,
        emit: Callable[[events.Event], None],
        guard: Guard,
        began: float | None = None,
    ) -> None:
        # Unlike the monotonic clock, `time.time` runs on while a laptop sleeps.
        self.clock = _unfailing(clock, guard) if clock else time.time
        self._emit = emit
        self._guard = guard
        self._origin = began or self.clock()
        self.last = self._origin  # the clock reading at the end of the latest batch
        self.batches = 0
        self.data_wait = DataWait()
        self.data_wait_s = 0.0
        self.due = -math.inf  # the clock reading from which on batches are passed on
        self.validating = False
        self.in_batch = False  # a wrapped loader has handed out a batch that is not counted yet
        self.times_loading = False
        self._is_warm = False  # the second step also comes alone, to replace the first one's pace

    def now(self) -> float:
        """Seconds since the start."""
        return self.clock() - self._origin

    def count(self, batches: int) -> None:
        """Counts batches that have just been done, and passes them on if that is due."""
        self.batches += batches
        now = self.clock()
        self.last = now
        if now >= self.due:
            self.flush()

    def count_batch_out(self) -> None:
        """Counts the batch that a wrapped loader has handed out, if there is one."""
        if self.in_batch:
            self.in_batch = False
            self.count(1)

    def pending(self) -> events.Trained | events.Validated | None:
        """The event for the batches that have yet to be passed on, if there are any."""
        if not self.batches:
            return None
        at = self.last - self._origin
        if self.validating:
            return events.Validated(at, self.batches)
        return events.Trained(at, self.batches, self.data_wait_s if self.times_loading else None)

    @guarded
    def flush(self) -> None:
        """Passes on the batches that have been counted."""
        work = self.pending()
        if work is None:
            return
        self.batches = 0
        self.data_wait_s = 0.0
        if self._is_warm:
            self.due = self.last + interval_at(work.at)
        else:
            self.due = -math.inf
        self._is_warm = True
        self._emit(work)

    def end_validation(self) -> None:
        """Goes back to counting training batches, if a validation is under way."""
        if self.validating:
            self.count_batch_out()
            self.flush()
            self.validating = False
            self.due = -math.inf

    @guarded
    def mark(self, make: Callable[[float], events.Event]) -> None:
        """Emits the event that `make` builds from the time. The next step is then timed alone."""
        self.count_batch_out()
        self.flush()
        event = make(self.now())
        if not isinstance(event, events.NOTES):
            self.validating = isinstance(event, events.ValidationBegan)
            if not self.validating:
                self.due = -math.inf
        self._emit(event)


def _unfailing(clock: Clock, guard: Guard) -> Clock:
    """Wraps a clock of the user's, so that it stands still where it would raise."""
    reading = 0.0

    def read() -> float:
        nonlocal reading
        try:
            reading = float(clock())
        except Exception as error:
            guard.absorb(error, "read the clock")
        return reading

    return read
