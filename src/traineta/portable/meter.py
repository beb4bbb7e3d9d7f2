"""Counts batches, and passes them on as an event now and then. This is the hot path."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from . import events
from .cadence import interval_at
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
        self._emit, self._guard = emit, guard
        self._origin = self.last = began or self.clock()
        self.batches = 0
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
        """That many batches have just been done."""
        self.batches += batches
        self.last = now = self.clock()
        if now >= self.due:
            self.flush()

    def count_batch_out(self) -> None:
        if self.in_batch:
            self.in_batch = False
            self.count(1)

    def pending(self) -> events.Trained | events.Validated | None:
        if not self.batches:
            return None
        at = self.last - self._origin
        if self.validating:
            return events.Validated(at, self.batches)
        return events.Trained(at, self.batches, self.data_wait_s if self.times_loading else None)

    @guarded
    def flush(self) -> None:
        work = self.pending()
        if work:
            self.batches, self.data_wait_s = 0, 0.0
            self.due = self.last + interval_at(work.at) if self._is_warm else -math.inf
            self._is_warm = True
            self._emit(work)

    def end_validation(self) -> None:
        if self.validating:
            self.count_batch_out()
            self.flush()
            self.validating, self.due = False, -math.inf

    @guarded
    def mark(self, make: Callable[[float], events.Event]) -> None:
        """Emits the event that `make` builds from the time. The next step is then timed alone."""
        self.count_batch_out()
        self.flush()
        event = make(self.now())
        if not isinstance(event, events.NOTES):
            self.validating = isinstance(event, events.ValidationBegan)
            self.due = self.due if self.validating else -math.inf
        self._emit(event)


def _unfailing(clock: Clock, guard: Guard) -> Clock:
    """A clock of the user's that fails stands still."""
    reading = 0.0

    def read() -> float:
        nonlocal reading
        try:
            reading = float(clock())
        except Exception as error:
            guard.absorb(error, "read the clock")
        return reading

    return read
