"""`traineta plan`: node counts and storages, compared against a deadline."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError

MOST_COUNTS = 32
_SEPARATOR = re.compile(r"[,;\s]+")  # as in "1,2,4" or "1 2 4"
_COUNT = re.compile(r"[1-9]\d{0,5}")  # from 1 to 999999


def plan(
    words: options.Words,
    deadline: Annotated[str, typer.Option(help=options.DEADLINE_HELP)],
    nodes: Annotated[str, typer.Option(help="The counts to compare, beside the job's.")] = "1,2,4",
    storage: Annotated[
        list[Path] | None, typer.Option(help="A path on another storage for the data. Repeatable.")
    ] = None,
    confidence: options.Confidence = 0.9,
    epochs: options.Epochs = None,
    data: options.Data = None,
    budget: options.Budget = "15m",
    yes: options.Yes = False,
    as_json: options.AsJson = False,
) -> None:
    """Find the cheapest nodes and storage that meet a deadline."""
    from traineta.cli import jobs, times
    from traineta.estimate.choices import compare_choices
    from traineta.estimate.job_estimate import EstimateOptions
    from traineta.estimate.wording import choice_row, describe_cheapest
    from traineta.forecast.forecast import later
    from traineta.views.tables import print_rows
    from traineta.views.wording import printable

    now = datetime.now()
    due = later(now.astimezone(), times.deadline_s(deadline, now))
    job = jobs.job_with(words, epochs, data, None)
    node_counts = _node_counts(nodes)
    storages = storage or []
    for path in storages:
        if not path.exists():
            raise TrainetaError(f"{path} does not exist; give --storage a path on that storage")
    if storages and job.data_path is None:
        raise TrainetaError("--storage needs the job's dataset; name it with --data")

    on_slurm = jobs.goes_to_slurm(job)
    settings = EstimateOptions(on_slurm, times.budget_s(budget))
    job_estimate = jobs.estimate_with_consent(job, settings, yes)
    comparison = compare_choices(job_estimate, on_slurm, node_counts, storages, due)
    if as_json:
        print(json.dumps(comparison.to_dict(confidence)))
        return
    print_rows([choice_row(choice, comparison) for choice in comparison.choices])
    print()
    for line in (describe_cheapest(comparison, confidence), *comparison.notes):
        print(printable(line))


def _node_counts(text: str) -> set[int]:
    """The counts in a --nodes, such as 1,2,4."""
    counts = _SEPARATOR.split(text.strip())
    are_counts = all(_COUNT.fullmatch(count) for count in counts)
    if len(counts) > MOST_COUNTS or not are_counts:
        raise TrainetaError(
            f"--nodes {text} is no list of up to {MOST_COUNTS} counts; write it like 1,2,4"
        )
    return {int(count) for count in counts}
