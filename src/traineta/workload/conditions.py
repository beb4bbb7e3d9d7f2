"""The conditions under which a job would run."""

from collections.abc import Callable
from dataclasses import replace

from traineta.cluster.directives import Request
from traineta.cluster.job import JobSpec
from traineta.core.profile import Conditions
from traineta.workload import machine
from traineta.workload.dataset import dataset_at
from traineta.workload.identity import SETTINGS, workload_hash


def names_absent_data(job: JobSpec) -> bool:
    return bool(job.data_path and not _describes_data(job) and not job.data_path.exists())


def job_conditions(
    job: JobSpec, request: Request | None, on_progress: Callable[[int], None]
) -> Conditions:
    """On what Slurm gives for `request`, or else here. Data that is absent counts as none."""
    hardware = ", ".join(["Slurm", *request.hardware]) if request else machine.hardware()
    conditions = Conditions(
        workload_hash(job), hardware, nodes=job.request.nodes, epochs=job.epochs
    )
    if job.data_path is None or _describes_data(job) or names_absent_data(job):
        return conditions
    dataset = dataset_at(job.data_path, on_progress)
    return replace(
        conditions,
        storage=machine.storage_name(job.data_path),
        data_kind=dataset.kind,
        data_bytes=dataset.bytes or None,
    )


def _describes_data(job: JobSpec) -> bool:
    """As YOLO's data.yaml does. Its own size says nothing."""
    return bool(job.data_path and job.data_path.suffix.lower() in SETTINGS[:2])
