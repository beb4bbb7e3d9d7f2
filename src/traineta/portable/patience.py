"""The rule by which a run stops early, and the usual way to count its patience."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from .. import arguments

KINDS = ("anchor", "ratchet", "window")


@dataclass(frozen=True)
class Patience:
    """An early-stopping rule. NaN never counts as an improvement.

    Args:
        patience: How many checks in a row without an improvement end the run.
        min_delta: An improvement must be larger than this, in the metric's own unit.
        mode: `"min"` for a loss, `"max"` for an accuracy.
        kind: What a value must beat. `"anchor"`: the last improvement, as in Keras and Lightning.
            `"ratchet"`: the best value so far, as in Transformers. `"window"`: the value just
            before the last `patience` checks, as in Dong & Luo.
        warmup: How many checks the rule ignores at first, like Keras's `start_from_epoch`.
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


# Users' pickles then hold the public name, and this file is free to move. The hooks load it within
# another package, whose class is not `traineta.Patience`. Annotations that are text would be looked
# up in the module of that name, so this file has none.
if __name__.startswith("traineta."):
    Patience.__module__ = "traineta"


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
        """Counts these checks, in order."""
        # Locals are faster, and boosting brings thousands of rounds a second.
        bar = self.bar
        wait = self.wait
        min_delta = self.min_delta
        for loss in losses:
            if loss < bar:
                bar = loss - min_delta
                wait = 0
            else:
                wait += 1
        self.bar = bar
        self.wait = wait
