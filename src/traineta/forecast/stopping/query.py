"""What a forecaster of the stop is asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from traineta.distribution import Distribution, Floats
from traineta.forecast.stopping.curve import Curve
from traineta.forecast.stopping.prior_runs import PriorRun


@dataclass(frozen=True)
class StopQuery:
    """The question of the check at which a curve's rule will fire, counted from its first.

    `floor` is the earliest check at which it can, and `cap` the last that the run may reach.
    """

    curve: Curve
    floor: int
    cap: int | None
    lr_plan: Sequence[float] | None = None
    prior_runs: Sequence[PriorRun] = ()

    def answer(self, stops: Floats, estimate: float) -> Distribution:
        """A distribution over whole checks, clipped to those that the rule and the cap allow."""
        whole_checks = np.rint(np.append(stops, estimate))
        allowed = np.minimum(np.maximum(whole_checks, self.floor), self.cap or np.inf)
        return Distribution(allowed[:-1], allowed[-1])


StopForecaster = Callable[[StopQuery], Distribution | None]
