"""What a forecaster of the stop is asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from traineta.distribution import Distribution, Floats
from traineta.stopping.curve import Curve


@dataclass(frozen=True)
class Question:
    """At which check will this curve's rule fire? Checks count from the curve's first."""

    curve: Curve
    floor: int
    cap: int | None
    lr_plan: Sequence[float] | None = None

    def answer(self, stops: Floats, estimate: float) -> Distribution:
        """Whole checks, clipped to those that the rule and the cap still allow."""
        allowed = np.clip(np.round(np.append(stops, estimate)), self.floor, self.cap)
        return Distribution(allowed[:-1], allowed[-1])


StopForecaster = Callable[[Question], Distribution | None]


def floor_of(checks: int, wait: int, patience: int) -> int:
    """The first check at which a rule can fire. The very first value is a gain, so it is free."""
    return checks + max(patience - wait, 1) + (checks == 0)
