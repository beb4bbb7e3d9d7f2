"""Slurm's own commands, and what they tell a job of itself. None is waited on for long."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass

from traineta.cluster.directives import Request, read_request, signal_lead_s, time_option
from traineta.errors import TrainetaError, is_on

TIMEOUT_S = 20.0
ACCOUNTING_LAG_S = 10.0
_ALWAYS_EXPORTED = "SLURM_"  # a variable that starts so reaches the job whatever its --export
# The user's defaults for these commands would change what they show, or the cluster that they ask.
_USERS_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS")


class SlurmError(TrainetaError):
    """A Slurm command failed, or gave no answer."""


@dataclass(frozen=True)
class Allocation:
    """What a running job holds. Times are in POSIX seconds."""

    began: float
    ends: float | None
    hosts: list[str]
    comment: str
    signal_lead_s: float = 0.0  # how long before its end its --signal may arrive


def own_job() -> str | None:
    """The id of the job that this process is in."""
    return job_in(os.environ)


def job_in(environment: Mapping[str, str]) -> str | None:
    """The id that a process's variables give. An array's bare number would name all its tasks."""
    array, task = environment.get("SLURM_ARRAY_JOB_ID"), environment.get("SLURM_ARRAY_TASK_ID")
    job = f"{array}_{task}" if array and task else environment.get("SLURM_JOB_ID", "")
    return job if re.fullmatch(r"\d+(_\d+)?", job) else None


def always_exported(variables: Mapping[str, str]) -> dict[str, str]:
    """These variables, each also under a name that passes even --export=NONE."""
    return {**variables, **{_ALWAYS_EXPORTED + name: it for name, it in variables.items()}}


def is_switched_on(switch: str) -> bool:
    """Whether a switch is on, under its own name or else the one from `always_exported`."""
    return is_on(switch if switch in os.environ else _ALWAYS_EXPORTED + switch)


def clusters(request: Request) -> list[str | None]:
    """The clusters that a job may go to. None is the local one."""
    if not request.clusters:
        return [None]
    if request.clusters.lower() == "all":
        return [*ask("sacctmgr", "-nP", "show", "clusters", "format=cluster").split()]
    return [*request.clusters.split(",")]


def require_controller(request: Request | None = None) -> None:
    """Raises unless the controller of a cluster that the job may go to answers."""
    fault = SlurmError("Slurm's controller is down; try again later")
    for cluster in clusters(request or Request()):
        try:
            if "is UP" in ask("scontrol", "ping", on=cluster):
                return
        except SlurmError as error:
            fault = error
    raise fault


def is_up(request: Request) -> bool:
    try:
        require_controller(request)
    except SlurmError:
        return False
    return True


def query_allocation(job: str) -> Allocation:
    """What the job holds now, with all the parts of a heterogeneous one.

    In a container that has none of Slurm's commands, a recent Slurm's variables still tell.
    """
    began, ends = (os.environ.get(f"SLURM_JOB_{end}_TIME", "") for end in ("START", "END"))
    if began.isdecimal() and ends.isdecimal() and not shutil.which("squeue"):
        return Allocation(int(began), int(ends), [], "", _signal_lead_s(job, int(began)))
    said = ask("squeue", "--noheader", "--jobs", job, "--sort=i", "--format=%S %e %l %N %k")
    if not (parts := re.findall(r"^(\d+) (\S+) (\S+) (\S+) (.*)", said, re.MULTILINE)):
        raise SlurmError(f"Slurm does not list job {job} as running")
    starts, finishes, limits, nodes, comments = zip(*parts, strict=True)
    limited = zip(finishes, limits, strict=True)
    deadlines = [int(end) for end, limit in limited if end.isdecimal() and limit != "UNLIMITED"]
    return Allocation(
        began=int(starts[0]),
        ends=min(deadlines, default=None),
        hosts=list(dict.fromkeys(ask("scontrol", "show", "hostnames", ",".join(nodes)).split())),
        comment="" if comments[0] == "(null)" else comments[0],
        signal_lead_s=_signal_lead_s(job, int(starts[0])) if deadlines else 0.0,
    )


def _signal_lead_s(job: str, began: float) -> float:
    """The longest lead of any --signal that the job was given. Slurm itself shows none.

    It may be in the script, in a variable, or on the command line, which only accounting keeps.
    """
    given = [os.environ.get(f"{prefix}SBATCH_SIGNAL", "") for prefix in ("", _ALWAYS_EXPORTED)]
    with contextlib.suppress(SlurmError):
        given += re.findall(r" --sig\w*[= ](\S+)", _submit_line(job, began))
    leads = [signal_lead_s(option) for option in given]
    with contextlib.suppress(TrainetaError):
        leads.append(read_request(batch_script(job)).signal_lead_s)
    return max(leads)


def _submit_line(job: str, began: float) -> str:
    """The command that submitted the job. Accounting learns of a job some seconds late."""
    while True:
        line = ask("sacct", "-nPX", f"--jobs={job}", "--format=SubmitLine", timeout_s=5).strip()
        if line or not 0 <= time.time() - began < ACCOUNTING_LAG_S:
            return line
        time.sleep(1)


def job_facts(job: str) -> dict[str, str]:
    """What `scontrol` shows of a job, by its own names. It does so until soon after the end."""
    said = ask("scontrol", "show", "job", job)
    paths = re.findall(r"^ +(StdOut|StdErr|WorkDir|Command)=(.*)", said, re.MULTILINE)
    return dict([*paths, *re.findall(r"\b(JobState|StartTime)=(\S+)", said)][::-1])


def running_jobs() -> list[str]:
    """Those of this user."""
    return ask("squeue", "--me", "--noheader", "--array", "--states=RUNNING", "--format=%i").split()


def batch_script(job: str) -> str:
    return ask("scontrol", "write", "batch_script", job, "-", timeout_s=5)


def set_comment(job: str, comment: str) -> None:
    ask("scontrol", "update", f"JobId={job}", f"Comment={comment}")


def set_limit(job: str, seconds: float) -> None:
    """Lowers a job's limit. Slurm refuses one below the --time-min, unless that is given too."""
    limit = time_option(seconds)
    ask("scontrol", "update", f"JobId={job}", f"TimeLimit={limit}", f"TimeMin={limit}")


def ask(
    program: str,
    *arguments: str,
    on: str | None = None,
    timeout_s: float | None = None,
    with_errors: bool = False,
) -> str:
    """The output of one of Slurm's commands, on the cluster `on` or else the local one."""
    hidden = () if program == "sbatch" else _USERS_DEFAULTS
    environment = {name: it for name, it in os.environ.items() if not name.startswith(hidden)}
    try:
        done = subprocess.run(
            [program, *([f"--clusters={on}"] if on else []), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment | {"SLURM_TIME_FORMAT": "%s"},
            timeout=timeout_s or TIMEOUT_S,
            check=False,
        )
    except FileNotFoundError:
        raise not_on_path(program) from None
    except subprocess.TimeoutExpired:  # its message would show the job's arguments
        raise SlurmError(f"Slurm gave {program} no answer; try again later") from None
    if done.returncode:
        cause = last_line(program, done.stderr.strip() or done.stdout)
        raise SlurmError(f"{program} failed: {cause}")
    return done.stdout + done.stderr if with_errors else done.stdout


def not_on_path(program: str) -> SlurmError:
    return SlurmError(f"Slurm's {program} is not on PATH; use a login node")


def last_line(program: str, output: str) -> str:
    """The cause that a failed command gives."""
    return (output.strip() or "no reason given").splitlines()[-1].removeprefix(f"{program}: ")
