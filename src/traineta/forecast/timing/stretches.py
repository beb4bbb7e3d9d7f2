"""The pace along the latest epochs, where a profile that repeats within each of them shows."""

import math
from dataclasses import dataclass, replace

import numpy as np

from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.pace import Pace, levelled
from traineta.forecast.timing.patterns import without_cycle

STRETCHES = 16
EPOCHS_KEPT = 5


@dataclass(frozen=True)
class Stretches:
    """The seconds that a batch took in each sixteenth of an epoch."""

    reached: float = 0.0  # in stretches since the run began
    whole: tuple[float, ...] = ()
    begun: float = 0.0  # what the stretch under way has gathered

    def plus(self, epochs: float, batch_s: float) -> "Stretches":
        """The record after batches of `batch_s` each, up to the position `epochs`."""
        reached = round(epochs * STRETCHES, 9)
        if not 0 <= reached - self.reached <= STRETCHES:  # a resume, or an epoch that is repeated
            return Stretches(reached, (), reached % 1 * batch_s)
        ended = int(reached) - int(self.reached)
        if not ended:
            return Stretches(reached, self.whole, self.begun + (reached - self.reached) * batch_s)
        first = self.begun + (1 - self.reached % 1) * batch_s
        whole = (*self.whole, first, *[batch_s] * (ended - 1))
        return Stretches(reached, whole[-EPOCHS_KEPT * STRETCHES :], reached % 1 * batch_s)

    def pace(self, until: float, timed: float) -> Pace | None:
        """The pace of the batches up to the position `until`, if the profile is plain.

        They make `timed` epochs: the others open an epoch, and are timed with its start.
        """
        left = until * STRETCHES - self.reached
        ahead = math.ceil(round(self.reached % 1 + left, 6))
        each = np.array(self.whole)
        counts = np.ones(len(each))
        if not (timed > 0 and each.all()):
            return None
        cycle = without_cycle(each, counts, ahead, STRETCHES)
        if cycle is None:
            return None
        level_durations, factor = cycle
        pace = levelled(level_durations, counts, ahead, factor, Durations())
        first_opening = (len(each) - int(self.reached)) % STRETCHES
        opening_s = each[first_opening::STRETCHES].min()
        seconds = (self.reached % 1 + left) * pace.seconds - self.begun
        seconds -= (left - timed * STRETCHES) * opening_s
        return replace(pace, seconds=max(float(seconds), 0.0) / (timed * STRETCHES))
