"""A curve as the learned forecaster sees it: a fixed number of figures, free of the metric's scale.

Each window of the curve is read at a fixed number of checks, so the cost does not grow with it.
"""

import math
from dataclasses import replace

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.curve import Curve
from traineta.portable.patience import sign

WINDOW_POINTS = 24  # at which each window is read
LIMIT = 12.0  # on the size of any feature
FEATURES = 180

_AGES = 1 - np.linspace(0.0, 1.0, WINDOW_POINTS)
# NumPy takes a third as long for a product as for a sum or a mean.
_ONES, _MEAN = np.ones(WINDOW_POINTS), np.full(WINDOW_POINTS, 1 / WINDOW_POINTS)
_LATEST = -1 - np.arange(6)  # values that are features one by one
_SIDE_WINDOWS = slice(2, 6, 3)  # over which the learning rate and the training loss are compared
_TREND_WINDOWS = np.array([1, 4, 5, 6])
_NEARER, _FARTHER = np.array([[0, 1, 2, 4, 5, 6], [1, 5, 3, 5, 6, 7]])  # pairs of windows


def curve_features(curve: Curve, cap: int | None) -> Floats:
    """The `FEATURES` inputs of the hazard's networks.

    What cannot be worked out, for want of checks or of finite values, is zero. New features go
    last, so that an older model reads the first of them.
    """
    if 0 < len(curve) <= curve.rule.warmup:
        curve = _as_if_counted(curve)
    counts = _counts(curve, cap)
    if len(curve) < 2:
        return np.append(counts, np.zeros(FEATURES - len(counts))).clip(-LIMIT, LIMIT)
    with np.errstate(all="ignore"):
        it = _Windows(curve)
        parts = counts, _shape(it), _headroom(it), _bend(it), _single_steps(it)
    figures = np.concatenate(parts)
    figures[np.isnan(figures)] = 0.0
    return figures.clip(-LIMIT, LIMIT)


def _as_if_counted(curve: Curve) -> Curve:
    """The curve under a rule that counts but never fires. In a warmup all looks like a gain."""
    counted = Curve(replace(curve.rule, warmup=0, kind="anchor"))
    values = sign(curve.rule) * curve.losses
    counted.extend(values.tolist(), curve.lrs.tolist(), curve.train_losses.tolist())
    counted.waits[:] = counted.waits.clip(max=curve.rule.patience - 1)
    counted.recount(int(counted.waits[-1]))
    return counted


def _counts(curve: Curve, cap: int | None) -> list[float]:
    """The features of the rule, the cap and the counter, which need no values."""
    checks, wait, rule = len(curve), curve.wait, curve.rule
    patience, has_delta = rule.patience, rule.min_delta > 0
    span = checks + patience
    room = max(min(cap or math.inf, 300 * span) - checks, 1)
    return [
        math.log1p(checks),
        math.log(patience),
        1 / patience,
        checks / span,
        math.log((checks + 1) / patience),
        wait / patience,
        wait / (checks + 1),
        math.log1p(wait),
        math.log(max(patience - wait, 1)),
        wait == 0,
        checks == 0,
        checks == 1,
        1 / (checks + 1),
        checks / (checks + room),
        rule.mode == "max",
        has_delta,
        has_delta and rule.kind == "ratchet",
        has_delta and rule.kind == "window",
    ]


class _Windows:
    """Eight trailing windows of a curve, and the scales that its features are measured in."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        checks, patience = len(curve), curve.rule.patience
        wanted = 4, 12, patience + 1, 3 * patience, checks / 8, checks / 3, checks * 0.7, checks
        self.lengths = np.array([min(max(it, 3), checks) for it in wanted], dtype=float)
        self.at = np.rint(checks - 1 - (self.lengths[:, None] - 1) * _AGES).astype(np.intp)
        self.centred = self.at - (self.at @ _MEAN)[:, None]
        self.squares = self.centred * self.centred
        self._slope_weights = self.centred / (self.squares @ _ONES)[:, None]

        self.best = curve.bests[-1]
        self.above = _finite(curve.losses[self.at] - self.best)
        self.recent = _finite(curve.losses[-WINDOW_POINTS:] - self.best)
        self.steps = steps = self.recent[1:] - self.recent[:-1]
        self.drop = np.fmax.reduce(curve.bests[self.at[-1]]) - self.best
        self.least = 1e-9 * (abs(self.best) + self.drop) + 1e-300
        self.noise = np.abs(steps - steps.sum() / len(steps)).sum() / len(steps) + self.least
        self.slope = self.slope_of(self.above)
        self.train_losses = _or_nan(curve.train_losses[self.at])

    def slope_of(self, values: Floats) -> Floats:
        """The least-squares slope in each window, of values read at `at`."""
        slopes: Floats = (values * self._slope_weights) @ _ONES
        return slopes


def _shape(it: _Windows) -> Floats:
    """The features of the values: their level, slope, noise and gains in each window."""
    curve, lengths, at, slope, steps = it.curve, it.lengths, it.at, it.slope, it.steps
    checks, patience, min_delta = len(curve), curve.rule.patience, curve.rule.min_delta
    noise, drop, sizes = it.noise, it.drop + it.least, np.abs(steps)
    step = sizes.sum() / len(steps) + it.least
    mean = it.above @ _MEAN
    scatter = np.abs(it.above - mean[:, None] - slope[:, None] * it.centred) @ _MEAN + it.least
    gained, waits = curve.bests[at[:, 0]] - it.best, curve.waits[at]
    bar, lrs = float(curve.counter.bar) - it.best, _or_nan(curve.lrs[at])
    unbounded = [
        slope * lengths / scatter,
        slope * (patience / noise),
        slope * (checks / drop * 30),
        (mean - bar) / noise,
        gained / noise,
        gained / lengths * (patience / (min_delta + noise / 10)),
        (it.recent.take(_LATEST, mode="wrap") - bar) / step,
        [
            min_delta / noise * 5,
            min_delta / drop * 300,
            slope[2] * patience / min_delta if min_delta else 0.0,
            np.log(lrs[-1, -1] / np.fmax.reduce(lrs[-1])) * 2,
        ],
        _change(lrs) * 2,
        _change(it.train_losses) * 5,
    ]
    bounded = [
        np.log(scatter / noise + 0.01),
        (waits == 0) @ _MEAN,
        waits.max(axis=1) / patience,
        waits @ _MEAN / patience,
        [
            np.log(noise / step),
            np.log(noise / (it.drop + noise)) / 2,
            np.count_nonzero(steps < 0) / len(steps),
            np.count_nonzero(steps == 0) / len(steps),
            steps[1:] @ steps[:-1] / (steps @ steps),
            sizes.max() / step / len(steps),
            math.isfinite(curve.lrs[-1]),
        ],
    ]
    return np.concatenate([np.arcsinh(np.concatenate(unbounded)), *bounded])


def _headroom(it: _Windows) -> Floats:
    """How fast the metric and the training loss still fall, for their size and beside each other.

    A metric that gains little of what the training loss gains is about to overfit.
    """
    checks, train_losses = len(it.curve), it.train_losses
    size, train_size = abs(it.best) + it.drop / 100 + it.least, abs(train_losses[-1, -1]) + 1e-300
    train_drop = np.fmax.reduce(train_losses[-1]) - train_losses[-1, -1]
    slope, train_slope = it.slope[_TREND_WINDOWS], it.slope_of(train_losses)[_TREND_WINDOWS]
    train_speed = np.abs(train_slope)
    unbounded = [
        slope * (checks / size * 30),
        train_slope * (checks / train_size * 10),
        slope * (3 / size) / (train_speed / train_size + 1e-9),
        slope * (3 / (it.drop + it.least)) / (train_speed / train_drop + 1e-9),
        [train_slope[1] / train_speed[3] * 3],
    ]
    ratios = [it.noise / size + 1e-6, it.drop / size + 1e-3, train_drop / train_size + 1e-3]
    return np.concatenate(
        [np.arcsinh(np.concatenate(unbounded)), np.log(ratios), [math.isfinite(train_size)]]
    )


def _bend(it: _Windows) -> Floats:
    """How the slope is dying away, and how it will stand against the rule's least gain."""
    patience, min_delta = it.curve.rule.patience, it.curve.rule.min_delta
    parabola = it.squares - (it.squares @ _MEAN)[:, None]
    bend = (it.above * parabola) @ _ONES / ((parabola * parabola) @ _ONES)
    last_slope, speed = it.slope + 2 * bend * it.centred[:, -1], np.abs(it.slope) + it.least
    figures = [
        (2 * bend * it.lengths / (speed + it.noise / 3 / it.lengths))[1:-1],
        ((last_slope * patience + min_delta) / (it.noise * patience**0.5))[1:-1],
        it.slope[_NEARER] / speed[_FARTHER] * 3,
        it.slope[_TREND_WINDOWS] * (patience / min_delta if min_delta else 0.0),
    ]
    bent: Floats = np.arcsinh(np.concatenate(figures))
    return bent


def _single_steps(it: _Windows) -> Floats:
    """The steps from one check to the next, within each window."""
    at, rule = it.at[1:-1], it.curve.rule
    steps = it.above[1:-1] - _finite(it.curve.losses.take(at - 1, mode="clip") - it.best)
    noise = np.abs(steps - (steps @ _MEAN)[:, None]) @ _MEAN + it.least
    drift = (it.slope[1:-1] * rule.patience + rule.min_delta) / (noise * rule.patience**0.5)
    return np.concatenate([np.arcsinh(drift), np.log(noise / it.noise + 0.01), (steps < 0) @ _MEAN])


def _change(windows: Floats) -> Floats:
    """The log ratio of the last quarter to the first, in each of the `_SIDE_WINDOWS`."""
    quarters = windows[_SIDE_WINDOWS].reshape(2, 4, -1).sum(axis=2)
    ratios: Floats = np.log(quarters[:, -1] / quarters[:, 0])
    return ratios


def _or_nan(values: Floats) -> Floats:
    """The values, with NaN for an infinity, since an overflow says no more than that."""
    return np.where(np.isinf(values), np.nan, values)


def _finite(excess: Floats) -> Floats:
    """The values, with each one that is not finite taken for the worst that is."""
    finite = np.isfinite(excess)
    return excess if finite.all() else np.where(finite, excess, excess[finite].max(initial=0.0))
