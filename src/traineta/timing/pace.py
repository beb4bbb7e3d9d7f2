"""The pace to expect of a kind of work, from its laps so far."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import LEVELS, POINTS, Floats
from traineta.timing.laps import Laps

# Stepping through the levels by the Fibonacci number before POINTS covers the unit square evenly,
# so that stops and paces pair off as if independent, with no randomness.
_SHUFFLED = LEVELS[np.arange(POINTS) * 377 % POINTS]
_LOGITS = np.log(_SHUFFLED / (1 - _SHUFFLED)) / np.log(9)


@dataclass(frozen=True)
class Pace:
    """Seconds a unit. `below` and `above` are the log distances to the 10th and 90th percentile."""

    seconds: float
    below: float
    above: float


def blur(below: float, above: float) -> Floats:
    """Equally likely factors on a time: log-logistic, with a scale for each side."""
    factors: Floats = np.exp(_LOGITS * np.where(_LOGITS < 0, below, above))
    return factors


def guessed(seconds: float) -> Pace:
    return Pace(seconds, 0.7, 0.7)


def pace_of(laps: Laps | None, ahead: float, earlier: float | None) -> Pace | None:
    if laps is None or not laps.counts:
        if earlier is not None:
            return Pace(earlier, 0.2, 0.2)
        return None if laps is None or laps.warm_up is None else Pace(laps.warm_up, 0.7, 0.1)
    each = np.array(laps.seconds) / np.array(laps.counts)
    return Pace(float(np.median(each[-10:])), 0.1, 0.1)
