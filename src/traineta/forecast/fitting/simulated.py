"""Made-up curves, of shapes that a corpus has few of. Several unlike makers beat any one."""

import math

import numpy as np
from numpy.random import Generator

from traineta.distribution import Floats
from traineta.forecast.fitting.corpus import CorpusRun, MetricSeries

BOOSTING_CAPS = (100, 200, 300, 500, 1000, 1000, 1000, 2000, 5000)
MOST_ROUNDS = 2000
NETWORK_CAPS = (15, 20, 30, 50, 50, 100, 100, 150, 200, 300)
SCHEDULES = ("constant", "constant", "linear", "cosine", "step", "plateau", "plateau")
PATTERN_SPEEDS = np.geomspace(1, 1e-4, 20)


def log_uniform(random: Generator, low: float, high: float) -> float:
    """A draw between `low` and `high` whose log is uniform."""
    return math.exp(random.uniform(math.log(low), math.log(high)))


def boosted(random: Generator) -> CorpusRun:
    """A made-up run of gradient boosting.

    Each tree adds a shrinking gain, some overfitting, and noise that stays in the model.
    """
    cap = int(random.choice(BOOSTING_CAPS))
    rounds = np.arange(1.0, min(cap, MOST_ROUNDS) + 1)
    time = rounds / log_uniform(random, 3, 120)
    slow = log_uniform(random, 0.01, 0.7) * (1 + time) ** -log_uniform(random, 0.3, 1.5)
    bias = np.exp(-time) + slow
    overfit = log_uniform(random, 1e-4, 0.1) * np.log1p(time / 3) ** random.uniform(1, 2)
    trend = bias + overfit
    jitter = log_uniform(random, 0.001, 0.15) * time[0] * (1 + time) ** -random.uniform(0.2, 1)
    walk = np.cumsum(jitter * random.standard_t(4, len(rounds)))
    floor = log_uniform(random, 0.05, 4)
    scale = log_uniform(random, 0.05, 3)
    values = (floor + trend + walk) * scale / (floor + 1)
    train = (floor * (1 + time) ** -log_uniform(random, 0.02, 0.6) + bias) * scale / (floor + 1)
    return _boosting_run(values, train, cap, random)


def boosted_by_patterns(random: Generator) -> CorpusRun:
    """A made-up run of gradient boosting, which learns each pattern in its data at its own speed.

    The quick patterns are mostly signal, and the slow ones mostly the training set's noise.
    """
    cap = int(random.choice(BOOSTING_CAPS))
    rate = log_uniform(random, 0.01, 0.3)
    luck = random.lognormal(0, random.uniform(0.05, 0.6), min(cap, MOST_ROUNDS))
    learnt = 1 - np.exp(-np.outer(np.cumsum(luck) * rate, PATTERN_SPEEDS))
    patterns = len(PATTERN_SPEEDS)
    unlearnt = (1 - learnt) ** 2
    signal = PATTERN_SPEEDS ** random.uniform(0.3, 1.3) * random.lognormal(0, 0.6, patterns)
    signal /= signal.sum()
    floor = log_uniform(random, 0.02, 4)
    rows = log_uniform(random, 300, 100_000)
    capacity = log_uniform(random, 3, 60) * PATTERN_SPEEDS ** -random.uniform(0.6, 1)
    memorised = np.minimum(capacity / rows, 1)
    noise = np.diff(memorised, prepend=0) * (floor + 0.1)
    train = unlearnt @ (signal + noise) + floor * (1 - memorised[-1]) + 1e-3
    values = floor + unlearnt @ signal + learnt**2 @ noise * random.uniform(0.2, 1)
    # By chance, a small validation set likes or dislikes each pattern, and each tree.
    values += learnt @ random.normal(0, 2 * np.sqrt((signal + noise) * (floor + 0.1) / rows))
    jitter = np.sqrt(np.abs(np.gradient(train) * values) * rate / rows) * log_uniform(random, 1, 6)
    values = np.abs(values + np.cumsum(jitter * random.standard_t(4, len(luck))))
    metric = random.random()
    if metric < 0.4:
        # The metric is a root of the squared error.
        scale = log_uniform(random, 0.01, 1000)
        return _boosting_run(np.sqrt(values) * scale, np.sqrt(train) * scale, cap, random)
    if metric < 0.65:
        # The metric is a log loss, which punishes overconfidence.
        gap = np.log(np.maximum(values / train, 1))
        values += log_uniform(random, 0.01, 0.4) * floor * gap**2
    scale = log_uniform(random, 0.2, 2.3) / values[0]
    return _boosting_run(values * scale, train * scale, cap, random)


def _boosting_run(losses: Floats, train_losses: Floats, cap: int, random: Generator) -> CorpusRun:
    """The run of these losses. One in five shows them as a score to maximise."""
    series = MetricSeries("loss", "min", losses)
    unlogged = np.full(len(losses), np.nan)
    if random.random() < 0.2:
        series = MetricSeries("score", "max", 1 - losses / losses.max() * random.uniform(0.05, 0.5))
    return CorpusRun("simulated", -1, (series,), cap, unlogged, train_losses, unlogged)


def network(random: Generator) -> CorpusRun:
    """A made-up run of a network, whose speed and noise both follow the learning rate."""
    cap = int(random.choice(NETWORK_CAPS))
    schedule = str(random.choice(SCHEDULES))
    plateau_factor = float(random.choice([0.1, 0.2, 0.5]))
    plateau_patience = int(random.choice([2, 3, 5, 10]))
    speed = log_uniform(random, 4, 150) / cap
    power = log_uniform(random, 0.4, 2)
    overfit = log_uniform(random, 0.003, 0.4)
    onset = log_uniform(random, 2, 40)
    heat = log_uniform(random, 0.004, 0.25)
    cooling = random.uniform(0, 0.9)
    floor = log_uniform(random, 0.05, 3)
    memory = random.uniform(0, 0.6)
    shocks = random.standard_t(5, cap)
    shocks += random.uniform(0, 0.4) * (shocks**2).clip(0, 12)  # a loss spikes upwards
    strides = random.normal(0, random.uniform(0, 0.25), cap)

    time = noise = walk = 0.0
    cut = 1.0
    best = math.inf
    wait = 0
    rows = []
    checks = np.column_stack([_rates(schedule, cap), shocks, strides]).tolist()
    for planned_rate, shock, stride in checks:
        rate = planned_rate * cut
        time += speed * rate**0.7
        bias = (1 + time) ** -power
        calm = heat * (1 + time) ** -cooling
        size = calm * rate**0.5
        noise = memory * noise + shock
        walk += size * stride
        trend = floor + bias + overfit * math.log1p((time / onset) ** 2) / 2
        loss = trend + size * (noise + 1.5) + calm * shock / 20 + walk
        unlearnt = floor * (1 + time / onset) ** -min(overfit * 8, 1.5)
        rows.append((abs(loss), rate, bias + unlearnt + size))
        if loss < best:
            best = loss
            wait = 0
        else:
            wait += 1
        if schedule == "plateau" and wait > plateau_patience:
            cut = max(cut * plateau_factor, 1e-3)
            wait = 0

    losses, lrs, train_losses = np.array(rows).T
    scale = log_uniform(random, 0.1, 2.5) / (floor + 1)
    series = MetricSeries("loss", "min", losses * scale)
    if random.random() < 0.4:
        series = _as_accuracy(losses, random)
    seconds = np.full(cap, np.nan)
    return CorpusRun("simulated", -1, (series,), cap, lrs, train_losses * scale, seconds)


def _as_accuracy(losses: Floats, random: Generator) -> MetricSeries:
    """An accuracy that follows the losses, in the whole steps that a validation set allows."""
    examples = log_uniform(random, 100, 20_000)
    right = np.rint((1 - losses / losses.max() * random.uniform(0.1, 0.95)) * examples)
    return MetricSeries("accuracy", "max", right / examples)


def _rates(schedule: str, cap: int) -> Floats:
    """The planned learning rate at each check, as a share of the first."""
    along = np.arange(cap) / cap
    plans = {
        "linear": 1 - 0.99 * along,
        "cosine": 0.505 + 0.495 * np.cos(np.pi * along),
        "step": np.select([along < 0.5, along < 0.75], [1, 0.1], 0.01),
    }
    return plans.get(schedule, np.ones(cap))
