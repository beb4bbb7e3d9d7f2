"""A bounded record of how long some kind of work has taken."""

from dataclasses import dataclass

MOST_LAPS = 256
SHORTEST_LAP_S = 0.2


@dataclass(frozen=True)
class Laps:
    """The latest laps, each `counts[i]` units of work in `seconds[i]`.

    The very first stands apart as the warm-up, since it holds compilation and cold caches.
    """

    warm_up: float | None = None  # seconds a unit
    counts: tuple[float, ...] = ()
    seconds: tuple[float, ...] = ()

    def plus(self, count: float, seconds: float) -> "Laps":
        if self.warm_up is None:
            return Laps(seconds / count)
        kept = slice(1 - MOST_LAPS, None)
        if self.seconds and self.seconds[-1] < SHORTEST_LAP_S:
            count, seconds = count + self.counts[-1], seconds + self.seconds[-1]
            kept = slice(-1)
        return Laps(self.warm_up, (*self.counts[kept], count), (*self.seconds[kept], seconds))
