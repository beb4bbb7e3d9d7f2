"""The stop forecaster of Q. Dong and G. Luo, "Progress Indication for Deep Learning Model
Training: A Feasibility Demonstration", IEEE Access 8 (2020).

It fits error = a * check^-b + c to the latest checks, adds normal noise to simulate futures, and
applies the stop rule to each. Where the paper is silent or narrower:

- A metric to maximise becomes an error as 1 - y, or 100 - y for percentages.
- Futures run under the run's own rule, of which the paper's is the "window" kind.
- The schedule comes from `lr_plan`, and is fixed without one.
- The least squares are found by a search over b, where the paper suggests truncated Newton.
- The range is that of the simulated stops; the paper gives the estimate alone.
"""

import copy
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from traineta.distribution import Distribution, Floats
from traineta.forecast.stopping.curve import Curve
from traineta.forecast.stopping.query import StopQuery

LARGEST_EXPONENT = 10


@dataclass(frozen=True)
class DongLuo:
    """The paper's forecaster of the stop. Its symbols stand beside the constants."""

    least_checks: int = 3  # tau_v: with fewer, the forecast is the cap
    window: int = 50  # w
    futures: int = 2000  # k
    bins: int = 200  # r
    mode_share: float = 0.04  # c_r
    settling_checks: int = 15  # t: how long an estimate outlives a drop in the learning rate
    most_drops: int = 8  # a plan with more is continuous decay
    horizon: int = 5000  # a future that outlasts this many checks is taken to reach the cap
    seed: int = 0

    def __call__(self, query: StopQuery) -> Distribution | None:
        if query.cap is None:
            return None
        rates = np.array(query.lr_plan or [1.0])
        stops = self._stops(query.curve, query.cap, rates)
        return query.answer(stops, self._estimate(stops, len(query.curve), query.cap))

    def _stops(self, curve: Curve, cap: int, rates: Floats) -> Floats:
        """Where the simulated futures stop."""
        checks = len(curve)
        begin, end = self._segment(rates, checks, cap)
        if begin:
            # Just after a drop in the learning rate, the estimate from before it still stands.
            before_drop = Curve(curve.rule, islice(curve.checks(), begin))
            earlier_estimate = self._estimate(self._stops(before_drop, cap, rates), begin, cap)
            settling = min(end - begin - 1, self.settling_checks, earlier_estimate - begin)
            if checks - begin <= settling:
                return np.array([earlier_estimate])
        fitted = np.arange(max(begin, checks - self.window), checks)
        fitted = fitted[np.isfinite(curve.losses[fitted])]
        if len(fitted) < self.least_checks:
            return np.array([checks if begin else cap], dtype=float)

        offset = _error_offset(curve, fitted)
        ahead = np.arange(checks, min(cap, checks + self.horizon))
        errors = curve.losses[fitted] + offset
        checks_at_rate = fitted + 1.0 - begin
        law = fit_power_law(checks_at_rate, errors)
        residuals = errors - law(checks_at_rate)
        noise = np.sqrt(np.mean((residuals / _rate_at(rates, fitted)) ** 2))
        trend = law(ahead + 1.0 - begin) - offset
        return self._simulate(curve, trend, noise * _rate_at(rates, ahead), cap)

    def _segment(self, rates: Floats, checks: int, cap: int) -> tuple[int, int]:
        """The checks before the current learning rate began, and those up to its last.

        Only step decay has segments. Under continuous decay the whole run is one.
        """
        drops = np.flatnonzero(np.diff(rates)) + 1
        if len(drops) > self.most_drops:
            return 0, cap
        begin = max(drops[drops < checks], default=0)
        end = min([cap, *drops[drops >= checks]])
        return int(begin), int(end)

    def _simulate(self, curve: Curve, trend: Floats, noise: Floats, cap: int) -> Floats:
        """The check at which the rule fires in each future, which is the trend plus noise."""
        random = np.random.default_rng([self.seed, len(curve)])
        counter = copy.copy(curve.counter)
        stops = np.full(self.futures, float(cap))
        for check, (mean, spread) in enumerate(zip(trend, noise, strict=True), len(curve) + 1):
            counter.see(mean + spread * random.standard_normal(self.futures))
            stops[(counter.wait >= curve.rule.patience) & (stops > check)] = check
            if stops.max() <= check:
                break
        return stops

    def _estimate(self, stops: Floats, checks: int, cap: int) -> float:
        """The mean of the stops that lie in well-filled bins, or of all if no bin is."""
        width = max(cap - checks - 1, 1) / self.bins
        bin_of = np.clip((stops - checks - 1) // width, 0, self.bins - 1).astype(int)
        in_mode = np.bincount(bin_of)[bin_of] > self.mode_share * len(stops)
        if in_mode.any():
            return float(np.mean(stops[in_mode]))
        return float(np.mean(stops))


@dataclass(frozen=True)
class PowerLaw:
    """The trend of the error: a * check^-b + c."""

    a: float
    b: float
    c: float

    def __call__(self, checks: Floats) -> Floats:
        return self.a * checks**-self.b + self.c


def fit_power_law(checks: Floats, errors: Floats) -> PowerLaw:
    """Least squares with a, b, c >= 0, by a search over b on ever finer grids."""
    # The errors are scaled to at most 1, so that no square overflows.
    unit = float(np.max(np.abs(errors))) or 1.0
    errors = errors / unit
    low = 1e-4
    high = LARGEST_EXPONENT
    for _ in range(3):
        exponents = np.geomspace(low, high, 40)
        decays = checks ** -exponents[:, None]
        a, c = _fit_lines(decays, errors)
        residuals = a[:, None] * decays + c[:, None] - errors
        best = int((residuals**2).sum(axis=1).argmin())
        low, high = exponents.take([best - 1, best + 1], mode="clip")
    return PowerLaw(a[best] * unit, exponents[best], c[best] * unit)


def _fit_lines(rows: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """For each row, the slope and intercept that best give `targets`, with neither below zero."""
    means = rows.mean(axis=1)
    centred = rows - means[:, None]
    slopes = np.maximum(centred @ targets / (centred**2).sum(axis=1), 0)
    intercepts = targets.mean() - slopes * means
    through_zero = np.maximum(rows @ targets / (rows**2).sum(axis=1), 0)
    return np.where(intercepts < 0, through_zero, slopes), np.maximum(intercepts, 0)


def _error_offset(curve: Curve, fitted: NDArray[np.intp]) -> float:
    """What to add to a loss to make it the paper's error, which falls toward zero."""
    if curve.rule.mode == "min":
        return 0.0
    is_percentage = -curve.losses[fitted].min() > 1
    return 100.0 if is_percentage else 1.0


def _rate_at(rates: Floats, indices: NDArray[np.intp]) -> Floats:
    """The planned learning rates, to which noise is proportional. A short plan keeps its last."""
    return np.maximum(rates[np.minimum(indices, len(rates) - 1)], 1e-12)
