"""A curve as the learned forecaster sees it: a fixed number of figures, free of the metric's scale.

Each window of the curve is read at a fixed number of checks, so the cost does not grow with it.
"""

import math

import numpy as np

from traineta.distribution import Floats
from traineta.stopping.curve import Curve

WINDOW_POINTS = 24  # at which each window is read
LATEST = 6  # values that are features one by one
LIMIT = 12.0  # on the size of any feature
FEATURES = 119

_POSITIONS = np.linspace(0.0, 1.0, WINDOW_POINTS)
_MEAN = np.full(
    WINDOW_POINTS, 1 / WINDOW_POINTS
)  # NumPy takes a third as long for a product as for a mean
_SIDE_WINDOWS = [2, 5]  # the windows over which the learning rate and the training loss are read


def curve_features(curve: Curve, cap: int | None) -> Floats:
    """The `FEATURES` inputs of the hazard's networks.

    What cannot be worked out, for want of checks or of finite values, is zero.
    """
    counts = _counts(curve, cap)
    with np.errstate(all="ignore"):
        shape = _shape(curve) if len(curve) > 1 else np.zeros(FEATURES - len(counts))
    figures = np.concatenate([counts, shape])
    figures[np.isnan(figures)] = 0.0
    return figures.clip(-LIMIT, LIMIT)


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


def _shape(curve: Curve) -> Floats:
    """The features of the values: level, slope, noise and gains over eight trailing windows."""
    checks, patience = len(curve), curve.rule.patience
    lengths = np.array(
        [4, 12, patience + 1, 3 * patience, checks / 8, checks / 3, checks * 0.7, checks]
    )
    lengths = lengths.clip(min(3, checks), checks)
    at = np.rint(checks - 1 - (lengths[:, None] - 1) * (1 - _POSITIONS)).astype(np.intp)
    centred = at - at.sum(axis=1, keepdims=True) / WINDOW_POINTS
    slope_weights = centred / (centred * centred).sum(axis=1, keepdims=True)

    best = curve.bests[-1]
    above = _finite(curve.losses[at] - best)
    recent = _finite(curve.losses[-WINDOW_POINTS:] - best)
    steps = recent[1:] - recent[:-1]
    drop = np.fmax.reduce(curve.bests[at[-1]]) - best
    least = 1e-9 * (abs(best) + drop) + 1e-300
    noise = np.abs(steps - steps.sum() / len(steps)).sum() / len(steps) + least
    step = np.abs(steps).sum() / len(steps) + least

    mean, slope = above @ _MEAN, (above * slope_weights).sum(axis=1)
    scatter = np.abs(above - mean[:, None] - slope[:, None] * centred) @ _MEAN + least
    gained, waits = curve.bests[at[:, 0]] - best, curve.waits[at]
    min_delta, bar = curve.rule.min_delta, float(curve.counter.bar) - best
    lrs = _or_nan(curve.lrs[at])
    unbounded = [
        slope * lengths / scatter,
        slope * patience / noise,
        slope * checks / (drop + least) * 30,
        (mean - bar) / noise,
        gained / noise,
        gained / lengths * patience / (min_delta + noise / 10),
        (recent[-1 - np.arange(LATEST) % len(recent)] - bar) / step,
        [
            min_delta / noise * 5,
            min_delta / (drop + least) * 300,
            slope[2] * patience / min_delta if min_delta else 0.0,
        ],
        [np.log(lrs[-1, -1] / np.fmax.reduce(lrs[-1])) * 2],
        _change(lrs[_SIDE_WINDOWS]) * 2,
        _change(_or_nan(curve.train_losses[at[_SIDE_WINDOWS]])) * 5,
    ]
    bounded = [
        np.log(scatter / noise + 0.01),
        (waits == 0) @ _MEAN,
        waits.max(axis=1) / patience,
        waits @ _MEAN / patience,
        [
            np.log(noise / step),
            np.log(noise / (drop + noise)) / 2,
            (steps < 0).sum() / len(steps),
            (steps == 0).sum() / len(steps),
            steps[1:] @ steps[:-1] / (steps @ steps),
            np.abs(steps).max() / step / len(steps),
            np.isfinite(curve.lrs[-1]),
        ],
    ]
    return np.concatenate([np.arcsinh(np.concatenate(unbounded)), *bounded])


def _change(windows: Floats) -> Floats:
    """The log ratio of each window's last quarter to its first."""
    quarter = WINDOW_POINTS // 4
    ratios: Floats = np.log(windows[:, -quarter:].sum(axis=1) / windows[:, :quarter].sum(axis=1))
    return ratios


def _or_nan(values: Floats) -> Floats:
    """The values, with NaN for an infinity, since an overflow says no more than that."""
    return np.where(np.isinf(values), np.nan, values)


def _finite(excess: Floats) -> Floats:
    """The values, with each one that is not finite taken for the worst that is."""
    finite = np.isfinite(excess)
    return excess if finite.all() else np.where(finite, excess, excess[finite].max(initial=0.0))
