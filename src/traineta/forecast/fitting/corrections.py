"""Fits the networks that correct the hazard by what earlier runs did."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from traineta.distribution import Floats
from traineta.forecast.fitting.cases import Case, Moment, draw_case, draw_moments, draw_runs
from traineta.forecast.fitting.corpus import CorpusRun
from traineta.forecast.fitting.descent import Hyperparameters, TrainingRows, fit_ensemble
from traineta.forecast.fitting.variations import reseeded
from traineta.forecast.stopping.features import curve_features
from traineta.forecast.stopping.network import Ensemble
from traineta.forecast.stopping.prior_runs import (
    MOST_PRIOR_RUNS,
    PriorRun,
    curve_distances,
    prior_run_features,
)

RESEEDED_SHARE = 0.25
UNRELATED_SHARE = 0.12  # of histories are of another workload, as when a script changes its task


@dataclass(frozen=True)
class Sample:
    """A moment of a case, with the runs that stand as its history."""

    case: Case
    moment: Moment
    features: Floats  # of the curve at that moment
    prior_runs: list[PriorRun]
    folds: frozenset[int]  # of the run and of its prior runs


def draw_samples(runs: Sequence[CorpusRun], cases: int, random: Generator) -> list[Sample]:
    """Samples whose history is the same run reseeded, its project's runs, or another project's."""
    by_project = defaultdict(list)
    for run in runs:
        by_project[run.project].append(run)
    repeated = [run for run in runs if len(by_project[run.project]) > 1]
    if not repeated:
        return []
    samples: list[Sample] = []
    for run in draw_runs(repeated, cases, random):
        case = draw_case(run, random)
        kind = random.random()
        count = random.integers(1, MOST_PRIOR_RUNS + 1)
        related = run
        if kind < RESEEDED_SHARE:
            again, *history = (reseeded(run, case.series, random) for _ in range(count + 1))
            case = replace(case, series=again.series[0])
        else:
            if kind > 1 - UNRELATED_SHARE:
                related = repeated[random.integers(len(repeated))]
            others = [other for other in by_project[related.project] if other is not run]
            history = [others[index] for index in random.permutation(len(others))[:count]]
        is_same_project = related.project == run.project
        prior_runs = list(_prior_runs(case, history, is_same_project))
        if prior_runs:
            folds = frozenset({run.fold, related.fold})
            samples += _samples_of(case, prior_runs, folds, random)
    return samples


def _samples_of(
    case: Case, prior_runs: list[PriorRun], folds: frozenset[int], random: Generator
) -> Iterator[Sample]:
    for moment in draw_moments(case, random):
        # The curve grows on with the next moment, so the sample keeps a copy.
        frozen = replace(moment, curve=copy.copy(moment.curve))
        features = curve_features(moment.curve, case.cap)
        yield Sample(case, frozen, features, prior_runs, folds)


def _prior_runs(case: Case, runs: list[CorpusRun], is_same_project: bool) -> Iterator[PriorRun]:
    """The runs, replayed under the case's rule. Those of another project give any one metric."""
    for run in runs:
        if is_same_project:
            chosen = [series for series in run.series if series.metric == case.series.metric]
        else:
            chosen = list(run.series[:1])
        for series in chosen:
            values = series.values[case.stride - 1 :: case.stride].tolist()
            yield PriorRun.replay(values, replace(case.rule, mode=series.mode))


def fit_correction(
    samples: Sequence[Sample],
    hazard_without: Callable[[int], Ensemble],
    settings: Hyperparameters,
    random: Generator,
) -> Ensemble:
    """Fits the networks that add to the hazard's logits.

    A hazard is overconfident on runs that it was fitted on, so each run gets one that was not.
    """
    rows = []
    outcomes = []
    offsets = []
    for sample in samples:
        curve = sample.moment.curve
        outcome = sample.moment.outcome
        hazard = hazard_without(sample.case.run.fold)
        logits = hazard(sample.features[None])[0]
        distances = curve_distances(curve, sample.prior_runs)
        features = prior_run_features(curve, sample.prior_runs, distances, logits)
        reached = outcome != 0
        rows.append(features[reached].astype(np.float32))
        outcomes.append(outcome[reached, None].astype(np.float32))
        offsets.append(logits[reached, None].astype(np.float32))
    table = TrainingRows(np.concatenate(rows), np.concatenate(outcomes), np.concatenate(offsets))
    return fit_ensemble(table, settings, random)
