"""A bounded record of how long some kind of work has taken."""

from dataclasses import dataclass

MOST_DURATIONS = 256
SHORTEST_DURATION_S = 0.2
RECENT_DURATIONS = 16


@dataclass(frozen=True)
class Durations:
    """The latest durations, each `counts[i]` units of work in `seconds[i]`.

    The very first stands apart as the warm-up, since it holds compilation and cold caches.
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
        kept = slice(1 - MOST_DURATIONS, None)
        if self.seconds and self.seconds[-1] < SHORTEST_DURATION_S:
            count = count + self.counts[-1]
            seconds = seconds + self.seconds[-1]
            kept = slice(-1)
        return Durations(self.warm_up, (*self.counts[kept], count), (*self.seconds[kept], seconds))
