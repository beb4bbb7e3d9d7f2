"""Structure in a series of durations: a steady drift, or a cost that recurs.

Each is taken only where it is plain, so that noise, a pause or a step is not mistaken for it.
"""

import numpy as np

from traineta.distribution import Floats

LEAST_DRIFTING, LEAST_DRIFT, EXPLAINED_BY_DRIFT = 12, 0.1, 0.95
FURTHEST_DRIFT, LEAST_PACE = 2.0, 0.5  # times the stretch that was seen, and the present pace
LEAST_CYCLES, LEAST_SWING, EXPLAINED_BY_CYCLE = 3, 0.1, 0.8


def drifted(each: Floats, counts: Floats, ahead: float) -> tuple[Floats, float] | None:
    """Each duration as it would be now, and the factor from now to the mean of those ahead."""
    if len(each) < LEAST_DRIFTING or abs(each[-1] - each[0]) < LEAST_DRIFT * each[-1]:
        return None
    places = np.cumsum(counts) - counts / 2 - counts.sum()  # before now
    slope, now = _line(places, each)
    line = now + slope * places
    if line.min() <= 0 or np.var(each - line) > (1 - EXPLAINED_BY_DRIFT) * np.var(each):
        return None
    half = len(each) // 2
    if not 0.7 < _line(places[half:], each[half:])[0] / slope < 1.4:  # it is a curve, or a step
        return None
    reach = min(ahead, FURTHEST_DRIFT * counts.sum())
    mean_ahead = now + slope * reach * (1 - reach / (2 * max(ahead, 1e-9)))
    return (each * now / line, max(mean_ahead / now, LEAST_PACE)) if now > 0 else None


def _line(places: Floats, values: Floats) -> tuple[float, float]:
    """The slope of the least-squares line, and its value at 0."""
    centred = places - places.mean()
    slope = float(centred @ values / (centred @ centred))
    return slope, float(values.mean() - slope * places.mean())


def without_cycle(each: Floats, counts: Floats, ahead: float) -> tuple[Floats, float] | None:
    """Each duration without what recurs every nth time, and the mean factor of that ahead."""
    if len(each) < 4 * LEAST_CYCLES or counts.min() != counts.max():
        return None
    swings = np.log(each) - np.log(each).mean()
    if swings.std() < LEAST_SWING:
        return None
    likeness = np.correlate(swings, swings, "full")[len(swings) + 1 :]  # from a lag of 2 on
    period = 2 + int(likeness[: len(each) // LEAST_CYCLES - 1].argmax())
    phases = np.arange(-len(each), 0) % period  # the next duration has phase 0
    means = np.bincount(phases, swings) / np.bincount(phases)
    unexplained = ((swings - means[phases]) ** 2).sum() / (len(each) - period)
    if unexplained > (1 - EXPLAINED_BY_CYCLE) * swings.var(ddof=1):
        return None
    factors = np.bincount(phases, each) / np.bincount(phases)
    cycles, rest = divmod(max(round(ahead / counts[0]), 1), period)
    factor_ahead = (cycles * factors.sum() + factors[:rest].sum()) / (cycles * period + rest)
    return each / factors[phases] * factors.mean(), float(factor_ahead / factors.mean())
