"""Fits a model for `traineta fit`, and scores it by cross-validation."""

from dataclasses import dataclass

from traineta.errors import TrainetaError
from traineta.forecast.fitting.corpus import FOLDS, SHORTEST_CURVE, CorpusRun
from traineta.forecast.fitting.fitter import Fitter
from traineta.forecast.fitting.scoring import Scores, drawn_cases, score
from traineta.forecast.model import Model, shipped

LEAST_RUNS = 6
LEAST_RUNS_FROM_SCRATCH = 200


@dataclass(frozen=True)
class ScoredModel:
    """A model fitted on all runs, those fitted without each fold, and how well they forecast."""

    model: Model
    without_fold: list[Model]
    is_refined: bool  # from the shipped model, and not fitted from scratch
    cases: int
    scores: dict[str, Scores | None]  # None where no run has ended


def require_enough(runs: list[CorpusRun], origin: str) -> None:
    """Refuses runs that are too few to fit on. `origin` says where they are from."""
    if len(runs) < LEAST_RUNS:
        shortage = f"{origin} has {len(runs)} runs of {SHORTEST_CURVE} checks or more"
        raise TrainetaError(
            f"{shortage}; record at least {LEAST_RUNS}, or pass a corpus that has them"
        )
    if len({run.fold for run in runs}) == 1:
        raise TrainetaError(
            f"{origin} has too few sources to hold any out; add runs of other owners"
        )


def fit_and_score(runs: list[CorpusRun], are_own: bool) -> ScoredModel:
    """Fits from scratch on a large corpus. Few runs, or one user's, refine the shipped model."""
    refines = are_own or len(runs) < LEAST_RUNS_FROM_SCRATCH
    fitter = Fitter(runs, shipped() if refines else None)
    without_fold = [fitter.model(without=fold) for fold in range(FOLDS)]
    cases = drawn_cases(runs)
    scores: dict[str, Scores | None] = {"held_out": None, "shipped": None}
    if cases:
        scores["held_out"] = score(cases, lambda run: without_fold[run.fold].stop)
        scores["shipped"] = score(cases, lambda run: shipped().stop)
    return ScoredModel(fitter.model(), without_fold, refines, len(cases), scores)
