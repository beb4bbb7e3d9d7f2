"""`traineta submit`: sbatch, with the --time that an estimate gives."""

import json
import os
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
    from traineta.cluster import slurm, submission
    from traineta.estimate.job_estimate import EstimateOptions
    from traineta.estimate.wording import describe_estimate
    from traineta.session.environment import COMMENT, TIGHTEN

    job = jobs.job_with(words, epochs, data, nodes)
    if job.script is None:
        raise TrainetaError("that is no job script; pass one that sbatch would take")
    if nodes and job.request.is_heterogeneous:
        raise TrainetaError("--nodes would apply to every part of the job; set them in its script")
    variables = {name: "1" for name, is_on in ((COMMENT, comment), (TIGHTEN, tighten)) if is_on}
    if variables and job.request.has_export_file:
        lines = " and ".join(f"{name}=1" for name in variables)
        raise TrainetaError(f"the job's --export-file lets no variable pass; put {lines} in it")
    if signal := os.environ.get("SBATCH_SIGNAL"):
        variables["SBATCH_SIGNAL"] = signal  # the job has no other way to learn of it
    if not dry_run:
        slurm.require_controller(job.request)
    how = EstimateOptions(True, times.budget_s(budget), "auto", fresh, dry_run, confidence)
    found = jobs.estimate_with_consent(job, how, yes)

    def show(number: str | None, submitted: str) -> None:
        facts = found.to_dict() | {"job_id": number}
        text = json.dumps(facts) if as_json else describe_estimate(found, submitted=submitted)
        print(text, flush=True)

    if dry_run or not found.limit:
        show(None, "nothing, in a dry run")
        return
    given = found.limit.options + (submission.nodes_options(job.request) if nodes else [])
    with submission.submit([*given, *job.batch_words], variables=variables) as queued:
        show(queued.number, str(queued))
        raise typer.Exit(queued.exit_status())
