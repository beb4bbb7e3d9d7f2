"""Structure in a series of durations: a steady drift, or a cost that recurs.

Each is taken only where it is plain, so that noise, a pause or a step is not mistaken for it.
"""

import numpy as np
from numpy.typing import NDArray

from traineta.distribution import Floats

LEAST_DRIFTING = 12
LEAST_DRIFT = 0.1
EXPLAINED_BY_DRIFT = 0.95
FURTHEST_DRIFT = 2.0  # times the stretch that was seen
LEAST_PACE = 0.5  # times the present pace
LEAST_SWING = 0.1
EXPLAINED_BY_CYCLE = 0.8
CHANCE_OF_NOISE = 0.01  # roughly, that it would fit a cycle so well: it matters for few durations
LEAST_PAUSE = 4.0  # times the noise


def drifted(each: Floats, counts: Floats, ahead: float) -> tuple[Floats, float] | None:
    """Each duration as it would be now, and the factor from now to the mean of those ahead."""
    if len(each) < LEAST_DRIFTING or abs(each[-1] - each[0]) < LEAST_DRIFT * each[-1]:
        return None
    # Each duration is placed at its middle, counted back from now.
    places = np.cumsum(counts) - counts / 2 - counts.sum()
    slope, now = _line(places, each)
    line = now + slope * places
    misses = each - line
    spread = each - each.sum() / len(each)
    if misses @ misses > (1 - EXPLAINED_BY_DRIFT) * (spread @ spread) or line.min() <= 0:
        return None
    half = len(each) // 2
    # If the later half has another slope, it is a curve or a step.
    later_slope, _ = _line(places[half:], each[half:])
    if not 0.7 < later_slope / slope < 1.4:
        return None
    reach = min(ahead, FURTHEST_DRIFT * counts.sum())
    mean_ahead = now + slope * reach * (1 - reach / (2 * max(ahead, 1e-9)))
    if now > 0:
        return each * now / line, max(mean_ahead / now, LEAST_PACE)
    return None


def _line(places: Floats, values: Floats) -> tuple[float, float]:
    """The slope of the least-squares line, and its value at 0."""
    middle = places.sum() / len(places)
    centred = places - middle
    slope = float(centred @ values / (centred @ centred))
    return slope, float(values.sum() / len(values) - slope * middle)


def without_cycle(
    each: Floats, counts: Floats, ahead: float, period: int | None = None
) -> tuple[Floats, float] | None:
    """Each duration without what recurs every nth time, and the mean factor of that ahead."""
    if len(each) < 2 * (period or 2) or counts.min() != counts.max():
        return None
    swings = np.log(each)
    swings -= swings.sum() / len(swings)
    if swings @ swings < LEAST_SWING**2 * len(swings):
        return None
    if period is None:
        likeness = np.correlate(swings, swings, "full")[len(swings) + 1 :]  # from a lag of 2 on
        period = 2 + int(likeness[: len(each) // 2 - 1].argmax())
    rounds = len(each) // period
    phases = np.arange(-len(each), 0) % period  # the next has phase 0
    table = np.sort(swings[-rounds * period :].reshape(rounds, period), axis=0)
    usual = (table[rounds // 2] + table[(rounds - 1) // 2]) / 2  # the medians
    misses = swings - usual[phases]
    paused = _pause(misses) if rounds > 2 else np.zeros(len(each), bool)
    if not _is_plain(usual, misses[~paused]):
        return None
    factors = np.exp(usual) / np.exp(usual).mean()
    cycles, rest = divmod(max(round(ahead / counts[0]), 1), period)
    factor_ahead = (cycles * period + factors[:rest].sum()) / (cycles * period + rest)
    return each / factors[phases] / np.exp(misses * paused), float(factor_ahead)


def _pause(misses: Floats) -> NDArray[np.bool_]:
    """The worst miss, with a neighbour into which it reached, if they are far beyond the rest."""
    worst = int(misses.argmax())
    is_near = np.abs(np.arange(len(misses)) - worst) <= 1
    others = misses[~is_near]
    is_far = misses > LEAST_PAUSE * np.sqrt(others @ others / len(others)) + LEAST_SWING
    paused: NDArray[np.bool_] = is_near & is_far
    if paused.sum() >= 3:
        # Three in a row are a change of pace.
        return np.zeros_like(paused)
    return paused


def _is_plain(usual: Floats, misses: Floats) -> bool:
    """Whether a cycle swings widely, explains most of the variance, and is unlikely to be noise."""
    freedom = len(misses) - len(usual)
    unexplained = misses @ misses / freedom + 1e-12
    explained = usual.var()
    share = unexplained / (unexplained + explained)
    is_clear = explained >= LEAST_SWING**2 and share <= 1 - EXPLAINED_BY_CYCLE
    return bool(is_clear and share ** (freedom / 2) <= CHANCE_OF_NOISE)
