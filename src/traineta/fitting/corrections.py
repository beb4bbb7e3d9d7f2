"""Fits the networks that correct the hazard by what earlier runs did."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from traineta.fitting.cases import Case, draw_case, draw_runs
from traineta.fitting.corpus import Run
from traineta.fitting.descent import Recipe, TrainingRows, fit_ensemble
from traineta.fitting.samples import Moment, draw_moments
from traineta.fitting.simulated import reseeded
from traineta.stopping.features import curve_features
from traineta.stopping.network import Ensemble
from traineta.stopping.prior_runs import (
    MOST_PRIOR_RUNS,
    PriorRun,
    curve_distances,
    prior_run_features,
)

RESEEDED_SHARE = 0.25
STRANGERS_SHARE = 0.12  # of histories are of another workload, as when a script changes its task


@dataclass(frozen=True)
class Sample:
    case: Case
    moment: Moment
    prior_runs: list[PriorRun]
    folds: frozenset[int]  # of the run and of its precedents


def draw_samples(runs: Sequence[Run], cases: int, random: Generator) -> list[Sample]:
    by_source = defaultdict(list)
    for run in runs:
        by_source[run.source].append(run)
    repeated = [run for run in runs if len(by_source[run.source]) > 1]
    samples = []
    for run in draw_runs(repeated, cases, random) if repeated else ():
        case, kin, kind = draw_case(run, random), run, random.random()
        count = random.integers(1, MOST_PRIOR_RUNS + 1)
        if kind < RESEEDED_SHARE:
            again, *chosen = (reseeded(run, case.series, random) for _ in range(count + 1))
            case = replace(case, series=again.series[0])
        else:
            kin = repeated[random.integers(len(repeated))] if kind > 1 - STRANGERS_SHARE else run
            others = [other for other in by_source[kin.source] if other is not run]
            chosen = [others[index] for index in random.permutation(len(others))[:count]]
        if prior_runs := list(_prior_runs(case, chosen, is_kin=kin.source == run.source)):
            for moment in draw_moments(case, random):
                frozen = replace(moment, curve=copy.copy(moment.curve))
                frozen.curve.counter = copy.copy(moment.curve.counter)
                samples.append(Sample(case, frozen, prior_runs, frozenset({run.fold, kin.fold})))
    return samples


def _prior_runs(case: Case, runs: list[Run], is_kin: bool) -> Iterator[PriorRun]:
    for run in runs:
        same = [series for series in run.series if series.metric == case.series.metric]
        for series in same if is_kin else run.series[:1]:
            values = series.values[case.stride - 1 :: case.stride].tolist()
            yield PriorRun.of(values, replace(case.rule, mode=series.mode))


def fit_correction(
    samples: Sequence[Sample],
    hazard_without: Callable[[int], Ensemble],
    recipe: Recipe,
    random: Generator,
) -> Ensemble:
    """A hazard is overconfident on runs that it was fitted on, so each gets one that was not."""
    rows, outcomes, offsets = [], [], []
    for sample in samples:
        curve, outcome = sample.moment.curve, sample.moment.outcome
        logits = hazard_without(sample.case.run.fold)(curve_features(curve, sample.case.cap)[None])[
            0
        ]
        features = prior_run_features(
            curve, sample.prior_runs, curve_distances(curve, sample.prior_runs), logits
        )
        reached = outcome != 0
        rows.append(features[reached].astype(np.float32))
        outcomes.append(outcome[reached, None].astype(np.float32))
        offsets.append(logits[reached, None].astype(np.float32))
    return fit_ensemble(
        TrainingRows(*map(np.concatenate, (rows, outcomes, offsets))), recipe, random
    )
