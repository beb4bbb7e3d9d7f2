"""A stop rule at work on a run."""

from collections.abc import Iterable, Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.counters import KINDS, Anchor, Counter, Ratchet
from traineta.portable.patience import Patience, sign


class Stopper:
    """A rule at work on one run."""

    def __init__(self, rule: Patience, values: Iterable[float | None] = ()) -> None:
        self.rule = rule
        self._sign = sign(rule)
        self.counter: Counter = KINDS[rule.kind](rule.patience, rule.min_delta)
        self.wait = 0
        self._warmup_left = rule.warmup
        for value in values:
            self.see(value)

    def see(self, value: float | None) -> None:
        """Counts a check. One with no value uses no patience."""
        if self._warmup_left:
            self._warmup_left -= 1
        elif value is not None:
            self.counter.see(self._sign * value)
            self.wait = int(self.counter.wait)

    def see_all(self, values: Sequence[float | None], numbers: Floats) -> Floats:
        """Counts many checks, and gives the wait after each.

        `numbers` are the same values, with NaN for None.
        """
        counter = self.counter
        waits = np.empty(len(values))
        is_ratchet = isinstance(counter, Ratchet) or not self.rule.min_delta
        is_all_counted = not self._warmup_left and len(values) > 0 and np.isfinite(numbers).all()
        if isinstance(counter, Anchor) and is_ratchet and is_all_counted:
            waits[:] = counter.see_as_ratchet(self._sign * numbers)
            self.wait = counter.wait
            return waits
        for place, value in enumerate(values):
            self.see(value)
            waits[place] = self.wait
        return waits

    @property
    def has_fired(self) -> bool:
        return self.wait >= self.rule.patience
