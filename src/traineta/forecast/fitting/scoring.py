"""Scores a forecaster of the stop on runs whose end is known."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import Distribution, Floats, certain
from traineta.forecast.fitting.cases import Case, draw_case
from traineta.forecast.fitting.corpus import CorpusRun
from traineta.forecast.stopping.censored import completed_run
from traineta.forecast.stopping.prior_runs import MOST_PRIOR_RUNS, PriorRun
from traineta.forecast.stopping.query import StopForecaster, StopQuery

FIGURES = ("error", "log_error", "below", "above", "range_loss")
LEAST_CASES = 300
MOMENTS_PER_CASE = 12

Scores = dict[str, float]


@dataclass(frozen=True)
class FinishedCase:
    """A case whose log reaches the stop or the cap, and the runs that stand as its history."""

    case: Case
    last: int
    earlier: Sequence[CorpusRun] = ()

    def queries(self, prior_runs: Sequence[PriorRun] = ()) -> Iterator[StopQuery]:
        """The question of its stop, at even moments up to its last check."""
        cap = self.case.cap
        stride = self.case.stride
        lr_plan = self.case.run.lr_plan[stride - 1 :: stride] or None
        for curve in self.case.curve_after(even_checks(0, self.last, MOMENTS_PER_CASE)):
            floor = min(curve.floor, cap) if cap else curve.floor
            yield StopQuery(curve, floor, cap, lr_plan, prior_runs)


def even_moments(first: float, last: float, count: int) -> Floats:
    """The middles of `count` equal stretches from `first` to `last`."""
    return first + (np.arange(count) + 0.5) / count * (last - first)


def even_checks(first: int, last: int, count: int) -> list[int]:
    """The numbers of checks that are done at those moments, each number once."""
    return sorted({int(moment) for moment in even_moments(first, last, count)})


def drawn_cases(runs: Sequence[CorpusRun]) -> list[FinishedCase]:
    """The runs under rules drawn at random, the same ones every time."""
    random = np.random.default_rng(1)
    repeats = LEAST_CASES // max(len(runs), 1) + 1
    return finished_cases([draw_case(run, random) for run in list(runs) * repeats])


def recorded_cases(runs: Sequence[CorpusRun]) -> list[FinishedCase]:
    """The runs that had a rule, each under its own."""
    return finished_cases(
        [
            Case(run, run.series[0], run.rule, run.cap)
            for run in runs
            # A check with no value used no patience, but would in a replay, where it is NaN.
            if run.rule and not np.isnan(run.series[0].values).any()
        ]
    )


def finished_cases(cases: Sequence[Case]) -> list[FinishedCase]:
    """The cases whose log reaches the stop or the cap."""
    finished = []
    for case in cases:
        last = min(filter(None, (case.stop(), case.cap)), default=None)
        if last and last <= len(case.run) // case.stride:
            finished.append(FinishedCase(case, last))
    return finished


def with_earlier_runs(
    cases: Sequence[FinishedCase], runs: Sequence[CorpusRun]
) -> list[FinishedCase]:
    """The cases, each with the latest runs of its project that come before its own in `runs`."""
    by_project: dict[str, list[CorpusRun]] = defaultdict(list)
    before = {}
    for run in runs:
        before[id(run)] = by_project[run.project][-MOST_PRIOR_RUNS:]
        by_project[run.project].append(run)
    return [replace(finished, earlier=before[id(finished.case.run)]) for finished in cases]


def at_cap(query: StopQuery) -> Distribution | None:
    """Forecasts the cap, as a progress bar does."""
    return None if query.cap is None else certain(query.cap)


def at_floor(query: StopQuery) -> Distribution:
    """Forecasts that no gain is to come, as counting down the patience does."""
    return certain(query.floor)


def score(
    cases: Sequence[FinishedCase], forecaster_for: Callable[[CorpusRun], StopForecaster]
) -> Scores:
    """The `FIGURES`, averaged over each case, then over each project, then over all."""
    return mean_by_project(
        (finished.case.run.project, _figures(finished, forecaster_for(finished.case.run)))
        for finished in cases
    )


def mean_by_project(cases: Iterable[tuple[str, Sequence[float]]]) -> Scores:
    """The mean of cases' `FIGURES`, each given with its project. Every project counts once."""
    by_project = defaultdict(list)
    for project, figures in cases:
        by_project[project].append(figures)
    means = np.mean([np.mean(rows, axis=0) for rows in by_project.values()], axis=0)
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
    """The `FIGURES` of a case's forecasts of what is left, in checks or in seconds."""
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
                rule = replace(case.rule, mode=series.mode)
                cap = run.cap // case.stride if run.cap else None
                yield completed_run(values, run.rule, rule, cap, forecaster)
