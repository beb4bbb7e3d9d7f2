"""What the commands that take a job share: reading it, and asking before any of it is run."""

import sys
from functools import partial
from typing import TYPE_CHECKING

from traineta.cluster import slurm
from traineta.cluster.job_spec import JobSpec, read_job, with_steps
from traineta.errors import TrainetaError
from traineta.session.workload.identity import workload_hash, workload_name_for

if TYPE_CHECKING:  # `run` starts its command with no NumPy or rich loaded
    from traineta.estimate.job_estimate import EstimateOptions, JobEstimate
    from traineta.forecast.state.profile import Conditions, Profile


def job_with(words: list[str], epochs: int | None, data: str | None, nodes: int | None) -> JobSpec:
    """The job that `words` name, with the flags that override what is read from it."""
    return with_steps(read_job(words)).with_flags(epochs, data, nodes)


def goes_to_slurm(job: JobSpec) -> bool:
    """Whether the job would be queued. Within a Slurm job, its nodes are already at hand."""
    if not job.request.directives or slurm.own_job():
        return False
    return slurm.is_up(job.request)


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
            text = f"Sizing the dataset: {files:,} files"
            status.update(text)
            if files % 100_000 == 0 and not console.is_terminal:
                console.print(text)

        return job_conditions(job, workload_hash(job), on_slurm, show)


def estimate_with_consent(job: JobSpec, options: "EstimateOptions", yes: bool) -> "JobEstimate":
    """Estimates the job. A partial run needs `yes`, or the user's word on a terminal."""
    from traineta.estimate.job_estimate import estimate_job

    if not options.is_dry:
        require_data(job)
    conditions = counted_conditions(job, options.on_slurm)
    return estimate_job(job, conditions, options, partial(_measure, job, conditions, yes))


def _measure(
    job: JobSpec, conditions: "Conditions", yes: bool, why: str, options: "EstimateOptions"
) -> "Profile":
    """Makes a partial run once the user has agreed to it, and shows its progress."""
    if sys.platform == "win32":
        raise TrainetaError(
            f"it needs a partial run, since {why}, and Windows cannot make one; "
            "run the job once with traineta run"
        )
    from rich.console import Console

    from traineta.estimate.measuring import Measurement  # it needs a POSIX terminal
    from traineta.estimate.queued_run import NOTICE
    from traineta.views.wording import printable

    console = Console(stderr=True)
    with console.status("Looking at its folders"):
        measurement = Measurement(job, conditions, options)
    if not yes:
        name = printable(workload_name_for(job))
        _ask_consent(f"{name} needs a partial run, since {why}. {measurement.describe()}")
    with console.status("Partial run", refresh_per_second=2) as spinner:

        def show_progress(progress: str) -> None:
            text = f"Partial run: {progress}"
            if text != spinner.status:
                spinner.update(text)

        def print_notice(line: str) -> None:
            console.out(NOTICE + printable(line), highlight=False)

        return measurement.take(show_progress, print_notice)


def _ask_consent(need: str) -> None:
    """Returns if the user says yes on a terminal, and raises otherwise."""
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise TrainetaError(f"{need}; pass --yes to allow it")
    print(f"{need}. Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline().strip().lower()
    if answer not in ("y", "yes"):
        raise TrainetaError(
            "nothing was run; estimate --dry-run shows what can be read from the job"
        )
