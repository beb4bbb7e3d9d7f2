"""Slurm's own commands. None is waited on for long."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from traineta.cluster.directives import time_option
from traineta.errors import TrainetaError

TIMEOUT_S = 20.0


class SlurmError(TrainetaError):
    """A Slurm command failed, or gave no answer."""


@dataclass(frozen=True)
class Allocation:
    """Times are in POSIX seconds."""

    began: float
    ends: float | None
    hosts: list[str]
    comment: str


def own_job() -> str | None:
    """One task of an array has the array's own number, which would name all its tasks."""
    array, task = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    job = f"{array}_{task}" if array and task else os.environ.get("SLURM_JOB_ID", "")
    return job if re.fullmatch(r"\d+(_\d+)?", job) else None


def require_controller() -> None:
    if "is UP" not in _ask("scontrol", "ping"):
        raise SlurmError("Slurm's controller is down; try again later")


def is_up() -> bool:
    try:
        require_controller()
    except SlurmError:
        return False
    return True


def query_allocation(job: str) -> Allocation:
    """In a container that has none of Slurm's commands, a recent Slurm's variables still tell."""
    began, ends = (os.environ.get(f"SLURM_JOB_{end}_TIME", "") for end in ("START", "END"))
    if began.isdecimal() and ends.isdecimal() and not shutil.which("squeue"):
        return Allocation(int(began), int(ends), [], "")
    said = _ask("squeue", "--noheader", "--jobs", job, "--format", "%S %e %l %N %k")
    if not (found := re.match(r"(\d+) (\S+) (\S+) (\S+) (.*)", said)):
        raise SlurmError(f"Slurm does not list job {job} as running")
    began, ends, limit, nodes, comment = found.groups()
    return Allocation(
        began=int(began),
        ends=int(ends) if ends.isdecimal() and limit != "UNLIMITED" else None,
        hosts=_ask("scontrol", "show", "hostnames", nodes).split(),
        comment="" if comment == "(null)" else comment,
    )


def batch_script(job: str) -> str:
    return _ask("scontrol", "write", "batch_script", job, "-", timeout_s=5)


def set_comment(job: str, comment: str) -> None:
    _ask("scontrol", "update", f"JobId={job}", f"Comment={comment}")


def set_limit(job: str, seconds: float) -> None:
    _ask("scontrol", "update", f"JobId={job}", f"TimeLimit={time_option(seconds)}")


def submit(
    arguments: Sequence[str], script: str = "", variables: Mapping[str, str] | None = None
) -> str:
    """Gives the job's id."""
    return (
        _ask("sbatch", "--parsable", *arguments, text=script, variables=variables)
        .split()[-1]
        .split(";")[0]
    )


def expected_start(arguments: Sequence[str]) -> float | None:
    """If every job ahead of it ran to its limit."""
    said = _ask("sbatch", "--test-only", *arguments, with_errors=True)
    return int(found[1]) if (found := re.search(r"to start at (\d+) ", said)) else None


def job_state(job: str) -> str | None:
    """Such as PENDING or RUNNING. None once it has left the queue."""
    listing = _ask("squeue", "--noheader", "--me", "--format", "%F %T")
    return dict(line.split()[:2] for line in listing.splitlines()).get(job)


def cancel(job: str) -> None:
    _ask("scancel", job)


def _ask(
    *command: str,
    text: str = "",
    timeout_s: float | None = None,
    with_errors: bool = False,
    variables: Mapping[str, str] | None = None,
) -> str:
    if command[0] == "sbatch" and not with_errors:  # its variables go on to the job
        environment = {**os.environ, **(variables or {})}
    else:
        ours = {name: it for name, it in os.environ.items() if not name.startswith("SQUEUE_")}
        environment = ours | {"SLURM_TIME_FORMAT": "%s"}
    try:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            errors="replace",
            env=environment,
            timeout=timeout_s or TIMEOUT_S,
            check=False,
        )
    except FileNotFoundError:
        raise SlurmError(f"Slurm's {command[0]} is not on PATH; use a login node") from None
    except subprocess.TimeoutExpired:  # its message would show the job's arguments
        raise SlurmError(f"Slurm gave {command[0]} no answer; try again later") from None
    if done.returncode:
        cause = (done.stderr.strip() or done.stdout.strip() or "no reason given").splitlines()[-1]
        raise SlurmError(f"{command[0]} failed: {cause.removeprefix(f'{command[0]}: ')}")
    return done.stdout + done.stderr * with_errors
