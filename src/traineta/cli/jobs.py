"""What the commands that take a job share: reading it, and asking before any of it is run."""

import sys
from typing import TYPE_CHECKING, Literal

from traineta.cluster import slurm
from traineta.cluster.job_spec import JobSpec, read_job
from traineta.errors import TrainetaError
from traineta.session.workload.identity import workload_hash, workload_name_for

if TYPE_CHECKING:  # `run` starts its command with no NumPy or rich loaded
    from traineta.estimate.job_estimate import EstimateOptions, JobEstimate
    from traineta.forecast.state.profile import Conditions, Profile

Estimator = Literal["auto", "io-etem"]


def job_with(words: list[str], epochs: int | None, data: str | None, nodes: int | None) -> JobSpec:
    """The job that `words` name, with the flags that override what is read from it."""
    return read_job(words).with_flags(epochs, data, nodes)


def goes_to_slurm(job: JobSpec) -> bool:
    """Whether the job would be queued. Within a Slurm job, its nodes are already at hand."""
    return bool(job.request.directives) and not slurm.own_job() and slurm.is_up(job.request)


def require_data(job: JobSpec) -> None:
    """Refuses a job whose dataset does not exist."""
    if job.dataset and not job.dataset.exists():
        raise TrainetaError(f"the dataset {job.data_path} does not exist; name it with --data")


def counted_conditions(job: JobSpec, on_slurm: bool) -> "Conditions":
    """The job's conditions. It shows the count of a large dataset's files as that grows."""
    from rich.console import Console

    from traineta.session.workload.conditions import job_conditions

    console = Console(stderr=True)
    with console.status("") as status:

        def show(files: int) -> None:
            status.update(f"Sizing the dataset: {files:,} files")
            if files % 100_000 == 0 and not console.is_terminal:
                console.print(f"Sizing the dataset: {files:,} files")

        return job_conditions(job, workload_hash(job), on_slurm, show)


def estimate_with_consent(job: JobSpec, options: "EstimateOptions", yes: bool) -> "JobEstimate":
    """Estimates the job. A partial run needs `yes`, or the user's word on a terminal."""
    from rich.console import Console

    from traineta.estimate.job_estimate import estimate_job
    from traineta.estimate.queued_run import NOTICE
    from traineta.views.wording import printable

    if not options.is_dry:
        require_data(job)
    conditions = counted_conditions(job, options.on_slurm)

    def measure(why: str, options: "EstimateOptions") -> "Profile":
        from traineta.estimate.measuring import Measurement  # it needs a POSIX terminal

        console = Console(stderr=True)
        with console.status("Looking at its folders"):
            measurement = Measurement(job, conditions, options)
        if not yes:
            name = printable(workload_name_for(job))
            _ask_consent(f"{name} needs a partial run, since {why}. {measurement.describe()}")
        with console.status("Partial run", refresh_per_second=2) as spinner:

            def show(progress: str) -> None:
                if (text := f"Partial run: {progress}") != spinner.status:
                    spinner.update(text)

            def notify(line: str) -> None:
                console.out(NOTICE + printable(line), highlight=False)

            return measurement.take(show, notify)

    return estimate_job(job, conditions, options, measure)


def _ask_consent(need: str) -> None:
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise TrainetaError(f"{need}; pass --yes to allow it")
    print(f"{need}. Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise TrainetaError(
            "nothing was run; estimate --dry-run shows what can be read from the job"
        )
