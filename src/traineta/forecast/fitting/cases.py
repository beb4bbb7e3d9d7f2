"""Training examples: logged curves under stop rules drawn at random, and moments within them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from traineta.distribution import Floats
from traineta.forecast.fitting.corpus import SHORTEST_CURVE, CorpusRun, MetricSeries
from traineta.forecast.fitting.simulated import log_uniform
from traineta.forecast.stopping.curve import Curve
from traineta.forecast.stopping.hazard import BINS, HazardBins
from traineta.forecast.stopping.rules import Stopper
from traineta.portable.patience import Patience

MOMENTS_PER_CASE = 6


@dataclass(frozen=True)
class Case:
    """One series of a logged run, under a stop rule and a cap."""

    run: CorpusRun
    series: MetricSeries
    rule: Patience
    cap: int | None
    stride: int = 1  # 2 takes every second check, as if validation were half as frequent
    hides_lr: bool = False
    hides_train_loss: bool = False

    def columns(self) -> tuple[list[float], list[float], list[float]]:
        """The values, learning rates and training losses that a forecaster would be shown."""
        kept = slice(self.stride - 1, None, self.stride)
        return (
            self.series.values[kept].tolist(),
            [] if self.hides_lr else self.run.lrs[kept].tolist(),
            [] if self.hides_train_loss else self.run.train_losses[kept].tolist(),
        )

    def stop(self) -> int | None:
        """The check at which the rule fires, or None if the log ends first.

        Such a case is kept as censored, or short runs would be favoured.
        """
        stopper = Stopper(self.rule)
        for check, value in enumerate(self.columns()[0], start=1):
            stopper.see(value)
            if stopper.has_fired:
                return check
        return None

    def curve_after(self, moments: Sequence[int]) -> Iterator[Curve]:
        """The one curve, as it stands after each of these rising numbers of checks."""
        curve = Curve(self.rule)
        columns = self.columns()
        for moment in moments:
            curve.extend(*(column[len(curve) : moment] for column in columns))
            yield curve


def draw_runs(runs: Sequence[CorpusRun], count: int, random: Generator) -> list[CorpusRun]:
    """Draws runs at random. A project's runs are alike, so a large one gets little more weight."""
    sizes = Counter(run.project for run in runs)
    weights = np.array([sizes[run.project] ** -0.7 for run in runs])
    return [runs[index] for index in random.choice(len(runs), count, p=weights / weights.sum())]


def draw_case(run: CorpusRun, random: Generator) -> Case:
    """One of the run's series, under a random rule, cap and frequency of checks."""
    series = run.series[random.integers(len(run.series))]
    most_stride = min(max(len(run) // (2 * SHORTEST_CURVE), 1), 6)
    stride = 1
    if random.random() >= 0.65:
        stride = int(random.integers(1, most_stride + 1))
    checks = len(run) // stride
    cap = _draw_cap(run, stride, random)
    loose_cap = None
    if random.random() < 0.7:
        loose_cap = cap * round(log_uniform(random, 3, 1000))
    rule = _draw_rule(series, checks, random)
    has_loose_cap = random.random() < 0.1
    return Case(
        run,
        series,
        rule,
        loose_cap if has_loose_cap else cap,
        stride,
        hides_lr=random.random() < 0.25,
        hides_train_loss=random.random() < 0.25,
    )


def _draw_cap(run: CorpusRun, stride: int, random: Generator) -> int:
    """The run's own cap, or else one somewhat beyond the end of its log."""
    if run.cap:
        return run.cap // stride
    return math.ceil(len(run) // stride * log_uniform(random, 1.1, 4))


def _draw_rule(series: MetricSeries, checks: int, random: Generator) -> Patience:
    """A rule such as people use, with a patience that the log is long enough to test."""
    most = max(checks / 2.5, 4)
    if random.random() < 0.85:
        patience = round(log_uniform(random, 2.5, min(most, 55)))
    else:
        patience = round(log_uniform(random, 0.6, most))
    min_delta = _draw_min_delta(series, random)
    kind = random.choice(["anchor", "ratchet", "window"], p=[0.7, 0.15, 0.15])
    return Patience(patience, min_delta, series.mode, kind.item())


def _draw_min_delta(series: MetricSeries, random: Generator) -> float:
    """A `min_delta` that is zero, a plain small number, or a small share of the metric's size."""
    finite = series.values[np.isfinite(series.values)]
    if random.random() >= 0.55 or not len(finite):
        return 0.0
    size = 1.0
    if random.random() < 0.4:
        size = float(np.median(np.abs(finite)))
    is_percentage = series.mode == "max" and size == 1 and finite.max() > 1
    unit = 100 if is_percentage else 1
    return log_uniform(random, 5e-5, 8e-3) * size * unit


@dataclass(frozen=True)
class Moment:
    """A curve part of the way through a case, and where its stop then fell in the hazard's bins."""

    curve: Curve  # grows on once the next moment is asked for
    outcome: Floats  # per bin: the share outlasted; for the stop's bin, minus the share observed


def draw_moments(case: Case, random: Generator) -> Iterator[Moment]:
    """Moments that are spread evenly from a case's start to its stop, or to its log's end."""
    stop = case.stop()
    logged = len(case.run) // case.stride
    spread = (np.arange(MOMENTS_PER_CASE) + random.random(MOMENTS_PER_CASE)) / MOMENTS_PER_CASE
    for curve in case.curve_after((spread * (stop or logged)).astype(int).tolist()):
        bins = HazardBins.for_curve(curve)
        outcome = bins.passed(logged)
        if stop is not None:
            stop_bin = _draw_stop_bin(bins, stop, random)
            outcome[stop_bin] *= -1
            outcome[stop_bin + 1 :] = 0
        if outcome.any():
            yield Moment(curve, outcome)


def _draw_stop_bin(bins: HazardBins, stop: int, random: Generator) -> int:
    """The stop's bin. Early on a bin is narrower than a check, so it is drawn within its check."""
    moment: float = stop
    if stop > bins.floor:
        moment = max(stop - random.random(), bins.origin + 1e-6)
    return min(int(np.searchsorted(bins.bin_ends(), moment)), BINS - 1)
