"""Fits the range of the pace to real clocks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.fitting.corpus import CorpusRun
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.pace import RangeModel, estimate_pace

MOMENTS_PER_RUN = 24
LEAST_RUNS = 10
ROUNDS = 3000


def fit_range_model(runs: Sequence[CorpusRun]) -> RangeModel | None:
    """The quantile regression of the pace's log error on its features. None with few timed runs."""
    timed = [run for run in runs if run.is_timed]
    if len(timed) < LEAST_RUNS:
        return None
    sizes = Counter(run.project for run in timed)
    rows = []
    for run in timed:
        moments = list(_misses(run))
        weight = 1 / sizes[run.project] / len(moments)
        rows += [[weight, miss, *pace_features] for miss, pace_features in moments]
    table = np.array(rows)
    weights = table[:, 0] / len(sizes)
    misses = table[:, 1]
    pace_features = table[:, 2:]
    below = fit_quantile(pace_features, -misses, weights, 0.9)
    above = fit_quantile(pace_features, misses, weights, 0.9)
    return RangeModel(below, above)


def fit_quantile(
    features: Floats, targets: Floats, weights: Floats, level: float, rounds: int = ROUNDS
) -> Floats:
    """Weighted quantile regression with no coefficient below zero.

    Each round takes one step of coordinate descent on a parabola that lies above the loss and
    touches it at the current fit (the MM method of Hunter and Lange), so the loss never rises.
    """
    scales = np.full(features.shape[1], 0.05)
    for _ in range(rounds):
        curvature = weights / (np.abs(targets - features @ scales) + 1e-4)
        gram = features.T @ (features * curvature[:, None])
        pull = features.T @ (curvature * targets + (2 * level - 1) * weights)
        for index in np.flatnonzero(gram.diagonal()):
            step = (pull[index] - gram[index] @ scales) / gram[index, index]
            scales[index] = max(scales[index] + step, 0)
    return scales


def _misses(run: CorpusRun) -> Iterator[tuple[float, Floats]]:
    """At moments through a run, the log error of the estimated pace, and that pace's features."""
    each = np.diff(run.seconds, prepend=0)
    durations = Durations()
    moments = set(np.linspace(1, len(run), MOMENTS_PER_RUN, endpoint=False).astype(int))
    for done, seconds in enumerate(each[:-1], start=1):
        durations = durations.plus(1, seconds)
        if done not in moments:
            continue
        pace = estimate_pace(durations, len(run) - done)
        if pace:
            yield np.log(each[done:].mean() / pace.seconds), pace.pace_features
