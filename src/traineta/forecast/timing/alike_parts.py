"""The time that a number of alike parts have left, such as folds or trials, on several workers.

The parts that run are timed by their age and their parameters, and those to come by the recent
ones. A simulation of the workers gives a middle value. A fitted model corrects it, since the trials
of a sweep get shorter as it goes on, and gives the range.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from traineta.distribution import POINTS, Distribution, Floats, points
from traineta.forecast.timing.pace import RangeModel
from traineta.forecast.timing.parameters import MOST_FITTED, planned_seconds, running_offsets
from traineta.portable.events import Params

SHIFT_FEATURES = 1
RANGE_FEATURES = 3
DRAWS = 121
MOST_SIMULATED = 64  # more parts than that are spread evenly over the workers
HALF_LIFE = 0.6  # of a duration's weight, as a share of the ended parts
# A half-life is at least this many parts.
HALF_LIFE_OF_TRIALS = 3
HALF_LIFE_OF_FOLDS = 20
# The spread of log durations that is assumed before any is seen.
SPREAD_OF_TRIALS = 0.4
SPREAD_OF_FOLDS = 0.2
SMOOTHING = 0.15
OVERRUN = 0.4
WIDEST = 2.0
SHORTEST = 0.05  # of the mean, so that a trial which fails at once counts as a short one

_LEVELS = (np.arange(DRAWS) + 0.5) / DRAWS
_SHUFFLED = np.random.default_rng(0).permuted(np.tile(_LEVELS, (MOST_SIMULATED, 1)), axis=1)
_KERNEL = np.array([-1.28, -0.52, 0, 0.52, 1.28])  # five equally likely normal values


@dataclass(frozen=True)
class AlikeParts:
    """What is known of some alike parts. At least one has ended, or stands for one that has."""

    seconds: Floats  # of those that have ended, in the order in which they began
    ages: Floats = field(default_factory=lambda: np.zeros(0))  # of those that run
    left: Sequence[Distribution | None] = ()  # of those, where they have a forecast of their own
    to_come: int = 0
    workers: int = 1
    is_sweep: bool = False  # their settings differ, and may be chosen by earlier results
    params: Sequence[Params] = ()  # of those that have ended, and then of those that run
    planned: Sequence[Params] = ()  # of an even sample of those to come, as in a grid
    paused: int = 0  # how many of those that run are waiting for a worker


@dataclass(frozen=True)
class Simulation:
    """Draws of the time that some parts have left, and the facts that correct it."""

    parts: AlikeParts
    ends: Floats
    ahead: float  # the share of the work left that lies in parts which have not begun
    spread: float  # of the log durations
    skew: float  # the log of their mean over their geometric mean

    @property
    def seconds(self) -> float:
        """The middle of the draws."""
        if self.parts.is_sweep or len(self.parts.ages):
            return float(np.median(self.ends))
        # Of a few durations, the mean is steadier than the median.
        return float(self.ends.mean())

    @property
    def shift_features(self) -> Floats:
        """Where a few long trials carry the mean, a sampler or a pruner will avoid their like."""
        is_chosen = self.parts.is_sweep and not self.parts.planned
        return np.array([-self.skew * self.ahead * is_chosen])

    @property
    def range_features(self) -> Floats:
        """The doubt that stays, that which falls as parts end, and that of the running ones."""
        width = math.sqrt(self.spread)
        ended = len(self.parts.seconds)
        return np.array([width, width / math.sqrt(ended), width * (1 - self.ahead)])


@dataclass(frozen=True)
class PartsModel:
    """How far the truth lay from the simulation, in logs, on real sweeps."""

    shift: Floats
    range_model: RangeModel

    def time_left(self, parts: AlikeParts, further_width: float = 0.0) -> Distribution:
        """The seconds until the last part ends.

        `further_width` is that of another cause of error, from the median to a tenth.
        """
        simulation = simulate(parts)
        estimate = simulation.seconds * math.exp(self.shift @ simulation.shift_features)
        factors = self.range_model.factors(simulation.range_features, [(further_width,) * 2])
        return Distribution(estimate * factors.clip(max=math.exp(2 * WIDEST)), estimate)


def simulate(parts: AlikeParts) -> Simulation:
    """Draws the durations, and hands each part to the worker that comes free first."""
    seconds = np.maximum(parts.seconds, 1e-9)
    ended = len(parts.seconds)
    least_half_life = HALF_LIFE_OF_TRIALS if parts.is_sweep else HALF_LIFE_OF_FOLDS
    weights = _recency(ended, max(HALF_LIFE * ended, least_half_life))
    assumed_spread = SPREAD_OF_TRIALS if parts.is_sweep else SPREAD_OF_FOLDS
    running = _left_of_running(parts, np.log(seconds), weights, assumed_spread)
    for row, forecast in enumerate(parts.left):
        if forecast:
            places = (_SHUFFLED[row % MOST_SIMULATED] * POINTS).astype(int)
            running[row] = points(forecast)[places]

    pool, shares = _durations_to_come(parts, seconds, weights, running)
    ends = _last_ends(running, _quantiles(pool, shares), parts)
    mean = shares @ pool
    logs = np.log(np.maximum(pool / mean, SHORTEST))
    variance = shares @ (logs - shares @ logs) ** 2
    to_come_s = parts.to_come * mean
    return Simulation(
        parts,
        ends=np.maximum(ends, 1e-3 * mean),
        ahead=to_come_s / (to_come_s + running.sum() / DRAWS + 1e-12),
        spread=min(math.sqrt(variance + assumed_spread**2 / ended**2), WIDEST),
        skew=max(float(-shares @ logs), 0.0),
    )


def _durations_to_come(
    parts: AlikeParts, seconds: Floats, weights: Floats, running: Floats
) -> tuple[Floats, Floats]:
    """The durations that a part to come may have, and the chance of each."""
    if parts.planned:
        pool = planned_seconds(seconds, parts.params[: len(seconds)], parts.planned)
        shares = np.ones(len(pool))
    else:
        # The short ones end first, so those that run count with the time that they will take.
        pool = np.append(seconds, parts.ages + np.median(running, axis=1))
        shares = np.append(weights, np.ones(len(parts.ages)))
    return pool, shares / shares.sum()


def _recency(count: int, half_life: float) -> Floats:
    """Weights that halve with each `half_life` back from the last, which weighs 1."""
    weights: Floats = 0.5 ** (np.arange(count)[::-1] / half_life)
    return weights


def _left_of_running(
    parts: AlikeParts, logs: Floats, weights: Floats, assumed_spread: float
) -> Floats:
    """Draws of the seconds that each has left, given that it has lasted until now: a row each."""
    if not len(parts.ages):
        return np.zeros((0, DRAWS))
    skipped = max(len(logs) - MOST_FITTED, 0)
    logs = logs[skipped:]
    weights = weights[skipped:] / weights[skipped:].sum()
    offsets, residuals = running_offsets(logs, parts.params[skipped:], len(parts.ages))
    width = math.sqrt(weights @ residuals**2 + assumed_spread**2 / len(logs))
    # The residuals, smoothed, give the shape of every part's duration, but for its scale.
    smoothed = (residuals[:, None] + _KERNEL * SMOOTHING * width * (1 + 2 / len(logs))).ravel()
    order = smoothed.argsort()
    levels = np.cumsum(np.repeat(weights / len(_KERNEL), len(_KERNEL))[order])
    beyond = 0.5 / (len(logs) + 1)  # the chance of outlasting all so far
    ages = parts.ages[:, None]
    scales = np.exp(logs.mean() + offsets)[:, None]
    shape = np.exp(smoothed[order])
    # Each part draws from the levels that its age has not ruled out.
    passed = np.interp(ages / scales, shape, levels, left=0.0)
    drawn = passed + _SHUFFLED[np.arange(len(ages)) % MOST_SIMULATED] * (1 - passed + beyond)
    within = np.maximum(scales * np.interp(drawn, levels, shape), ages)
    # A draw beyond all durations so far falls in an exponential tail.
    longest = np.maximum(ages, scales * shape[-1])
    overrun = OVERRUN * longest * np.minimum(width + np.log(longest / scales / shape[-1]), 1.5)
    left: Floats = within - ages - overrun * np.log1p(-((drawn - 1) / beyond).clip(0, 0.99))
    return left


def _quantiles(pool: Floats, shares: Floats) -> Floats:
    """`DRAWS` equally likely durations, with the pool's mean."""
    order = pool.argsort()
    places = np.cumsum(shares[order]).searchsorted(_LEVELS).clip(max=len(pool) - 1)
    durations = pool[order][places]
    quantiles: Floats = durations * (shares @ pool) / durations.mean()
    return quantiles


def _after_even_shares(free_at: Floats, durations: Floats, count: int) -> Floats:
    """When each worker is free, once the work of `count` parts is spread evenly over them."""
    scatter = math.sqrt(3 * count) * durations.std() * (2 * _SHUFFLED[0, ::-1] - 1)
    work = np.maximum(count * durations.mean() + scatter, count * durations[0])
    sharing = np.arange(1, len(free_at) + 1)[:, None]
    shared_end = ((np.sort(free_at, axis=0).cumsum(axis=0) + work) / sharing).min(axis=0)
    later: Floats = np.maximum(free_at, shared_end)
    return later


def _last_ends(running: Floats, durations: Floats, parts: AlikeParts) -> Floats:
    """For each draw, when the last worker is done."""
    to_come = parts.to_come
    workers = max(min(parts.workers, len(running) + to_come), len(running) - parts.paused, 1)
    free_at = np.zeros((workers, DRAWS))
    free_at[: len(running)] = running[:workers]
    # Parts that pause take turns on the workers.
    for left in running[workers:]:
        free_at[free_at.argmin(axis=0), np.arange(DRAWS)] += left
    last_rounds = workers + to_come % workers + 2 * (workers == 1)
    simulated = min(to_come, last_rounds, MOST_SIMULATED)
    if to_come > simulated:
        free_at = _after_even_shares(free_at, durations, to_come - simulated)
    for levels in _SHUFFLED[::-1][:simulated]:
        first_free = free_at.argmin(axis=0)
        free_at[first_free, np.arange(DRAWS)] += durations[(levels * DRAWS).astype(int)]
    ends: Floats = free_at.max(axis=0)
    return ends
