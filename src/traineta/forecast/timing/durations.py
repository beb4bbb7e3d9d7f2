"""A bounded record of how long some kind of work has taken."""

import operator
from dataclasses import dataclass

MOST_DURATIONS = 256  # that are kept one by one
MOST_OLDER = 48
SHORTEST_DURATION_S = 0.2
RECENT_DURATIONS = 16


@dataclass(frozen=True)
class Durations:
    """The latest durations, each `counts[i]` units of work in `seconds[i]`.

    The very first stands apart as the warm-up, since it holds compilation and cold caches.
    Those before the last `MOST_DURATIONS` are joined into a few, which can still show a slow drift.
    """

    warm_up: float | None = None  # seconds a unit
    counts: tuple[float, ...] = ()
    seconds: tuple[float, ...] = ()

    @property
    def recent_s(self) -> float:
        """The plain mean of the latest durations, in seconds a unit."""
        if not self.counts:
            return self.warm_up or 0.0
        return sum(self.seconds[-RECENT_DURATIONS:]) / sum(self.counts[-RECENT_DURATIONS:])

    def widened(self, count: float, seconds: float) -> "Durations":
        """The record, with more work and time in its last duration."""
        counts = (*self.counts[:-1], self.counts[-1] + count)
        return Durations(self.warm_up, counts, (*self.seconds[:-1], self.seconds[-1] + seconds))

    def plus(self, count: float, seconds: float) -> "Durations":
        """The record with one more duration. It joins the last, if that one is very short."""
        if self.warm_up is None:
            return Durations(seconds / count)
        if self.seconds and self.seconds[-1] < SHORTEST_DURATION_S:
            return self.widened(count, seconds)
        counts = (*self.counts, count)
        durations_s = (*self.seconds, seconds)
        if len(counts) > MOST_OLDER + MOST_DURATIONS:
            older = counts[:-MOST_DURATIONS]
            pairs = list(map(operator.add, older, older[1:]))
            least = pairs.index(min(pairs))
            counts = _joined(counts, least)
            durations_s = _joined(durations_s, least)
        return Durations(self.warm_up, counts, durations_s)


def _joined(amounts: tuple[float, ...], index: int) -> tuple[float, ...]:
    """The amounts, with that at the index and the next as one."""
    return (*amounts[:index], amounts[index] + amounts[index + 1], *amounts[index + 2 :])
