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
        curve, columns = Curve(self.rule), self.columns()
        for moment in moments:
            curve.extend(*(column[len(curve) : moment] for column in columns))
            yield curve


def draw_runs(runs: Sequence[CorpusRun], count: int, random: Generator) -> list[CorpusRun]:
    """Runs at random. A source's runs are alike, so a large source gets little more weight."""
    sizes = Counter(run.source for run in runs)
    weights = np.array([sizes[run.source] ** -0.7 for run in runs])
    return [runs[index] for index in random.choice(len(runs), count, p=weights / weights.sum())]


def draw_case(run: CorpusRun, random: Generator) -> Case:
    """One of the run's series, under a random rule, cap and frequency of checks."""
    series = run.series[random.integers(len(run.series))]
    most_stride = min(max(len(run) // (2 * SHORTEST_CURVE), 1), 6)
    stride = 1 if random.random() < 0.65 else int(random.integers(1, most_stride + 1))
    checks = len(run) // stride
    cap = run.cap // stride if run.cap else math.ceil(checks * log_uniform(random, 1.1, 4))
    loose_cap = cap * round(log_uniform(random, 3, 1000)) if random.random() < 0.7 else None
    return Case(
        run,
        series,
        _draw_rule(series, checks, random),
        loose_cap if random.random() < 0.1 else cap,
        stride,
        hides_lr=random.random() < 0.25,
        hides_train_loss=random.random() < 0.25,
    )


def _draw_rule(series: MetricSeries, checks: int, random: Generator) -> Patience:
    """A rule such as people use, with a patience that the log is long enough to test."""
    most = max(checks / 2.5, 4)
    low, high = (2.5, min(most, 55)) if random.random() < 0.85 else (0.6, most)
    patience, min_delta = round(log_uniform(random, low, high)), 0.0
    finite = series.values[np.isfinite(series.values)]
    if random.random() < 0.55 and len(finite):
        size = float(np.median(np.abs(finite))) if random.random() < 0.4 else 1.0
        percent = 100 if series.mode == "max" and size == 1 and finite.max() > 1 else 1
        min_delta = log_uniform(random, 5e-5, 8e-3) * size * percent
    kind = random.choice(["anchor", "ratchet", "window"], p=[0.7, 0.15, 0.15])
    return Patience(patience, min_delta, series.mode, kind.item())


@dataclass(frozen=True)
class Moment:
    """A curve part of the way through a case, and where its stop then fell in the hazard's bins."""

    curve: Curve  # grows on once the next moment is asked for
    outcome: Floats  # per bin: the share outlasted; for the stop's bin, minus the share observed


def draw_moments(case: Case, random: Generator) -> Iterator[Moment]:
    """Moments that are spread evenly from a case's start to its stop, or to its log's end."""
    stop, logged = case.stop(), len(case.run) // case.stride
    spread = (np.arange(MOMENTS_PER_CASE) + random.random(MOMENTS_PER_CASE)) / MOMENTS_PER_CASE
    for curve in case.curve_after((spread * (stop or logged)).astype(int).tolist()):
        bins = HazardBins.for_curve(curve)
        outcome = bins.passed(logged)
        if stop is not None:
            # Early on a bin is narrower than a check, so the stop is spread over its check.
            within = max(stop - random.random(), bins.origin + 1e-6) if stop > bins.floor else stop
            stop_bin = min(int(np.searchsorted(bins.bin_ends(), within)), BINS - 1)
            outcome[stop_bin] *= -1
            outcome[stop_bin + 1 :] = 0
        if outcome.any():
            yield Moment(curve, outcome)
