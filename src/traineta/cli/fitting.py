"""Fits and scores a model for `traineta fit`."""

import json
import os
from pathlib import Path

from rich.console import Console

from traineta.errors import TrainetaError
from traineta.fitting.corpus import FOLDS, SHORTEST_CURVE, Run, read_corpus
from traineta.fitting.fit import Fitter
from traineta.fitting.own_runs import read_history
from traineta.fitting.scoring import FIGURES, finished_cases, score
from traineta.forecast import model
from traineta.history.home import home

LEAST_RUNS = 6
LEAST_RUNS_FROM_SCRATCH = 200


def fit_and_score(corpus: Path | None, output: Path, folds: Path | None, as_json: bool) -> None:
    runs = read_corpus(corpus) if corpus else read_history()
    _require_enough(runs, corpus or f"the history in {home()}")
    _require_room(output, folds, corpus)
    refines = not corpus or len(runs) < LEAST_RUNS_FROM_SCRATCH
    with Console(stderr=True).status(f"Fitting on {len(runs):,} runs"):
        fitter = Fitter(runs, model.shipped() if refines else None)
        held_out = [fitter.model(without=fold) for fold in range(FOLDS)]
        cases = finished_cases(runs)
        scores = {
            "held_out": score(cases, lambda run: held_out[run.fold].stop) if cases else None,
            "shipped": score(cases, lambda run: model.shipped().stop) if cases else None,
        }
        model.save(fitter.model(), output)
    if folds:
        for fold, fitted in enumerate(held_out):
            model.save(fitted, folds / f"{fold}.npz")
    facts = {"output": str(output), "runs": len(runs), "cases": len(cases), "refined": refines}
    print(json.dumps(facts | scores) if as_json else _text(output, len(runs), refines, scores))


def _require_enough(runs: list[Run], origin: object) -> None:
    if len(runs) < LEAST_RUNS:
        found = f"{origin} has {len(runs)} runs of {SHORTEST_CURVE} checks or more"
        raise TrainetaError(
            f"{found}; record at least {LEAST_RUNS}, or pass a corpus that has them"
        )
    if len({run.fold for run in runs}) == 1:
        raise TrainetaError(
            f"{origin} has too few sources to hold any out; add runs of other owners"
        )


def _require_room(output: Path, folds: Path | None, corpus: Path | None) -> None:
    """Before the minutes of fitting, not after."""
    for folder in filter(None, (output.parent, folds)):
        folder.mkdir(parents=True, exist_ok=True)
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise TrainetaError(f"{output} cannot be written; pass another file as --output")
    if corpus and output.exists() and output.samefile(corpus):
        raise TrainetaError(f"{output} is the corpus; pass another file as --output")


def _text(
    output: Path, runs: int, refined: bool, scores: dict[str, dict[str, float] | None]
) -> str:
    how = "Refined the shipped model" if refined else "Fitted a new model"
    lines = [f"{how} on {runs:,} runs. Use it with method={str(output)!r}.", ""]
    lines.append(" " * 10 + "".join(f"{figure:>11}" for figure in FIGURES))
    for name, figures in scores.items():
        cells = (
            [f"{figure:11.3f}" for figure in figures.values()] if figures else ["  no run ended"]
        )
        lines.append(f"{name.replace('_', ' '):10}{''.join(cells)}")
    note = "Lower errors are better. The shipped model is flattered by runs that it was fitted on."
    return "\n".join([*lines, "", note])
