"""An uncertain number."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from traineta.errors import TrainetaError

Floats = NDArray[np.float64]

# A Fibonacci number, so that the pace can pair two distributions off evenly.
POINTS = 610
LEVELS = (np.arange(POINTS) + 0.5) / POINTS
# Levels that are gone through in these strides pair off as if they were independent.
_STRIDES = (1, 377, 253, 167, 281, 109)


class Distribution:
    """An uncertain number. Its `estimate` is the best single value."""

    def __init__(self, outcomes: ArrayLike, estimate: float) -> None:
        """Makes one from `outcomes` that are equally likely."""
        self._outcomes = np.sort(np.asarray(outcomes, dtype=float))
        self.estimate = float(estimate)

    def quantile(self, q: float) -> float:
        """The value that is not exceeded with probability `q`, from 0 to 1."""
        if not 0 <= q <= 1:
            raise TrainetaError(f"q must be from 0 to 1, such as 0.9; got {q!r}")
        place = max(math.ceil(q * len(self._outcomes)) - 1, 0)
        return float(self._outcomes[place])

    def __add__(self, amount: float) -> Distribution:
        return Distribution(self._outcomes + amount, self.estimate + amount)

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
    """The distribution of a number that is known."""
    return Distribution([value], value)


def points(distribution: Distribution) -> Floats:
    """The quantiles at `LEVELS`."""
    outcomes = distribution._outcomes
    return outcomes.take((LEVELS * len(outcomes)).astype(np.intp))


def to_values(distribution: Distribution) -> Floats:
    """The form that is computed with: the `points`, and then the estimate."""
    return np.append(points(distribution), distribution.estimate)


def to_stored(distribution: Distribution) -> list[float]:
    """The form that is stored: every tenth of the `points`, and then the estimate."""
    return [*points(distribution)[5::10].tolist(), distribution.estimate]


def from_values(values: ArrayLike) -> Distribution:
    """The distribution of equally likely outcomes, and then the estimate. One alone is both."""
    numbers = np.asarray(values, dtype=float)
    outcomes = numbers[:-1] if len(numbers) > 1 else numbers
    return Distribution(outcomes, numbers[-1])


def mapped(distribution: Distribution, function: Callable[[Floats], Floats]) -> Distribution:
    """The distribution of a function of the number."""
    return from_values(function(to_values(distribution)))


def scaled(distribution: Distribution, factors: Floats) -> Distribution:
    """The number times an independent factor, given as `POINTS` outcomes in shuffled order."""
    return Distribution(points(distribution) * factors, distribution.estimate)


def mean(distribution: Distribution) -> float:
    """The mean without the top hundredth, since the tail may be very long."""
    return float(points(distribution)[: -POINTS // 100].mean())


def summed(distributions: Sequence[Distribution]) -> Distribution:
    """The sum of independent numbers."""
    outcomes = np.zeros(POINTS)
    for place, distribution in enumerate(distributions):
        stride = _STRIDES[place % len(_STRIDES)]
        outcomes += points(distribution)[np.arange(POINTS) * stride % POINTS]
    return Distribution(outcomes, sum(distribution.estimate for distribution in distributions))


def spread_around(estimate: float, width: float) -> Distribution:
    """A log-logistic whose 10th and 90th percentiles are `width` from the estimate, in logs."""
    odds = LEVELS / (1 - LEVELS)
    return Distribution(estimate * odds ** (width / math.log(9)), estimate)


def chance_within(distribution: Distribution, limit: float) -> float:
    """The chance that the number is at most `limit`."""
    outcomes = distribution._outcomes
    return int(outcomes.searchsorted(limit, "right")) / len(outcomes)


def summary(distribution: Distribution) -> dict[str, float]:
    """The form that a distribution takes in JSON."""
    return {
        "estimate": distribution.estimate,
        "low": distribution.quantile(0.1),
        "high": distribution.quantile(0.9),
    }
