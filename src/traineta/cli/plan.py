"""`traineta plan`: node counts and storages, compared against a deadline."""

import json
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError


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
    job, counts = jobs.job_with(words, epochs, data, None), _node_counts(nodes)
    if absent := [path for path in storage or () if not path.exists()]:
        raise TrainetaError(f"{absent[0]} does not exist; give --storage a path on that storage")
    if storage and job.data_path is None:
        raise TrainetaError("--storage needs the job's dataset; name it with --data")
    how = EstimateOptions(jobs.goes_to_slurm(job), times.budget_s(budget))
    found = jobs.estimate_with_consent(job, how, yes)
    comparison = compare_choices(found, how.on_slurm, counts, storage or [], due)
    if as_json:
        print(json.dumps(comparison.to_dict(confidence)))
        return
    print_rows([choice_row(choice, comparison) for choice in comparison.choices])
    lines = [describe_cheapest(comparison, confidence), *comparison.notes]
    print("", *map(printable, lines), sep="\n")


def _node_counts(listed: str) -> set[int]:
    counts = re.split(r"[,;\s]+", listed.strip())
    if len(counts) > 32 or not all(re.fullmatch(r"[1-9]\d{0,5}", count) for count in counts):
        raise TrainetaError(f"--nodes {listed} is no list of up to 32 counts; write it like 1,2,4")
    return set(map(int, counts))
