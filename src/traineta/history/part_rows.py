"""A job whose parts are rows that others keep: an Optuna study's trials, or an array's tasks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from traineta.distribution import Distribution, to_stored
from traineta.forecast.state import events
from traineta.portable.plan import Mode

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
    own_number: int | None = None


@dataclass(frozen=True)
class PartRows:
    """The rows of a job's parts, with what else their table tells of the job."""

    unit: str
    rows: Sequence[PartRow]
    total: int | None
    done_before: int = 0  # parts that have ended, and have no row
    most_workers: int | None = None
    mode: Mode | None = None  # of the parts' values

    @property
    def began(self) -> float:
        return min(row.began for row in self.rows)

    @property
    def heard(self) -> float:
        """When a part last began or ended."""
        return max(row.ended or row.began for row in self.rows)

    @property
    def running(self) -> int:
        return sum(row.ended is None for row in self.rows)

    @property
    def done(self) -> int:
        return self.done_before + len(self.rows) - self.running

    def events(self, now: float) -> Iterator[events.Event]:
        """The whole job from its start, on a clock that began with the first part."""
        zero = self.began
        workers = min(self._workers(), self.most_workers or 10**6)
        yield events.JobPlanned(0.0, mode=self.mode, is_anew=True)
        yield events.PartsPlanned(0.0, 0, self.unit, self.total, "loop", workers, self.done_before)
        for number, row in enumerate(sorted(self.rows, key=lambda row: row.began)):
            yield events.PartBegan(row.began - zero, number, None, row.params, row.own_number)
            if row.ended is not None:
                yield events.PartEnded(row.ended - zero, number, row.state, row.value)
            elif row.left:
                yield events.PartEstimated(now - zero, number, to_stored(row.left))

    def _workers(self) -> int:
        """The most parts that ran at once of late, since machines come and go."""
        changes = []
        for row in self.rows:
            end = max((row.ended or math.inf) - OVERLAP_S, row.began + 1e-6)
            changes += [(row.began, 1), (end, -1)]
        running = 0
        running_at_starts = []
        for _, change in sorted(changes):
            running += change
            if change > 0:
                running_at_starts.append(running)
        return max(running_at_starts[-RECENT_STARTS:])
