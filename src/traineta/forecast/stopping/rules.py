"""A stop rule at work on a run."""

from collections.abc import Iterable, Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.counters import KINDS, Anchor, Counter, Ratchet
from traineta.portable.patience import Patience, sign


class Stopper:
    """A rule at work on one run."""

    def __init__(self, rule: Patience, values: Iterable[float | None] = ()) -> None:
        self.rule, self._sign = rule, sign(rule)
        self.counter: Counter = KINDS[rule.kind](rule.patience, rule.min_delta)
        self.wait, self._warmup_left = 0, rule.warmup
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
        """The wait after each of many checks. `numbers` are the same values, with NaN for None."""
        counter, waits = self.counter, np.empty(len(values))
        is_ratchet = isinstance(counter, Ratchet) or not self.rule.min_delta
        if (
            isinstance(counter, Anchor)
            and is_ratchet
            and not self._warmup_left
            and len(values)
            and np.isfinite(numbers).all()
        ):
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
