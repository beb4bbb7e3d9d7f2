"""The rule by which a run stops early."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from traineta import arguments
from traineta.distribution import Floats
from traineta.stopping.counters import KINDS, Anchor, Counter, Ratchet


@dataclass(frozen=True)
class Patience:
    """Stop after `patience` checks in a row that do not gain more than `min_delta`.

    Args:
        patience: How many checks without a gain end the run.
        min_delta: A gain has to be larger than this, in the metric's own unit.
        mode: "min" where lower is better (a loss), "max" where higher is (an accuracy).
        kind: What a value is compared with. "anchor": the last gain, as in Keras and Lightning.
            "ratchet": the best value so far, as in Transformers. "window": the value `patience`
            checks ago, as in Dong & Luo.

    NaN is never a gain.
    """

    patience: int
    min_delta: float = 0.0
    mode: Literal["min", "max"] = "min"
    kind: Literal["anchor", "ratchet", "window"] = "anchor"

    def __post_init__(self) -> None:
        object.__setattr__(self, "patience", arguments.whole_number("patience", self.patience, 1))
        object.__setattr__(self, "min_delta", arguments.amount("min_delta", self.min_delta))
        arguments.one_of("mode", self.mode, ("min", "max"))
        arguments.one_of("kind", self.kind, KINDS)


def sign(rule: Patience) -> float:
    """The factor that makes lower values of the metric the better ones."""
    return 1.0 if rule.mode == "min" else -1.0


class Stopper:
    """A rule at work on one run."""

    def __init__(self, rule: Patience, values: Iterable[float | None] = ()) -> None:
        self.rule, self._sign = rule, sign(rule)
        self.counter: Counter = KINDS[rule.kind](rule.patience, rule.min_delta)
        self.wait = 0
        for value in values:
            self.see(value)

    def see(self, value: float | None) -> None:
        """Counts a check. One with no value uses no patience."""
        if value is not None:
            self.counter.see(self._sign * value)
            self.wait = int(self.counter.wait)

    def see_all(self, values: Sequence[float | None], numbers: Floats) -> Floats:
        """The wait after each of many checks. `numbers` are the same values, with NaN for None."""
        counter, waits = self.counter, np.empty(len(values))
        is_ratchet = isinstance(counter, Ratchet) or not self.rule.min_delta
        if (
            isinstance(counter, Anchor)
            and is_ratchet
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
