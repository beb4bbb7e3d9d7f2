"""Fits the range of the pace to real clocks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from traineta.distribution import Floats
from traineta.fitting.corpus import Run
from traineta.timing.durations import Durations
from traineta.timing.pace import PACE_FEATURES, RangeModel, estimate_pace

MOMENTS_PER_RUN = 24
LEAST_RUNS = 10


def fit_range_model(runs: Sequence[Run]) -> RangeModel | None:
    """By quantile regression of the log miss on the doubts. None with too few timed runs."""
    timed = [run for run in runs if (np.diff(run.seconds, prepend=0) > 0).all()]
    if len(timed) < LEAST_RUNS:
        return None
    sizes, rows = Counter(run.source for run in timed), []
    for run in timed:
        moments = list(_misses(run))
        rows += [
            [1 / sizes[run.source] / len(moments), miss, *pace_features]
            for miss, pace_features in moments
        ]
    table = np.array(rows)
    weights, misses, pace_features = table[:, 0] / len(sizes), table[:, 1], table[:, 2:]

    def ninetieth(misses: Floats) -> Floats:
        def loss(scales: Floats) -> float:
            beyond = misses - pace_features @ scales
            return float(weights @ np.maximum(0.9 * beyond, -0.1 * beyond))

        bounds = [(0, None)] * PACE_FEATURES
        return np.array(
            minimize(loss, np.full(PACE_FEATURES, 0.05), method="SLSQP", bounds=bounds).x
        )

    return RangeModel(ninetieth(-misses), ninetieth(misses))


def _misses(run: Run) -> Iterator[tuple[float, Floats]]:
    each, durations = np.diff(run.seconds, prepend=0), Durations()
    asked = set(np.linspace(1, len(run), MOMENTS_PER_RUN, endpoint=False).astype(int))
    for done, seconds in enumerate(each[:-1], start=1):
        durations = durations.plus(1, seconds)
        if done in asked and (pace := estimate_pace(durations, len(run) - done)):
            yield np.log(each[done:].mean() / pace.seconds), pace.pace_features
