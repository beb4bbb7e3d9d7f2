"""`traineta score`: how right the forecasts of the stop are, on runs that have ended."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options

METHOD_HELP = "auto (the default), dong-luo, or a fitted model's file. Repeatable."
EARLIER_HELP = "Score only runs with at least this many earlier runs, to see what those add."
LEGEND = """
log_error is the mean of abs(ln(forecast / truth)) of the checks left: 0.69 is a factor of two.
below and above are how often the truth fell outside the range: about 0.10 each at most, ideally."""


def score(
    corpus: Annotated[
        Path | None, typer.Argument(help="Runs in JSON Lines. Without it, your own history.")
    ] = None,
    method: Annotated[list[str] | None, typer.Option(help=METHOD_HELP)] = None,
    earlier_runs: Annotated[int, typer.Option(min=0, help=EARLIER_HELP)] = 0,
    as_json: options.AsJson = False,
) -> None:
    """Score forecasts of the early stop on runs that have ended."""
    from rich.console import Console

    from traineta.forecast.fitting.comparison import compare
    from traineta.history.own_corpus import read_runs

    with Console(stderr=True).status("Scoring"):
        runs, origin = read_runs(corpus)
        comparison = compare(runs, origin, method or ["auto"], earlier_runs)
    if as_json:
        print(json.dumps(asdict(comparison)))
        return
    run_count = "1 run" if comparison.runs == 1 else f"{comparison.runs:,} runs"
    rules = "the rules they had" if comparison.own_rules else f"{comparison.cases:,} random rules"
    print(f"Forecasts of the early stop of {run_count}, under {rules}.\n")
    with_history = {f"{name} + history": row for name, row in comparison.with_history.items()}
    print_scores(comparison.baselines | comparison.methods | with_history)
    print(LEGEND)


def print_scores(rows: Mapping[str, Mapping[str, float] | None]) -> None:
    """Prints a table with a row to each name. None says that there was nothing to score."""
    from traineta.forecast.fitting.scoring import FIGURES

    width = max(map(len, rows))
    print(" " * width + "".join(f"{figure:>12}" for figure in FIGURES))
    for name, figures in rows.items():
        cells = "  no run ended"
        if figures:
            cells = "".join(f"{figure:12.3f}" for figure in figures.values())
        print(f"{name:{width}}{cells}")
