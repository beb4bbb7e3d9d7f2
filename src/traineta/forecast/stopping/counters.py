"""The three ways in which frameworks count patience. Lower values are better here.

A counter follows one curve when it is shown numbers, and many at once when it is shown arrays.
"""

from typing import Any, Protocol

import numpy as np

from traineta.portable.patience import AnchorCount

Numbers = Any  # one number, or an array with one for each curve


class Counter(Protocol):
    """Counts the checks since the last gain, as one kind of rule does."""

    @property
    def wait(self) -> Numbers:
        """Checks of patience used up."""

    @property
    def bar(self) -> Numbers:
        """The threshold: the next value is a gain if it is below this."""

    def see(self, value: Numbers) -> None:
        """Counts one check."""


class Anchor(AnchorCount):
    """A counter whose best value moves only on a gain of more than `min_delta`, as in Keras."""

    bar: Numbers
    wait: Numbers

    def __init__(self, patience: int, min_delta: float) -> None:
        super().__init__(min_delta)

    def see(self, value: Numbers) -> None:
        gain = value < self.bar
        # For one number, NumPy would take ten times as long.
        if isinstance(gain, bool):
            self.see_each([value])
            return
        self.bar = np.where(gain, value - self.min_delta, self.bar)
        self.wait = np.where(gain, 0, self.wait + 1)

    def see_as_ratchet(self, values: Numbers) -> Numbers:
        """The wait after each value of one curve. With no `min_delta`, an anchor is a ratchet."""
        bars = np.fmin.accumulate(np.append(self.bar, values - self.min_delta))
        places = np.arange(len(values))
        last_gains = np.where(values < bars[:-1], places, -1 - self.wait)
        waits = places - np.maximum.accumulate(last_gains)
        self.bar = float(bars[-1])
        self.wait = int(waits[-1])
        return waits


class Ratchet(Anchor):
    """A counter whose best value follows every improvement, however small, as in Transformers."""

    def see(self, value: Numbers) -> None:
        self.wait = np.where(value < self.bar, 0, self.wait + 1)
        self.bar = np.fmin(self.bar, value - self.min_delta)


class Window:
    """A counter of how long the oldest unbeaten value has stood, as in Dong & Luo."""

    def __init__(self, patience: int, min_delta: float) -> None:
        self.patience = patience
        self.min_delta = min_delta
        self._bars: Numbers = np.array([np.inf])  # one per recent check; NaN once beaten

    @property
    def wait(self) -> Numbers:
        return self._bars.shape[-1] - 1 - np.argmax(~np.isnan(self._bars), axis=-1)

    @property
    def bar(self) -> Numbers:
        return np.fmax.reduce(self._bars, axis=-1)

    def see(self, value: Numbers) -> None:
        latest = np.asarray(value)[..., None]
        recent = self._bars[..., -self.patience :]
        standing = np.where(latest < recent, np.nan, recent)
        with np.errstate(over="ignore"):
            self._bars = np.concatenate([standing, latest - self.min_delta], axis=-1)


KINDS: dict[str, type[Anchor | Window]] = {"anchor": Anchor, "ratchet": Ratchet, "window": Window}
