"""Scores a forecaster of the stop on runs whose end is known."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.fitting.cases import Case, draw_case
from traineta.fitting.corpus import Run
from traineta.stopping.query import StopForecaster, StopQuery

FIGURES = ("error", "log_error", "below", "above")
LEAST_CASES, MOMENTS_PER_CASE = 300, 12


def finished_cases(runs: Sequence[Run]) -> list[tuple[Case, int]]:
    """Cases whose log reaches the stop or the cap, each with its last check."""
    random, found = np.random.default_rng(1), []
    for run in list(runs) * (LEAST_CASES // len(runs) + 1):
        case = draw_case(run, random)
        last = case.stop() or case.cap
        if last and last <= len(run) // case.stride:
            found.append((case, last))
    return found


def score(
    cases: Sequence[tuple[Case, int]], forecaster_for: Callable[[Run], StopForecaster]
) -> dict[str, float]:
    """The `FIGURES`, averaged over each case, then over each source, then over all."""
    by_source = defaultdict(list)
    for case, last in cases:
        by_source[case.run.source].append(_figures(case, last, forecaster_for(case.run)))
    means = np.mean([np.mean(rows, axis=0) for rows in by_source.values()], axis=0)
    return dict(zip(FIGURES, means.tolist(), strict=True))


def _figures(case: Case, last: int, forecaster: StopForecaster) -> Floats:
    """The `FIGURES` of one case, from forecasts at even moments up to its last check."""
    moments = np.unique(((np.arange(MOMENTS_PER_CASE) + 0.5) / MOMENTS_PER_CASE * last).astype(int))
    rows = []
    for curve in case.curve_after(moments.tolist()):
        stop = forecaster(StopQuery(curve, min(curve.floor, case.cap or curve.floor), case.cap))
        assert stop
        rows.append([stop.quantile(0.1), stop.estimate, stop.quantile(0.9)])
    low, estimate, high = np.array(rows).T - moments
    truth = last - moments
    error = np.abs(estimate - truth).sum() / truth.sum()
    return np.array(
        [error, *np.mean([abs(np.log(estimate / truth)), truth < low, truth > high], 1)]
    )
