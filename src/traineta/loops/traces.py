"""Numbers in the order in which they came. A tick is the number of the facts that told of one."""

from array import array

import numpy as np

from traineta.distribution import Floats

MOST_KEPT = 20_000


class Trace:
    """A number at some ticks. When it is full, its older half is thinned."""

    def __init__(self) -> None:
        self.ticks = array("d")
        self.values = array("d")

    def __len__(self) -> int:
        return len(self.ticks)

    def add(self, tick: float, value: float) -> None:
        if len(self.ticks) >= MOST_KEPT:
            del self.ticks[9 : MOST_KEPT // 2 : 2]
            del self.values[9 : MOST_KEPT // 2 : 2]
        self.ticks.append(tick)
        self.values.append(value)

    def arrays(self) -> tuple[Floats, Floats]:
        return np.array(self.ticks), np.array(self.values)


def latest_at(ticks: Floats, values: Floats, moments: Floats, before: float = 0.0) -> Floats:
    """The value that stands at each moment."""
    standing: Floats = np.append(before, values)[ticks.searchsorted(moments, "right")]
    return standing


def nearest(ticks: Floats, moments: Floats) -> "np.typing.NDArray[np.intp]":
    """The index of the tick that is nearest to each moment: the earlier, of two as near."""
    midpoints = (ticks[1:] + ticks[:-1]) / 2
    return midpoints.searchsorted(moments)
