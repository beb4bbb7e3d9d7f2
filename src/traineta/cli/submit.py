"""`traineta submit`: sbatch, with the --time that an estimate gives."""

import json
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError


def submit(
    words: Annotated[list[str], typer.Argument(metavar="SCRIPT [-- ARGUMENTS]")],
    confidence: options.Confidence = 0.98,
    epochs: options.Epochs = None,
    data: options.Data = None,
    nodes: options.Nodes = None,
    budget: options.Budget = "15m",
    yes: options.Yes = False,
    fresh: options.Fresh = False,
    comment: Annotated[
        bool, typer.Option("--comment", help="Keep the forecast in the job's Comment.")
    ] = False,
    tighten: Annotated[
        bool, typer.Option("--tighten", help="Let the job lower its own limit, for good.")
    ] = False,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """Submit a job script with a --time that fits."""
    from traineta.cli import jobs, times
    from traineta.cluster import slurm
    from traineta.cluster.directives import time_option
    from traineta.estimate.job_estimate import EstimateOptions
    from traineta.estimate.wording import describe_estimate
    from traineta.runtime.environment import COMMENT, TIGHTEN

    job, number = jobs.job_with(words, epochs, data, nodes), None
    if job.script is None:
        raise TrainetaError(f"{words[0]} is no job script; pass one that sbatch would take")
    if not dry_run:
        slurm.require_controller()
    how = EstimateOptions(True, times.budget_s(budget), is_fresh=fresh, is_dry=dry_run)
    found = jobs.estimate_with_consent(job, how, yes)
    if not dry_run:
        given = [f"--time={time_option(found.suggested_time_s(confidence) or 0)}"]
        given += [f"--nodes={nodes}"] if nodes else []
        switches = {name: "1" for name, is_on in ((COMMENT, comment), (TIGHTEN, tighten)) if is_on}
        number = slurm.submit([*given, *job.batch_words], variables=switches)
    facts = found.to_dict(confidence) | {"job_id": number}
    submitted = f"Slurm job {number}" if number else "nothing, in a dry run"
    print(
        json.dumps(facts) if as_json else describe_estimate(found, confidence, submitted=submitted)
    )
