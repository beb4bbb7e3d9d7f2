"""An uncertain number."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from traineta.errors import TrainetaError

Floats = NDArray[np.float64]

# A Fibonacci number, so that two distributions can be paired off evenly (see `timing.pace`).
POINTS = 610
LEVELS = (np.arange(POINTS) + 0.5) / POINTS


class Distribution:
    """What a number may turn out to be: a best `estimate`, and any `quantile`."""

    def __init__(self, outcomes: ArrayLike, estimate: float) -> None:
        """`outcomes` are equally likely."""
        self._outcomes = np.sort(np.asarray(outcomes, dtype=float))
        self.estimate = float(estimate)

    def quantile(self, q: float) -> float:
        """The value that the truth stays at or below with chance `q`."""
        if not 0 <= q <= 1:
            raise TrainetaError(f"q must be from 0 to 1, such as 0.9; got {q!r}")
        return float(self._outcomes[max(math.ceil(q * len(self._outcomes)) - 1, 0)])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Distribution)
            and self.estimate == other.estimate
            and np.array_equal(self._outcomes, other._outcomes)
        )

    def __hash__(self) -> int:
        return hash(self.estimate)

    def __repr__(self) -> str:
        parts = ", ".join(f"{key}={value:.6g}" for key, value in summary(self).items())
        return f"Distribution({parts})"


def certain(value: float) -> Distribution:
    return Distribution([value], value)


def shifted(distribution: Distribution, by: float) -> Distribution:
    return Distribution(distribution._outcomes + by, distribution.estimate + by)


def points(distribution: Distribution) -> Floats:
    """The quantiles at `LEVELS`."""
    outcomes = distribution._outcomes
    return outcomes.take((LEVELS * len(outcomes)).astype(np.intp))


def chance_within(distribution: Distribution, limit: float) -> float:
    return int(distribution._outcomes.searchsorted(limit, "right")) / len(distribution._outcomes)


def summary(distribution: Distribution) -> dict[str, float]:
    """The form that a distribution takes in JSON."""
    return {
        "estimate": distribution.estimate,
        "low": distribution.quantile(0.1),
        "high": distribution.quantile(0.9),
    }
