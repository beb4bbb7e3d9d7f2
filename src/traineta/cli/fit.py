"""`traineta fit`"""

from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options


def fit(
    corpus: Annotated[
        Path | None, typer.Argument(help="Runs in JSON Lines. Without it, your own history.")
    ] = None,
    output: Annotated[Path, typer.Option(help="Where the model goes.")] = Path(
        "traineta-model.npz"
    ),
    folds: Annotated[
        Path | None, typer.Option(help="A folder for the models fitted without each fold.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Fit a forecaster of the early stop, and score it."""
    from traineta.cli.fitting import fit_and_score

    fit_and_score(corpus, output, folds, as_json)
