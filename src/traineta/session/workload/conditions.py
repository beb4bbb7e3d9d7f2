"""The conditions under which a job would run."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from traineta.cluster import slurm
from traineta.cluster.directives import Request, read_request
from traineta.cluster.job_spec import JobSpec
from traineta.errors import TrainetaError
from traineta.forecast.state.profile import Conditions
from traineta.session.workload import cuda, machine
from traineta.session.workload.dataset import dataset_at


def job_conditions(
    job: JobSpec, workload: str, on_slurm: bool, on_progress: Callable[[int], None] = lambda _: None
) -> Conditions:
    """The conditions on the nodes that the job asks Slurm for, or else here.

    Data that is absent counts as none. `on_progress` is told of the files counted so far.
    """
    request = job.request if on_slurm else _own_request()
    hardware = _slurm_hardware(request) if request else machine.hardware()
    conditions = Conditions(workload, hardware, nodes=job.request.nodes, epochs=job.epochs)
    conditions = replace(conditions, has_rival=not on_slurm and cuda.are_all_taken())
    if job.dataset is None or not job.dataset.exists():
        return conditions
    dataset = dataset_at(job.dataset, on_progress)
    return replace(
        conditions,
        storage=machine.storage_name(job.dataset),
        data_kind=dataset.kind,
        data_bytes=dataset.bytes or None,
    )


def _slurm_hardware(request: Request) -> str:
    return ", ".join(["Slurm", *request.hardware])


def _own_request() -> Request | None:
    """What the batch job that this process is in asked Slurm for."""
    with contextlib.suppress(TrainetaError):
        if job := slurm.own_job():
            return read_request(slurm.batch_script(job))
    return None
