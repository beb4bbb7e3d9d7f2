"""A curve as the learned forecaster sees it: a fixed number of figures, free of the metric's scale.

Each window of the curve is read at a fixed number of checks, so the cost does not grow with it.
"""

import math

import numpy as np

from traineta.distribution import Floats
from traineta.stopping.curve import Curve

READINGS = 24
LATEST = 6
LIMIT = 12.0

_ALONG = np.linspace(0.0, 1.0, READINGS)


def features_of(curve: Curve, cap: int | None) -> Floats:
    """What cannot be worked out, for want of checks or of finite values, is zero."""
    with np.errstate(all="ignore"):
        shape = _shape(curve) if len(curve) > 1 else np.zeros(_SHAPE_SIZE)
    figures = np.concatenate([_counts(curve, cap), shape])
    figures[np.isnan(figures)] = 0.0
    return figures.clip(-LIMIT, LIMIT)


def _counts(curve: Curve, cap: int | None) -> list[float]:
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
        math.log(room / span),
        checks / (checks + room),
        patience / (checks + room),
        rule.mode == "max",
        has_delta,
        has_delta and rule.kind == "ratchet",
        has_delta and rule.kind == "window",
    ]


def _shape(curve: Curve) -> Floats:
    checks, patience = len(curve), curve.rule.patience
    lengths = np.array([4, 12, patience + 1, 3 * patience, checks / 8, checks / 3, checks * 0.7, checks])
    lengths = lengths.clip(min(3, checks), checks)
    at = np.rint(checks - 1 - (lengths[:, None] - 1) * (1 - _ALONG)).astype(np.intp)
    centred = at - at.mean(axis=1, keepdims=True)
    slope_weights = centred / (centred * centred).sum(axis=1, keepdims=True)

    best = curve.bests[-1]
    above = _finite(curve.losses[at] - best)
    recent = _finite(curve.losses[-READINGS:] - best)
    steps = recent[1:] - recent[:-1]
    first = curve.bests[at[-1]]
    drop = float(np.fmax.reduce(first)) - best
    least = 1e-9 * (abs(best) + drop) + 1e-300
    noise = float(np.abs(steps - steps.sum() / len(steps)).sum() / len(steps)) + least
    step = float(np.abs(steps).sum() / len(steps)) + least

    mean = above.mean(axis=1)
    slope = (above * slope_weights).sum(axis=1)
    residuals = above - mean[:, None] - slope[:, None] * centred
    scatter = np.abs(residuals).mean(axis=1) + least
    bend = (residuals * centred * centred).mean(axis=1) / (lengths * lengths) * 12
    gained = curve.bests[at[:, 0]] - best
    waits = curve.waits[at]
    needed = curve.rule.min_delta + least
    bar = float(curve.counter.bar) - best
    latest = recent[-LATEST:][::-1] if checks >= LATEST else np.resize(recent[::-1], LATEST)

    train = curve.train_losses[at]
    train_slope = (train * slope_weights).sum(axis=1)
    train_scatter = np.abs(train - train.mean(axis=1)[:, None] - train_slope[:, None] * centred)
    rates = curve.lrs[at]
    top_rate = np.fmax.reduce(rates[-1])
    squashed = [
        slope * lengths / scatter,
        slope * patience / noise,
        slope * checks / (drop + least) * 30,
        bend / scatter * 3,
        (mean - bar) / noise,
        gained / noise,
        gained / lengths * patience / (needed + noise * 0.1),
        (latest - bar) / step,
        train_slope * checks / np.abs(train[0, -1]) * 5,
        train_slope[1::2] * lengths[1::2] / (train_scatter[1::2].mean(axis=1) + 1e-300),
        np.log(rates[:, -1] / rates[:, 0]) * 5,
        [
            curve.rule.min_delta / noise * 5,
            curve.rule.min_delta / (drop + least) * 300,
            slope[2] * patience / needed * (curve.rule.min_delta > 0),
            np.log(rates[0, -1] / top_rate) * 2,
            np.log(abs(train[0, -1] / train[-1, 0])) * 2,
        ],
    ]
    plain = [
        np.log(scatter / noise + 0.01),
        (waits == 0).mean(axis=1),
        waits.max(axis=1) / patience,
        waits.mean(axis=1) / patience,
        [
            math.log(noise / step),
            np.log(noise / (drop + noise)) / 2,
            np.log(noise / (abs(best) + noise)) / 2,
            drop / (drop + abs(best) + least),
            (steps < 0).sum() / len(steps),
            (steps == 0).sum() / len(steps),
            steps[1:] @ steps[:-1] / (steps @ steps),
            np.abs(steps).max() / step / len(steps),
            np.isfinite(train[0, -1]),
            np.isfinite(top_rate),
        ],
    ]
    return np.concatenate([np.arcsinh(np.concatenate(squashed)), *plain])


def _finite(excess: Floats) -> Floats:
    """A value that is not finite is taken for as bad as the worst that is."""
    finite = np.isfinite(excess)
    return excess if finite.all() else np.where(finite, excess, excess[finite].max(initial=0.0))


_SHAPE_SIZE = 129
