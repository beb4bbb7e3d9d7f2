"""A job whose parts are rows that others keep: an Optuna study's trials, or an array's tasks."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from traineta.distribution import Distribution, to_stored
from traineta.forecast.state import events

OVERLAP_S = 0.05  # an end may be stamped a little after the next one's start
RECENT_STARTS = 20


@dataclass(frozen=True)
class PartRow:
    """A part that has begun. Its times are POSIX seconds."""

    began: float
    ended: float | None = None
    state: events.PartState = "finished"
    value: float | None = None
    params: events.Params = field(default_factory=dict)
    left: Distribution | None = None  # by a forecast of its own, as of now


@dataclass(frozen=True)
class PartRows:
    """All that such a table tells."""

    unit: str
    rows: Sequence[PartRow]
    total: int | None
    done_before: int = 0  # parts that have ended, and have no row
    most_workers: int | None = None

    @property
    def began(self) -> float:
        return min(it.began for it in self.rows)

    @property
    def heard(self) -> float:
        return max(it.ended or it.began for it in self.rows)

    @property
    def running(self) -> int:
        return sum(it.ended is None for it in self.rows)

    @property
    def done(self) -> int:
        return self.done_before + len(self.rows) - self.running

    def events(self, now: float) -> Iterator[events.Event]:
        """The whole job from its start, on a clock that began with the first part."""
        zero, workers = self.began, min(self._workers(), self.most_workers or 10**6)
        yield events.JobPlanned(0.0, is_anew=True)
        yield events.PartsPlanned(0.0, 0, self.unit, self.total, "loop", workers, self.done_before)
        for number, row in enumerate(sorted(self.rows, key=lambda it: it.began)):
            yield events.PartBegan(row.began - zero, number, None, row.params)
            if row.ended is not None:
                yield events.PartEnded(row.ended - zero, number, row.state, row.value)
            elif row.left:
                yield events.PartEstimated(now - zero, number, to_stored(row.left))

    def _workers(self) -> int:
        """The most that ran at once of late. Machines come and go, so the past does not count."""
        changes = [(it.began, 1) for it in self.rows]
        changes += [
            (max((it.ended or math.inf) - OVERLAP_S, it.began + 1e-6), -1) for it in self.rows
        ]
        changes.sort()
        at_once = itertools.accumulate(change for _, change in changes)
        at_starts = [
            count for count, (_, change) in zip(at_once, changes, strict=True) if change > 0
        ]
        return max(at_starts[-RECENT_STARTS:])
