"""Variations on the curves that a corpus has."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from traineta.distribution import Floats
from traineta.forecast.fitting.corpus import CorpusRun, MetricSeries
from traineta.forecast.fitting.simulated import log_uniform


def varied(run: CorpusRun, random: Generator) -> CorpusRun:
    """The run's trend, stretched and bent, under its own noise shuffled and rescaled."""
    series = run.series[random.integers(len(run.series))]
    if not np.isfinite(series.values).all():
        return run
    old_length = len(run)
    new_length = int(np.clip(len(run) * log_uniform(random, 0.4, 2.5), 10, 1500))
    along = np.linspace(0, 1, new_length)
    at = along ** log_uniform(random, 0.75, 1.33) * (old_length - 1)
    trend = _trend(series.values, random.uniform(1, 3))
    noise = series.values - trend
    new_noise = _near(noise, at, random) * log_uniform(random, 0.4, 2)
    values = np.interp(at, np.arange(old_length), trend) + new_noise
    bend = random.normal(0, 0.3) * (abs(trend[old_length // 4] - trend[-1]) + noise.std())
    values += bend * along**2
    train_losses = np.abs(np.interp(at, np.arange(old_length), run.train_losses))
    cap = None
    if run.cap:
        cap = max(new_length, round(run.cap * new_length / old_length))
    return replace(
        run,
        series=(replace(series, values=values * log_uniform(random, 0.4, 1.5)),),
        cap=cap,
        lrs=run.lrs[np.rint(at).astype(int)],
        train_losses=train_losses ** log_uniform(random, 0.5, 2),
        seconds=np.full(new_length, np.nan),
    )


def reseeded(run: CorpusRun, series: MetricSeries, random: Generator) -> CorpusRun:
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
