"""A curve as the learned forecaster sees it: a fixed number of figures, free of the metric's scale.

Each window of the curve is read at a fixed number of checks, so the cost does not grow with it.

The settings of `ReduceLROnPlateau` are no features. On 368 runs under it, trees that corrected the
forecast had a log error of 0.338 without its factor, patience and next cut, and 0.336 with them.
Past cuts and planned learning rates did not help either.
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
_ONES = np.ones(WINDOW_POINTS)
_MEAN = np.full(WINDOW_POINTS, 1 / WINDOW_POINTS)
_LATEST = -1 - np.arange(6)  # values that are features one by one
_SIDE_WINDOWS = slice(2, 6, 3)  # over which the learning rate and the training loss are compared
_TREND_WINDOWS = np.array([1, 4, 5, 6])
# The slope in each of the nearer windows is compared with that in the farther one below it.
_NEARER = np.array([0, 1, 2, 4, 5, 6])
_FARTHER = np.array([1, 5, 3, 5, 6, 7])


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
        windows = _Windows(curve)
        parts = counts, _shape(windows), _headroom(windows), _bend(windows), _single_steps(windows)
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
    checks = len(curve)
    wait = curve.wait
    rule = curve.rule
    patience = rule.patience
    has_delta = rule.min_delta > 0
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
        checks = len(curve)
        patience = curve.rule.patience
        wanted = 4, 12, patience + 1, 3 * patience, checks / 8, checks / 3, checks * 0.7, checks
        self.lengths = np.array([min(max(length, 3), checks) for length in wanted], dtype=float)
        self.at = np.rint(checks - 1 - (self.lengths[:, None] - 1) * _AGES).astype(np.intp)
        self.centred = self.at - (self.at @ _MEAN)[:, None]
        self.squares = self.centred * self.centred
        self._slope_weights = self.centred / (self.squares @ _ONES)[:, None]

        self.best = curve.bests[-1]
        self.above = _finite(curve.losses[self.at] - self.best)
        self.recent = _finite(curve.losses[-WINDOW_POINTS:] - self.best)
        steps = self.recent[1:] - self.recent[:-1]
        self.steps = steps
        self.drop = np.fmax.reduce(curve.bests[self.at[-1]]) - self.best
        # This is added to each scale, so that none is zero.
        self.least = 1e-9 * (abs(self.best) + self.drop) + 1e-300
        self.noise = np.abs(steps - steps.sum() / len(steps)).sum() / len(steps) + self.least
        self.slope = self.slope_of(self.above)
        self.train_losses = _or_nan(curve.train_losses[self.at])

    def slope_of(self, values: Floats) -> Floats:
        """The least-squares slope in each window, of values read at `at`."""
        slopes: Floats = (values * self._slope_weights) @ _ONES
        return slopes


def _shape(windows: _Windows) -> Floats:
    """The features of the values: their level, slope, noise and gains in each window."""
    curve = windows.curve
    lengths = windows.lengths
    at = windows.at
    slope = windows.slope
    steps = windows.steps
    checks = len(curve)
    patience = curve.rule.patience
    min_delta = curve.rule.min_delta
    noise = windows.noise
    drop = windows.drop + windows.least
    sizes = np.abs(steps)
    step = sizes.sum() / len(steps) + windows.least
    mean = windows.above @ _MEAN
    residuals = windows.above - mean[:, None] - slope[:, None] * windows.centred
    scatter = np.abs(residuals) @ _MEAN + windows.least
    gained = curve.bests[at[:, 0]] - windows.best
    waits = curve.waits[at]
    bar = float(curve.counter.bar) - windows.best
    lrs = _or_nan(curve.lrs[at])
    unbounded = [
        slope * lengths / scatter,
        slope * (patience / noise),
        slope * (checks / drop * 30),
        (mean - bar) / noise,
        gained / noise,
        gained / lengths * (patience / (min_delta + noise / 10)),
        (windows.recent.take(_LATEST, mode="wrap") - bar) / step,
        [
            min_delta / noise * 5,
            min_delta / drop * 300,
            slope[2] * patience / min_delta if min_delta else 0.0,
            np.log(lrs[-1, -1] / np.fmax.reduce(lrs[-1])) * 2,
        ],
        _change(lrs) * 2,
        _change(windows.train_losses) * 5,
    ]
    bounded = [
        np.log(scatter / noise + 0.01),
        (waits == 0) @ _MEAN,
        waits.max(axis=1) / patience,
        waits @ _MEAN / patience,
        [
            np.log(noise / step),
            np.log(noise / (windows.drop + noise)) / 2,
            np.count_nonzero(steps < 0) / len(steps),
            np.count_nonzero(steps == 0) / len(steps),
            steps[1:] @ steps[:-1] / (steps @ steps),
            sizes.max() / step / len(steps),
            math.isfinite(curve.lrs[-1]),
        ],
    ]
    return np.concatenate([np.arcsinh(np.concatenate(unbounded)), *bounded])


def _headroom(windows: _Windows) -> Floats:
    """The features of how fast the metric and the training loss still fall.

    Each is measured for its size, and beside the other: a metric that gains little of what the
    training loss gains is about to overfit.
    """
    checks = len(windows.curve)
    train_losses = windows.train_losses
    size = abs(windows.best) + windows.drop / 100 + windows.least
    train_size = abs(train_losses[-1, -1]) + 1e-300
    train_drop = np.fmax.reduce(train_losses[-1]) - train_losses[-1, -1]
    slope = windows.slope[_TREND_WINDOWS]
    train_slope = windows.slope_of(train_losses)[_TREND_WINDOWS]
    train_speed = np.abs(train_slope)
    unbounded = [
        slope * (checks / size * 30),
        train_slope * (checks / train_size * 10),
        slope * (3 / size) / (train_speed / train_size + 1e-9),
        slope * (3 / (windows.drop + windows.least)) / (train_speed / train_drop + 1e-9),
        [train_slope[1] / train_speed[3] * 3],
    ]
    ratios = [
        windows.noise / size + 1e-6,
        windows.drop / size + 1e-3,
        train_drop / train_size + 1e-3,
    ]
    return np.concatenate(
        [np.arcsinh(np.concatenate(unbounded)), np.log(ratios), [math.isfinite(train_size)]]
    )


def _bend(windows: _Windows) -> Floats:
    """The features of how the slope dies away, and will stand against the rule's least gain."""
    patience = windows.curve.rule.patience
    min_delta = windows.curve.rule.min_delta
    parabola = windows.squares - (windows.squares @ _MEAN)[:, None]
    bend = (windows.above * parabola) @ _ONES / ((parabola * parabola) @ _ONES)
    last_slope = windows.slope + 2 * bend * windows.centred[:, -1]
    speed = np.abs(windows.slope) + windows.least
    checks_per_delta = patience / min_delta if min_delta else 0.0
    figures = [
        (2 * bend * windows.lengths / (speed + windows.noise / 3 / windows.lengths))[1:-1],
        ((last_slope * patience + min_delta) / (windows.noise * patience**0.5))[1:-1],
        windows.slope[_NEARER] / speed[_FARTHER] * 3,
        windows.slope[_TREND_WINDOWS] * checks_per_delta,
    ]
    bent: Floats = np.arcsinh(np.concatenate(figures))
    return bent


def _single_steps(windows: _Windows) -> Floats:
    """The features of the steps from one check to the next, within each window."""
    at = windows.at[1:-1]
    rule = windows.curve.rule
    previous = _finite(windows.curve.losses.take(at - 1, mode="clip") - windows.best)
    steps = windows.above[1:-1] - previous
    noise = np.abs(steps - (steps @ _MEAN)[:, None]) @ _MEAN + windows.least
    drift = (windows.slope[1:-1] * rule.patience + rule.min_delta) / (noise * rule.patience**0.5)
    return np.concatenate(
        [np.arcsinh(drift), np.log(noise / windows.noise + 0.01), (steps < 0) @ _MEAN]
    )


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
    if finite.all():
        return excess
    worst = excess[finite].max(initial=0.0)
    return np.where(finite, excess, worst)
