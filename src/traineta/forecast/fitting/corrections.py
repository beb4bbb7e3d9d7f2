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
    """Samples whose history is the same run reseeded, its source's runs, or another source's."""
    by_source = defaultdict(list)
    for run in runs:
        by_source[run.source].append(run)
    repeated = [run for run in runs if len(by_source[run.source]) > 1]
    samples = []
    for run in draw_runs(repeated, cases, random) if repeated else ():
        case, related, kind = draw_case(run, random), run, random.random()
        count = random.integers(1, MOST_PRIOR_RUNS + 1)
        if kind < RESEEDED_SHARE:
            again, *chosen = (reseeded(run, case.series, random) for _ in range(count + 1))
            case = replace(case, series=again.series[0])
        else:
            related = (
                repeated[random.integers(len(repeated))] if kind > 1 - UNRELATED_SHARE else run
            )
            others = [other for other in by_source[related.source] if other is not run]
            chosen = [others[index] for index in random.permutation(len(others))[:count]]
        if prior_runs := list(
            _prior_runs(case, chosen, is_same_source=related.source == run.source)
        ):
            for moment in draw_moments(case, random):
                frozen = replace(moment, curve=copy.copy(moment.curve))
                features = curve_features(moment.curve, case.cap)
                folds = frozenset({run.fold, related.fold})
                samples.append(Sample(case, frozen, features, prior_runs, folds))
    return samples


def _prior_runs(case: Case, runs: list[CorpusRun], is_same_source: bool) -> Iterator[PriorRun]:
    """The runs, replayed under the case's rule."""
    for run in runs:
        same = [series for series in run.series if series.metric == case.series.metric]
        for series in same if is_same_source else run.series[:1]:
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
    rows, outcomes, offsets = [], [], []
    for sample in samples:
        curve, outcome = sample.moment.curve, sample.moment.outcome
        hazard = hazard_without(sample.case.run.fold)
        logits = hazard(sample.features[None])[0]
        distances = curve_distances(curve, sample.prior_runs)
        features = prior_run_features(curve, sample.prior_runs, distances, logits)
        reached = outcome != 0
        rows.append(features[reached].astype(np.float32))
        outcomes.append(outcome[reached, None].astype(np.float32))
        offsets.append(logits[reached, None].astype(np.float32))
    return fit_ensemble(
        TrainingRows(*map(np.concatenate, (rows, outcomes, offsets))), settings, random
    )
