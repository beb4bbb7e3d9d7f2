"""What the commands that take a job share."""

import contextlib
from dataclasses import replace
from pathlib import Path
from typing import Literal

from rich.console import Console

from traineta.cluster import slurm
from traineta.cluster.directives import Request, read_request
from traineta.cluster.job import JobSpec, read_job
from traineta.core.profile import Conditions
from traineta.errors import TrainetaError
from traineta.workload.conditions import job_conditions, names_absent_data

Estimator = Literal["auto", "io-etem"]


def job_with(words: list[str], epochs: int | None, data: str | None, nodes: int | None) -> JobSpec:
    job = read_job(words)
    request = replace(job.request, nodes=nodes or job.request.nodes)
    job = replace(job, epochs=epochs or job.epochs, request=request)
    return replace(job, data=data, data_path=Path(data).expanduser()) if data else job


def goes_to_slurm(job: JobSpec) -> bool:
    """Within a job, the nodes are at hand."""
    return bool(job.request.directives) and not slurm.own_job() and slurm.is_up()


def require_data(job: JobSpec) -> None:
    if names_absent_data(job):
        raise TrainetaError(f"the dataset {job.data_path} does not exist; name it with --data")


def counted_conditions(job: JobSpec, on_slurm: bool) -> Conditions:
    """Shows the count of a large dataset's files as it grows."""
    request, console = job.request if on_slurm else _own_request(), Console(stderr=True)
    with console.status("") as status:

        def show(files: int) -> None:
            status.update(f"Sizing the dataset: {files:,} files")
            if files % 100_000 == 0 and not console.is_terminal:
                console.print(f"Sizing the dataset: {files:,} files")

        return job_conditions(job, request, show)


def _own_request() -> Request | None:
    """Of the batch job that this process is in."""
    with contextlib.suppress(TrainetaError):
        return read_request(slurm.batch_script(job)) if (job := slurm.own_job()) else None
    return None
