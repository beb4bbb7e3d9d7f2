"""Made-up curves: shapes of which a corpus has few, and variations on those that it has."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from traineta.distribution import Floats
from traineta.fitting.corpus import Run, Series


def log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def boosted(random: Generator) -> Run:
    """A made-up run of gradient boosting.

    Each tree adds a shrinking gain, some overfitting, and noise that stays in the model.
    """
    cap = int(random.choice([100, 200, 300, 500, 1000, 1000, 1000, 2000, 5000]))
    rounds = np.arange(1.0, min(cap, 2000) + 1)
    time = rounds / log_uniform(random, 3, 120)
    slow = log_uniform(random, 0.01, 0.7) * (1 + time) ** -log_uniform(random, 0.3, 1.5)
    bias = np.exp(-time) + slow
    overfit = log_uniform(random, 1e-4, 0.1) * np.log1p(time / 3) ** random.uniform(1, 2)
    trend = bias + overfit
    jitter = log_uniform(random, 0.001, 0.15) * time[0] * (1 + time) ** -random.uniform(0.2, 1)
    walk = np.cumsum(jitter * random.standard_t(4, len(rounds)))
    floor, scale = log_uniform(random, 0.05, 4), log_uniform(random, 0.05, 3)
    values = (floor + trend + walk) * scale / (floor + 1)
    train = (floor * (1 + time) ** -log_uniform(random, 0.02, 0.6) + bias) * scale / (floor + 1)
    nothing = np.full(len(rounds), np.nan)
    series = Series("loss", "min", values)
    if random.random() < 0.2:
        series = Series("score", "max", 1 - values / values.max() * random.uniform(0.05, 0.5))
    return Run("simulated", -1, (series,), cap, nothing, train, nothing)


def varied(run: Run, random: Generator) -> Run:
    """The run's trend, stretched and bent, under its own noise shuffled and rescaled."""
    series = run.series[random.integers(len(run.series))]
    if not np.isfinite(series.values).all():
        return run
    old, new = len(run), int(np.clip(len(run) * log_uniform(random, 0.4, 2.5), 10, 1500))
    along = np.linspace(0, 1, new)
    at = along ** log_uniform(random, 0.75, 1.33) * (old - 1)
    trend = _trend(series.values, random.uniform(1, 3))
    noise = series.values - trend
    new_noise = _near(noise, at, random) * log_uniform(random, 0.4, 2)
    values = np.interp(at, np.arange(old), trend) + new_noise
    values += random.normal(0, 0.3) * (abs(trend[old // 4] - trend[-1]) + noise.std()) * along**2
    train_losses = np.abs(np.interp(at, np.arange(old), run.train_losses))
    return replace(
        run,
        series=(replace(series, values=values * log_uniform(random, 0.4, 1.5)),),
        cap=run.cap and max(new, round(run.cap * new / old)),
        lrs=run.lrs[np.rint(at).astype(int)],
        train_losses=train_losses ** log_uniform(random, 0.5, 2),
        seconds=np.full(new, np.nan),
    )


def reseeded(run: Run, series: Series, random: Generator) -> Run:
    """The same training with another seed, of which a corpus has few: the noise is shuffled."""
    trend = _trend(series.values, 2)
    values = trend + _near(series.values - trend, np.arange(len(run), dtype=float), random)
    return replace(run, series=(replace(series, values=values),))


def _near(noise: Floats, at: Floats, random: Generator) -> Floats:
    """The noise at a random check close to each of `at`, since its size changes along a run."""
    nearby = np.rint(at + random.normal(0, 1 + at / 12)).clip(0, len(noise) - 1)
    drawn: Floats = noise[nearby.astype(int)]
    return drawn


def _trend(values: Floats, width: float) -> Floats:
    """The values without their noise. Smoothing sets in gradually, to spare the steep start."""
    despiked = np.median([values, [values[0], *values[:-1]], [*values[1:], values[-1]]], axis=0)
    smoothness = np.minimum(np.arange(len(values)) / (3 * width + 1), 1)
    trend: Floats = despiked + smoothness * (_blurred(despiked, width) - despiked)
    return trend


def _blurred(values: Floats, width: float) -> Floats:
    """The values smoothed by a Gaussian of standard deviation `width`, with the ends mirrored."""
    reach = int(4 * width + 0.5)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
    return np.convolve(np.pad(values, reach, "symmetric"), kernel / kernel.sum(), "valid")
