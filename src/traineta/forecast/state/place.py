"""Where a run takes place."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Place:
    """The machine, process and Slurm job of a run."""

    host: str = ""
    user: str = ""
    pid: int | None = None
    slurm_job: str | None = None  # Slurm's id, such as "1234", or "1234_7" in an array
    restarts: int = 0  # of a job that was requeued
    is_monitored: bool = False  # a traineta command runs this process, and stands for it
    pid_namespace: str | None = None  # within which `pid` names the process; known on Linux
    array_tasks: int | None = None  # in all, where the job is one task of an array
    notifies: bool = False  # it sends its own messages to TRAINETA_NOTIFY
