"""Structure in a series of durations: a steady drift, or a cost that recurs.

Each is taken only where it is plain, so that noise, a pause or a step is not mistaken for it.
"""

import numpy as np
from numpy.typing import NDArray

from traineta.distribution import Floats

LEAST_DRIFTING = 12
LEAST_DRIFT = 0.1
EXPLAINED_BY_DRIFT = 0.95  # of the variance
EXPLAINED_BY_NOISY_DRIFT = 0.85
LEAST_NOISY_DRIFT = 0.2  # a smaller one, or among fewer durations, is often a mere wandering
LEAST_NOISY_DURATIONS = 64
LEAST_NOISY_STRETCHES = 24  # durations that each sum up several
NOISE_ALLOWED = 2.0
BETTER_THAN_A_STEP = 0.5  # the most that a line may miss, beside two levels
MOST_SLACK = 0.4  # in the later slope, as a share of the whole one
FURTHEST_DRIFT = 2.0  # times the stretch that was seen
LEAST_PACE = 0.5  # times the present pace
LEAST_SWING = 0.1
EXPLAINED_BY_CYCLE = 0.8  # of the variance
CHANCE_OF_NOISE = 0.01  # roughly, that it would fit a cycle so well: it matters for few durations
LEAST_PAUSE = 4.0  # times the noise
LEAST_WAITS = 3
LEAST_WAIT = 1.5  # times the mean pace
LEAST_WAIT_SHARE = 0.05  # of a round's time
UNEVEN_ROUNDS = 2.0  # how many times longer or shorter than usual a round may be


def drifted(each: Floats, counts: Floats, ahead: float) -> tuple[Floats, float] | None:
    """Each duration as it would be now, and the factor from now to the mean of those ahead."""
    if len(each) < LEAST_DRIFTING:
        return None
    # Each duration is placed at its middle, counted back from now.
    places = np.cumsum(counts) - counts / 2 - counts.sum()
    drift = _plain_drift(places, each) or _noisy_drift(places, each, counts)
    if drift is None:
        return None
    slope, now = drift
    line = now + slope * places
    if min(now, line.min()) <= 0:
        return None
    reach = min(ahead, FURTHEST_DRIFT * counts.sum())
    mean_ahead = now + slope * reach * (1 - reach / (2 * max(ahead, 1e-9)))
    return each * now / line, max(mean_ahead / now, LEAST_PACE)


def _plain_drift(places: Floats, each: Floats) -> tuple[float, float] | None:
    """The line on which the durations lie, if they rise or fall along one."""
    if abs(each[-1] - each[0]) < LEAST_DRIFT * each[-1] or not _is_straight(places, each, 0.0):
        return None
    return _line(places, each)


def _noisy_drift(places: Floats, each: Floats, counts: Floats) -> tuple[float, float] | None:
    """The line on which blocks of durations lie. Noise evens out in a block, and a drift not."""
    are_single = (counts == 1).all()
    if len(each) < (LEAST_NOISY_DURATIONS if are_single else LEAST_NOISY_STRETCHES):
        return None
    starts = _starts_of_blocks(counts)
    work = np.add.reduceat(counts, starts)
    block_places = np.add.reduceat(places * counts, starts) / work
    blocks = np.add.reduceat(each * counts, starts) / work
    slope, now = _line(block_places, blocks)
    if abs(slope) * counts.sum() < LEAST_NOISY_DRIFT * now:
        return None
    misses = blocks - now - slope * block_places
    if misses @ misses > BETTER_THAN_A_STEP * _missed_by_a_step(blocks):
        return None
    noise = _noise_of_a_block(each, counts, work.mean())
    return (slope, now) if _is_straight(block_places, blocks, noise) else None


def _missed_by_a_step(values: Floats) -> float:
    """The squared misses of the two levels, one after the other, that fit the values best."""
    splits = (np.split(values, [index]) for index in range(1, len(values)))
    return float(min(len(one) * one.var() + len(other) * other.var() for one, other in splits))


def _starts_of_blocks(counts: Floats) -> NDArray[np.intp]:
    """The first index of each of `LEAST_DRIFTING` blocks, of about equal work and none empty."""
    order = np.arange(LEAST_DRIFTING)
    starts = np.cumsum(counts).searchsorted(order * counts.sum() / LEAST_DRIFTING, "right")
    spare = np.clip(np.maximum.accumulate(starts - order), 0, len(counts) - LEAST_DRIFTING)
    return np.asarray(order + spare, np.intp)


def _noise_of_a_block(each: Floats, counts: Floats, work: float) -> float:
    """How far noise moves the pace of so much work, by the usual step between two durations."""
    steps = np.abs(np.diff(each)) * np.sqrt(counts[1:] / work)
    return float(np.median(steps))


def _is_straight(places: Floats, values: Floats, noise: float) -> bool:
    """Whether the values lie on a sloping line, but for their noise."""
    slope, now = _line(places, values)
    misses = values - now - slope * places
    spread = values - values.sum() / len(values)
    unexplained = (misses @ misses) / (spread @ spread)
    by_noise = NOISE_ALLOWED * len(values) * noise**2 / (spread @ spread)
    if unexplained > 1 - max(EXPLAINED_BY_DRIFT - by_noise, EXPLAINED_BY_NOISY_DRIFT):
        return False
    # If the later half has another slope, it is a curve or a step.
    half = len(values) // 2
    later_slope, _ = _line(places[half:], values[half:])
    slope_noise = noise / (places[half:].std() * np.sqrt(half) * abs(slope))
    slack = min(NOISE_ALLOWED * slope_noise, MOST_SLACK)
    return bool(0.7 - slack < later_slope / slope < 1.4 + slack)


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


def in_rounds(each: Floats, counts: Floats, ahead: float) -> tuple[Floats, Floats, float] | None:
    """The durations as whole rounds that each end in a wait: their paces, counts and a factor.

    A host that queues work for a device runs ahead, and then waits for it. Only the time from one
    wait to the next is true. The factor adds what the round under way has still to wait for.
    """
    seconds = each * counts
    waits = _waits(seconds, counts)
    if len(waits) < LEAST_WAITS:
        return None
    work = np.diff(np.cumsum(counts)[waits])
    spans = np.diff(np.cumsum(seconds)[waits])
    usual = np.median(work)
    is_even = usual / UNEVEN_ROUNDS <= work.min() and work.max() <= usual * UNEVEN_ROUNDS
    open_work = counts[waits[-1] + 1 :].sum()
    open_s = seconds[waits[-1] + 1 :].sum()
    is_overdue = open_work > 1.5 * work.max() or open_s > 1.5 * spans.max()
    if is_overdue or not is_even or work.sum() < counts.sum() / 3:
        return None
    paces = spans / work
    queued = max(open_work - open_s / np.median(paces), 0.0)
    # Work that ends within this round may never come to its wait.
    factor = 1 + queued / max(ahead, usual)
    return paces, work, float(factor)


def _waits(seconds: Floats, counts: Floats) -> NDArray[np.intp]:
    """The indices of the durations that are far slower than the rest, if they cost much."""
    none = np.empty(0, np.intp)
    if len(seconds) < 2 * LEAST_WAITS:
        return none
    # The longest may be a pause, which would hide the others.
    is_usual = np.arange(len(seconds)) != seconds.argmax()
    usual_s = counts * seconds[is_usual].sum() / counts[is_usual].sum()
    excess = seconds - usual_s
    wait_s = np.sort(excess)[-LEAST_WAITS]
    is_wait = (excess >= wait_s / 3) & (seconds >= LEAST_WAIT * usual_s)
    # Waits in a row are a slow stretch, and may be a change of pace.
    if (is_wait[2:] & is_wait[1:-1] & is_wait[:-2]).any():
        return none
    if excess[is_wait].sum() < LEAST_WAIT_SHARE * usual_s.sum():
        return none
    return np.flatnonzero(is_wait & ~np.append(is_wait[1:], False))
