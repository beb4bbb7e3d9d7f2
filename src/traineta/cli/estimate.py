"""`traineta estimate`: a job's time before it runs."""

import json
from typing import Annotated

import typer

from traineta.cli import options


def estimate(
    words: options.Words,
    epochs: options.Epochs = None,
    data: options.Data = None,
    nodes: options.Nodes = None,
    method: options.Method = "auto",
    budget: options.Budget = "15m",
    yes: options.Yes = False,
    fresh: options.Fresh = False,
    here: Annotated[bool, typer.Option("--here", help="For this machine, not for Slurm.")] = False,
    dry_run: options.DryRun = False,
    as_json: options.AsJson = False,
) -> None:
    """How long a job will take, and the --time to ask for."""
    from traineta.cli import jobs, times
    from traineta.estimate.job_estimate import EstimateOptions
    from traineta.estimate.wording import describe_estimate

    job = jobs.job_with(words, epochs, data, nodes)
    on_slurm = not here and jobs.goes_to_slurm(job)
    settings = EstimateOptions(on_slurm, times.budget_s(budget), method, fresh, dry_run)
    job_estimate = jobs.estimate_with_consent(job, settings, yes)
    if as_json:
        print(json.dumps(job_estimate.to_dict()))
    else:
        print(describe_estimate(job_estimate))
