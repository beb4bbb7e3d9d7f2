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
# A job in any other state, such as STOPPED, STAGE_OUT or REQUEUE_HOLD, may yet go on.
END_STATES = frozenset(
    {
        "BOOT_FAIL",
        "CANCELLED",
        "COMPLETED",
        "DEADLINE",
        "FAILED",
        "NODE_FAIL",
        "OUT_OF_MEMORY",
        "PREEMPTED",
        "TIMEOUT",
    }
)
# Times as POSIX seconds, and lists of tasks whole, which are otherwise cut at 64 characters.
_OUTPUT_SETTINGS = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
_ALWAYS_EXPORTED = "SLURM_"  # a variable that starts so reaches the job whatever its --export
# The user's defaults for these commands would change what they show, or the cluster that they ask.
_USERS_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SCONTROL_", "SLURM_CLUSTERS")

# A line of squeue for a running job, such as "1700000000 1700003600 1:00:00 gpu[01-02] (null)".
_RUNNING_PART = re.compile(
    r"^(?P<start>\d+) (?P<end>\S+) (?P<limit>\S+) (?P<nodes>\S+) (?P<comment>.*)", re.MULTILINE
)
# The option in a command line such as "sbatch --signal=B:USR1@600 job.sh".
_SIGNAL_OPTION = re.compile(r" --sig\w*[= ](\S+)")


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
    array = environment.get("SLURM_ARRAY_JOB_ID")
    task = environment.get("SLURM_ARRAY_TASK_ID")
    job = environment.get("SLURM_JOB_ID", "")
    if array and task:
        job = f"{array}_{task}"
    return job if re.fullmatch(r"\d+(_\d+)?", job) else None


def always_exported(variables: Mapping[str, str]) -> dict[str, str]:
    """These variables, each also under a name that passes even --export=NONE."""
    renamed = {_ALWAYS_EXPORTED + name: value for name, value in variables.items()}
    return {**variables, **renamed}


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
    """Whether the controller of a cluster that the job may go to answers."""
    try:
        require_controller(request)
    except SlurmError:
        return False
    return True


def query_allocation(job: str) -> Allocation:
    """What the job holds now, with all the parts of a heterogeneous one.

    In a container that has none of Slurm's commands, a recent Slurm's variables still tell.
    """
    began = os.environ.get("SLURM_JOB_START_TIME", "")
    ends = os.environ.get("SLURM_JOB_END_TIME", "")
    if began.isdecimal() and ends.isdecimal() and not shutil.which("squeue"):
        return Allocation(int(began), int(ends), [], "", _signal_lead_s(job, int(began)))
    listing = ask("squeue", "--noheader", "--jobs", job, "--sort=i", "--format=%S %e %l %N %k")
    parts = list(_RUNNING_PART.finditer(listing))
    if not parts:
        raise SlurmError(f"Slurm does not list job {job} as running")
    start = int(parts[0]["start"])
    comment = parts[0]["comment"]
    deadlines = [
        int(part["end"])
        for part in parts
        if part["end"].isdecimal() and part["limit"] != "UNLIMITED"
    ]
    nodes = ",".join(part["nodes"] for part in parts)
    hosts = ask("scontrol", "show", "hostnames", nodes).split()
    return Allocation(
        began=start,
        ends=min(deadlines, default=None),
        hosts=list(dict.fromkeys(hosts)),
        comment="" if comment == "(null)" else comment,
        signal_lead_s=_signal_lead_s(job, start) if deadlines else 0.0,
    )


def _signal_lead_s(job: str, began: float) -> float:
    """The longest lead of any --signal that the job was given. Slurm itself shows none.

    It may be in the script, in a variable, or on the command line, which only accounting keeps.
    """
    options = [os.environ.get(f"{prefix}SBATCH_SIGNAL", "") for prefix in ("", _ALWAYS_EXPORTED)]
    with contextlib.suppress(SlurmError):
        options += _SIGNAL_OPTION.findall(_submit_line(job, began))
    leads = [signal_lead_s(option) for option in options]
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


def working_folders() -> dict[str, str]:
    """The folder of each of this user's jobs that run or have lately ended, by its id."""
    states = ",".join(sorted({"RUNNING", "COMPLETING", "SUSPENDED", "STOPPED", *END_STATES}))
    listing = ask("squeue", "--me", "--noheader", "--array", f"--states={states}", "--format=%i %Z")
    return dict(line.split(" ", 1) for line in listing.splitlines() if " " in line)


def running_jobs() -> list[str]:
    """The ids of this user's running jobs."""
    return ask("squeue", "--me", "--noheader", "--array", "--states=RUNNING", "--format=%i").split()


def batch_script(job: str) -> str:
    """The script that a job was submitted with."""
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
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    cluster_options = [f"--clusters={on}"] if on else []
    try:
        process = subprocess.run(
            [program, *cluster_options, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=environment | _OUTPUT_SETTINGS,
            timeout=timeout_s or TIMEOUT_S,
            check=False,
        )
    except FileNotFoundError:
        raise not_on_path(program) from None
    except subprocess.TimeoutExpired:  # its message would show the job's arguments
        raise SlurmError(f"Slurm gave {program} no answer; try again later") from None
    if process.returncode:
        cause = last_line(program, process.stderr.strip() or process.stdout)
        raise SlurmError(f"{program} failed: {cause}")
    return process.stdout + process.stderr if with_errors else process.stdout


def not_on_path(program: str) -> SlurmError:
    """The error for a command of Slurm's that is not installed here."""
    return SlurmError(f"Slurm's {program} is not on PATH; use a login node")


def last_line(program: str, output: str) -> str:
    """The cause that a failed command gives."""
    lines = output.strip().splitlines()
    if not lines:
        return "no reason given"
    return lines[-1].removeprefix(f"{program}: ")
