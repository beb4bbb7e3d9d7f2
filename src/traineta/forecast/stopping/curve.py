"""The checks of a run so far, as its stop rule sees them."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.counters import Anchor
from traineta.forecast.stopping.rules import Stopper
from traineta.portable.patience import Patience, sign

Check = tuple[float | None, float | None, float | None]  # value, learning rate, training loss
Values = Sequence[float | None]

# These are the rows of a curve's table.
_LOSSES, _WAITS, _LRS, _TRAIN_LOSSES, _BESTS = range(5)


class Curve(Stopper):
    """A stopper that also keeps every check. Adding one costs the same at any length."""

    def __init__(self, rule: Patience, checks: Iterable[Check] = ()) -> None:
        super().__init__(rule)
        self._rows = np.empty((5, 64))  # a column for each check, with room for more
        self._length = 0
        self._best = math.nan
        for check in checks:
            self.add(*check)

    def add(
        self,
        value: float | None,
        lr: float | None = None,
        train_loss: float | None = None,
        wait: int | None = None,
    ) -> None:
        """Appends a check. A framework's own `wait` overrules our count."""
        self.see(value)
        loss = sign(self.rule) * _or_nan(value)
        self._make_room(1)
        if math.isfinite(loss) and not self._best <= loss:
            self._best = loss
        self._rows[:, self._length] = loss, self.wait, _or_nan(lr), _or_nan(train_loss), self._best
        self._length += 1
        if wait is not None:
            self.recount(wait)

    def extend(self, values: Values, lrs: Values = (), train_losses: Values = ()) -> None:
        """Appends many checks, far faster than `add` would."""
        numbers = np.array(values, dtype=float)
        waits = self.see_all(values, numbers)
        count = len(values)
        self._make_room(count)
        rows = self._rows[:, self._length : self._length + count]
        rows[:] = np.nan
        rows[_LOSSES] = numbers * sign(self.rule)
        rows[_WAITS] = waits
        rows[_LRS, : len(lrs)] = np.array(lrs[:count], dtype=float)
        rows[_TRAIN_LOSSES, : len(train_losses)] = np.array(train_losses[:count], dtype=float)
        finite_losses = np.where(np.isinf(rows[_LOSSES]), np.nan, rows[_LOSSES])
        bests = np.fmin.accumulate(np.append(self._best, finite_losses))
        rows[_BESTS] = bests[1:]
        self._best = float(bests[-1])
        self._length += count

    def _make_room(self, count: int) -> None:
        while self._length + count > self._rows.shape[1]:
            self._rows = np.concatenate([self._rows, np.empty_like(self._rows)], axis=1)

    def recount(self, wait: int) -> None:
        """Sets the patience used up at the latest check to a framework's own count."""
        self.wait = wait
        self.waits[-1:] = wait
        if isinstance(self.counter, Anchor):
            self.counter.wait = wait

    def after(self, earlier: Iterable[float | None]) -> "Curve":
        """A copy that begins with values from before a restart, which the rule has not seen."""
        earlier_checks = [(value, None, None) for value in earlier]
        whole = Curve(self.rule, [*earlier_checks, *self.checks()])
        whole.counter = copy.copy(self.counter)
        whole.recount(self.wait)
        return whole

    def checks(self) -> Iterator[Check]:
        """Each check, as `add` takes it."""
        return zip(sign(self.rule) * self.losses, self.lrs, self.train_losses, strict=True)

    def __len__(self) -> int:
        return self._length

    @property
    def floor(self) -> int:
        """The first check at which the rule can fire. The very first value uses no patience."""
        is_first_to_come = self.wait == 0 and math.isnan(self._best)
        floor = self._length + max(self.rule.patience - self.wait, 1) + is_first_to_come
        if self.rule.warmup:
            return max(floor, self.rule.warmup + self.rule.patience + 1)
        return floor

    @property
    def losses(self) -> Floats:
        """The metric, negated where higher is better."""
        return self._rows[_LOSSES, : self._length]

    @property
    def waits(self) -> Floats:
        """The patience used up at each check."""
        return self._rows[_WAITS, : self._length]

    @property
    def lrs(self) -> Floats:
        return self._rows[_LRS, : self._length]

    @property
    def train_losses(self) -> Floats:
        return self._rows[_TRAIN_LOSSES, : self._length]

    @property
    def bests(self) -> Floats:
        """The lowest finite loss up to each check."""
        return self._rows[_BESTS, : self._length]


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value
