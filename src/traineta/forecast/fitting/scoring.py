"""Scores a forecaster of the stop on runs whose end is known."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import Distribution, Floats, certain
from traineta.forecast.fitting.cases import Case, draw_case
from traineta.forecast.fitting.corpus import CorpusRun
from traineta.forecast.stopping.censored import completed_run
from traineta.forecast.stopping.prior_runs import MOST_PRIOR_RUNS, PriorRun
from traineta.forecast.stopping.query import StopForecaster, StopQuery

FIGURES = ("error", "log_error", "below", "above", "range_loss")
LEAST_CASES, MOMENTS_PER_CASE = 300, 12

Scores = dict[str, float]


@dataclass(frozen=True)
class FinishedCase:
    """A case whose log reaches the stop or the cap, and the runs that stand as its history."""

    case: Case
    last: int
    earlier: Sequence[CorpusRun] = ()

    def queries(self, prior_runs: Sequence[PriorRun] = ()) -> Iterator[StopQuery]:
        """The question of its stop, at even moments up to its last check."""
        spread = (np.arange(MOMENTS_PER_CASE) + 0.5) / MOMENTS_PER_CASE
        cap = self.case.cap
        for curve in self.case.curve_after(np.unique((spread * self.last).astype(int)).tolist()):
            yield StopQuery(curve, min(curve.floor, cap or curve.floor), cap, None, prior_runs)


def drawn_cases(runs: Sequence[CorpusRun]) -> list[FinishedCase]:
    """The runs under rules drawn at random, the same ones every time."""
    random, repeats = np.random.default_rng(1), LEAST_CASES // max(len(runs), 1) + 1
    return _finished([draw_case(run, random) for run in list(runs) * repeats])


def recorded_cases(runs: Sequence[CorpusRun]) -> list[FinishedCase]:
    """The runs that had a rule, each under its own."""
    return _finished(
        [
            Case(run, run.series[0], run.rule, run.cap)
            for run in runs
            # A check with no value used no patience, but would in a replay, where it is NaN.
            if run.rule and not np.isnan(run.series[0].values).any()
        ]
    )


def _finished(cases: Sequence[Case]) -> list[FinishedCase]:
    ends = ((case, case.stop() or case.cap) for case in cases)
    return [
        FinishedCase(it, last) for it, last in ends if last and last <= len(it.run) // it.stride
    ]


def with_earlier_runs(
    cases: Sequence[FinishedCase], runs: Sequence[CorpusRun]
) -> list[FinishedCase]:
    """The cases, each with the latest runs of its source that come before its own in `runs`."""
    by_source: dict[str, list[CorpusRun]] = defaultdict(list)
    before = {}
    for run in runs:
        before[id(run)] = by_source[run.source][-MOST_PRIOR_RUNS:]
        by_source[run.source].append(run)
    return [replace(it, earlier=before[id(it.case.run)]) for it in cases]


def at_cap(query: StopQuery) -> Distribution | None:
    """What a progress bar assumes."""
    return None if query.cap is None else certain(query.cap)


def at_floor(query: StopQuery) -> Distribution:
    """What counting down the patience assumes: that no gain is to come."""
    return certain(query.floor)


def score(
    cases: Sequence[FinishedCase], forecaster_for: Callable[[CorpusRun], StopForecaster]
) -> Scores:
    """The `FIGURES`, averaged over each case, then over each source, then over all."""
    by_source = defaultdict(list)
    for it in cases:
        by_source[it.case.run.source].append(_figures(it, forecaster_for(it.case.run)))
    means = np.mean([np.mean(rows, axis=0) for rows in by_source.values()], axis=0)
    return dict(zip(FIGURES, means.tolist(), strict=True))


def _figures(finished: FinishedCase, forecaster: StopForecaster) -> list[float]:
    """The `FIGURES` of one case. Where there is no forecast, the floor stands in."""
    rows = []
    for query in finished.queries(list(_prior_runs(finished, forecaster))):
        stop = forecaster(query) or at_floor(query)
        checks = stop.quantile(0.1), stop.estimate, stop.quantile(0.9), finished.last
        rows.append(np.array(checks) - len(query.curve))
    return figures_of(*np.array(rows).T)


def figures_of(low: Floats, estimate: Floats, high: Floats, truth: Floats) -> list[float]:
    """The `FIGURES` of a case's forecasts of the checks left."""
    miss = np.maximum(np.maximum(low - truth, truth - high), 0)
    return [
        np.abs(estimate - truth).sum() / truth.sum(),
        np.abs(np.log(estimate / truth)).mean(),
        (truth < low).mean(),
        (truth > high).mean(),
        (high - low + 10 * miss).sum() / truth.sum(),
    ]


def _prior_runs(finished: FinishedCase, forecaster: StopForecaster) -> Iterator[PriorRun]:
    """The earlier runs that logged the case's metric, under the case's rule."""
    case = finished.case
    for run in finished.earlier:
        for series in run.series:
            if series.metric == case.series.metric:
                values = series.values[case.stride - 1 :: case.stride].tolist()
                rule, cap = replace(case.rule, mode=series.mode), run.cap and run.cap // case.stride
                yield completed_run(values, run.rule, rule, cap, forecaster)
