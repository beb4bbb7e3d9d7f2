"""Parts and fits that come too fast to be told one by one, and are told as a count."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace

from ..portable.events import OfParts, PartBegan, PartEnded, PartsPassed, PartsPlanned
from .allowance import NOTABLE_S, Allowance

Report = Callable[[OfParts], None]

_loops = Allowance(burst=200, per_second=20)
_parts = Allowance(burst=1000, per_second=20)


class Tally:
    """A count of the parts that have passed untold: those of a loop, or else whole fits."""

    def __init__(self, loop: int | None) -> None:
        self._loop = loop
        self._count = 0
        self._began_at = 0.0
        self._ended_at = 0.0

    def add(self, began_at: float, ended_at: float) -> None:
        """Counts one more part."""
        if not self._count:
            self._began_at = began_at
        self._ended_at = ended_at
        self._count += 1

    def hand_over(self, report: Report) -> None:
        """Reports the count, if there is one, and begins anew."""
        count = self._count
        if count:
            self._count = 0
            report(PartsPassed(self._ended_at, self._ended_at - self._began_at, count, self._loop))


class ThinnedLoop:
    """Passes on the events of one loop, from any thread, as far as the allowances go.

    Beyond them, a part is told only if it lasts, or if the loop has told of none for a while.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self._lock = threading.RLock()
        self._unreported_plan: PartsPlanned | None = None
        self._unreported_begins: dict[int, PartBegan] = {}
        self._tally = Tally(None)
        self._due = 0.0  # from then on, a part needs no token

    def take(self, event: PartsPlanned | PartBegan | PartEnded) -> None:
        """Passes an event on, holds it back, or only counts its part."""
        with self._lock:
            if isinstance(event, PartBegan):
                self._begin(event)
            elif isinstance(event, PartEnded):
                self._end(event)
            elif event.is_over:
                self._close(event)
            else:
                self._open(event)

    def revise(self, plan: PartsPlanned) -> None:
        """Passes on a change to the loop, which is open. It counts against the parts' allowance."""
        with self._lock:
            if self._unreported_plan:
                self._unreported_plan = replace(plan, at=self._unreported_plan.at)
            elif plan.at >= self._due or _parts.spend():
                self._report(plan)

    def _open(self, plan: PartsPlanned) -> None:
        self._tally = Tally(plan.loop)
        if _loops.spend():
            self._report(plan)
            return
        self._unreported_plan = plan
        self._due = plan.at + NOTABLE_S

    def _begin(self, began: PartBegan) -> None:
        is_due = began.at >= self._due
        if is_due or (self._unreported_plan is None and _parts.spend()):
            self._report_begin(began)
        else:
            self._unreported_begins[began.part] = began

    def _end(self, ended: PartEnded) -> None:
        began = self._unreported_begins.pop(ended.part, None)
        if began is None:
            self._report(ended)
        elif ended.at - began.at >= NOTABLE_S:
            self._report_begin(began)
            self._report(ended)
        else:
            self._tally.add(began.at, ended.at)

    def _close(self, plan: PartsPlanned) -> None:
        if self._unreported_plan is None:
            self._tally.hand_over(self._report)
            self._report(plan)

    def _report_begin(self, began: PartBegan) -> None:
        if self._unreported_plan:
            self._report(self._unreported_plan)
            self._unreported_plan = None
        self._tally.hand_over(self._report)
        self._report(began)
        self._due = began.at + NOTABLE_S
