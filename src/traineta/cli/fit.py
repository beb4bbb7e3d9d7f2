"""`traineta fit`: a forecaster of the stop, fitted on other runs."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options
from traineta.cli.score import print_scores
from traineta.errors import TrainetaError

if TYPE_CHECKING:
    from traineta.forecast.model import Model

DEFAULT_OUTPUT = Path("traineta-model.npz")


def fit(
    corpus: Annotated[
        Path | None, typer.Argument(help="Runs in JSON Lines. Without it, your own history.")
    ] = None,
    output: Annotated[Path, typer.Option(help="Where the model goes.")] = DEFAULT_OUTPUT,
    folds: Annotated[
        Path | None, typer.Option(help="A folder for the models fitted without each fold.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit a forecaster of the early stop, and score it."""
    from rich.console import Console

    from traineta.forecast.fitting.validation import fit_and_score, require_enough
    from traineta.history.own_corpus import read_runs

    runs, origin = read_runs(corpus)
    require_enough(runs, origin)
    _require_writable(output, folds, corpus)
    with Console(stderr=True).status(f"Fitting on {len(runs):,} runs"):
        fitted = fit_and_score(runs, are_own=corpus is None)
    _save(fitted.model, output)
    if folds:
        for fold, model in enumerate(fitted.without_fold):
            _save(model, folds / f"{fold}.npz")
    if as_json:
        facts = {
            "output": str(output),
            "runs": len(runs),
            "cases": fitted.cases,
            "refined": fitted.is_refined,
            **fitted.scores,
        }
        print(json.dumps(facts))
        return
    deed = "Refined the shipped model" if fitted.is_refined else "Fitted a new model"
    print(f"{deed} on {len(runs):,} runs. Use it with method={str(output)!r}.\n")
    print_scores({name.replace("_", " "): row for name, row in fitted.scores.items()})
    print(
        "\nLower errors are better. The shipped model is flattered by runs that it was fitted on."
    )


def _save(fitted: "Model", file: Path) -> None:
    """Saves a model: in the home as a part of the history, and elsewhere as the user's own file."""
    from traineta.forecast import model
    from traineta.history import home

    if home.is_in_home(file):
        home.make_file(file)
    model.save(fitted, file)


def _require_writable(output: Path, folds: Path | None, corpus: Path | None) -> None:
    """Refuses an output that cannot be written, before the minutes of fitting and not after."""
    from traineta.history import home

    folders = [output.parent]
    if folds:
        folders.append(folds)
    for folder in folders:
        if home.is_in_home(folder):
            home.make_folder(folder)
        else:
            folder.mkdir(parents=True, exist_ok=True)
    if output.is_dir() or not os.access(output.parent, os.W_OK):
        raise TrainetaError(f"{output} cannot be written; pass another file as --output")
    if corpus and output.exists() and output.samefile(corpus):
        raise TrainetaError(f"{output} is the corpus; pass another file as --output")
