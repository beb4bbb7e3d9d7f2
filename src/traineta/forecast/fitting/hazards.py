"""Fits the networks that give the stop's hazard from a curve alone."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from traineta.forecast.fitting import simulated, variations
from traineta.forecast.fitting.cases import draw_case, draw_moments, draw_runs
from traineta.forecast.fitting.corpus import CorpusRun
from traineta.forecast.fitting.descent import Hyperparameters, TrainingRows, fit_ensemble
from traineta.forecast.stopping.features import curve_features
from traineta.forecast.stopping.network import Ensemble, Weights

# The cases of each maker of runs, as a share of the real ones.
SIMULATED = {simulated.boosted: 0.16, simulated.boosted_by_patterns: 0.16, simulated.network: 0.25}


@dataclass(frozen=True)
class Samples:
    """The training rows of the hazard, with the fold of each."""

    rows: Weights  # the features, and then whether the run was varied
    outcomes: Weights
    folds: NDArray[np.intp]


def draw_samples(runs: Sequence[CorpusRun], cases: int, random: Generator) -> Samples:
    """Moments of real, varied and simulated runs.

    Varied runs keep the networks from knowing a project by its noise. They are marked as such, so
    that real runs alone say how long runs last.
    """
    real = draw_runs(runs, cases, random)
    varied = (variations.varied(run, random) for run in draw_runs(runs, cases, random))
    made_up = (make(random) for make, share in SIMULATED.items() for _ in range(int(cases * share)))
    rows = []
    outcomes = []
    folds = []
    groups: list[Iterable[CorpusRun]] = [real, varied, made_up]
    for group in groups:
        for run in group:
            case = draw_case(run, random)
            for moment in draw_moments(case, random):
                row = np.append(curve_features(moment.curve, case.cap), group is varied)
                rows.append(row.astype(np.float32))
                outcomes.append(moment.outcome.astype(np.float32))
                folds.append(run.fold)
    return Samples(np.array(rows), np.array(outcomes), np.array(folds))


def fit_hazard(
    samples: Samples,
    without: Collection[int],
    settings: Hyperparameters,
    random: Generator,
    start: Ensemble | None = None,
) -> Ensemble:
    """Fits the hazard's networks on the samples of all folds but those in `without`."""
    kept = ~np.isin(samples.folds, list(without))
    table = TrainingRows(
        samples.rows[kept], samples.outcomes[kept], np.zeros((kept.sum(), 1), np.float32)
    )
    if start is not None:
        # The mark of a varied run is one more input, whose weights begin at zero.
        marked = np.pad(start.layers[0], ((0, 0), (0, 1), (0, 0)))
        start = replace(start, layers=(marked, *start.layers[1:]))
    weights, *later = fit_ensemble(table, settings, random, start).layers
    return Ensemble((weights[:, :-1], *later))  # a real run's mark is zero
