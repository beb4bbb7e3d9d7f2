"""The rule by which a run stops early, and the usual way to count its patience."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .. import arguments

KINDS = ("anchor", "ratchet", "window")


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
        warmup: Checks that pass before the rule counts, as with Keras's `start_from_epoch`.

    NaN is never a gain.
    """

    patience: int
    min_delta: float = 0.0
    mode: Literal["min", "max"] = "min"
    kind: Literal["anchor", "ratchet", "window"] = "anchor"
    warmup: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "patience", arguments.whole_number("patience", self.patience, 1))
        object.__setattr__(self, "min_delta", arguments.amount("min_delta", self.min_delta))
        object.__setattr__(self, "warmup", arguments.whole_number("warmup", self.warmup, 0))
        arguments.one_of("mode", self.mode, ("min", "max"))
        arguments.one_of("kind", self.kind, KINDS)


def sign(rule: Patience) -> float:
    """The factor that makes lower values of the metric the better ones."""
    return 1.0 if rule.mode == "min" else -1.0


class AnchorCount:
    """The checks since the last gain of more than `min_delta`, where lower values are better."""

    def __init__(self, min_delta: float) -> None:
        self.min_delta = min_delta
        self.bar = math.inf  # the next value is a gain if it is below this
        self.wait = 0

    def see_each(self, losses: Iterable[float]) -> None:
        bar, wait, min_delta = self.bar, self.wait, self.min_delta
        for loss in losses:
            if loss < bar:
                bar, wait = loss - min_delta, 0
            else:
                wait += 1
        self.bar, self.wait = bar, wait
