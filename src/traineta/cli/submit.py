"""`traineta submit`: sbatch, with the --time that an estimate gives."""

import json
import os
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError

if TYPE_CHECKING:
    from traineta.cluster.job_spec import JobSpec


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

    job = jobs.job_with(words, epochs, data, nodes)
    if job.script is None:
        raise TrainetaError("that is no job script; pass one that sbatch would take")
    if nodes and job.request.is_heterogeneous:
        raise TrainetaError("--nodes would apply to every part of the job; set them in its script")
    variables = _variables_for(job, comment, tighten)
    if not dry_run:
        slurm.require_controller(job.request)
    settings = EstimateOptions(True, times.budget_s(budget), "auto", fresh, dry_run, confidence)
    job_estimate = jobs.estimate_with_consent(job, settings, yes)

    def print_answer(job_id: str | None, submitted: str) -> None:
        if as_json:
            print(json.dumps(job_estimate.to_dict() | {"job_id": job_id}), flush=True)
        else:
            print(describe_estimate(job_estimate, submitted=submitted), flush=True)

    if dry_run or not job_estimate.estimate:
        print_answer(None, "nothing, in a dry run")
        return
    sbatch_options = list(job_estimate.limit.options) if job_estimate.limit else []
    if nodes:
        sbatch_options += submission.nodes_options(job.request)
    with submission.submit([*sbatch_options, *job.batch_words], variables=variables) as queued:
        print_answer(queued.number, str(queued))
        raise typer.Exit(queued.exit_status())


def _variables_for(job: "JobSpec", comment: bool, tighten: bool) -> dict[str, str]:
    """The variables that the job is to be given. It raises if a switch could not reach the job."""
    from traineta.session.environment import COMMENT, TIGHTEN

    variables = {}
    if comment:
        variables[COMMENT] = "1"
    if tighten:
        variables[TIGHTEN] = "1"
    if variables and job.request.has_export_file:
        lines = " and ".join(f"{name}=1" for name in variables)
        raise TrainetaError(f"the job's --export-file lets no variable pass; put {lines} in it")
    # The job has no other way to learn of a signal that was asked for by this variable.
    if signal := os.environ.get("SBATCH_SIGNAL"):
        variables["SBATCH_SIGNAL"] = signal
    return variables
