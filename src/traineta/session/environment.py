"""What the process can tell of itself, from its environment."""

import contextlib
import os
import platform
import sys
from pathlib import Path

from traineta.cluster import slurm
from traineta.errors import is_on
from traineta.forecast.state.place import Place
from traineta.history.pid_space import pid_namespace
from traineta.hooks.install import MONITOR
from traineta.portable.ranks import count_in
from traineta.views.notify import receivers

PARTIAL_RUN = "TRAINETA_PARTIAL_RUN"
COMMENT = "TRAINETA_SLURM_COMMENT"
TIGHTEN = "TRAINETA_SLURM_TIGHTEN"


def is_disabled() -> bool:
    return is_on("TRAINETA_DISABLE")


def is_train_job() -> bool:
    """Whether this is a pod of a Kubeflow TrainJob that takes reports."""
    return bool(os.environ.get("KUBEFLOW_TRAINER_SERVER_URL"))


def user() -> str:
    """The user's login name, or an empty string if no variable holds it."""
    for variable in ("USER", "LOGNAME", "USERNAME"):
        if name := os.environ.get(variable):
            return name
    return ""


def place() -> Place:
    """The machine, process and Slurm job of a run that starts here."""
    return Place(
        host=platform.node(),
        user=user(),
        pid=os.getpid(),
        slurm_job=slurm.own_job(),
        restarts=count_in("SLURM_RESTART_COUNT") or 0,
        is_monitored=monitor_folder() is not None,
        pid_namespace=pid_namespace(),
        array_tasks=count_in("SLURM_ARRAY_TASK_COUNT"),
        notifies=bool(os.environ.get(receivers.VARIABLE)),
    )


def monitor_folder() -> Path | None:
    """Where to report to the traineta command that runs this process, if it is on this machine."""
    folder = os.environ.get(MONITOR)
    if folder and Path(folder).is_dir():
        return Path(folder)
    return None


def is_partial_run() -> bool:
    """Whether this process is in the short run by which `traineta estimate` times a job."""
    return os.environ.get(PARTIAL_RUN) == "1"


def names_a_database() -> bool:
    return bool(os.environ.get("TRAINETA_DATABASE"))


def node_count() -> int:
    """The number of nodes of the Slurm step or job that this process is in."""
    return count_in("SLURM_STEP_NUM_NODES", "SLURM_JOB_NUM_NODES") or 1


def main_script() -> str | None:
    """The file that Python was started with; None in a notebook, or with `-c`."""
    return getattr(sys.modules["__main__"], "__file__", None)


def _notebook() -> str | None:
    """The notebook's file, as VS Code or Jupyter tells it."""
    in_vs_code = getattr(sys.modules["__main__"], "__vsc_ipynb_file__", None)
    return in_vs_code or os.environ.get("JPY_SESSION_NAME")


def workload_name(script: Path | None = None) -> str:
    """The project's folder and the script, such as "vision/train"; by default this process's."""
    if script is None:
        script = Path(main_script() or _notebook() or "interactive")
    with contextlib.suppress(OSError):  # the working folder may be gone
        script = script.resolve()
    stem = script.parent.name if script.stem == "__main__" else script.stem
    return f"{project_folder(script).name}/{stem}"


def project_name() -> str:
    """The repository that the working folder is in, or else that folder."""
    try:
        return project_folder(Path.cwd() / "any").name
    except FileNotFoundError:  # the working folder is gone
        return "unknown"


def project_folder(file: Path) -> Path:
    """The repository that a file is in, or else its folder."""
    for folder in file.parents:
        if (folder / ".git").exists():
            return folder
    return file.parent
