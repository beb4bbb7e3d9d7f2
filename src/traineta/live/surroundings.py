"""What the process can tell of itself."""

import os
import sys
from pathlib import Path

MONITOR, PARTIAL_RUN = "TRAINETA_MONITOR", "TRAINETA_PARTIAL_RUN"


def is_disabled() -> bool:
    return os.environ.get("TRAINETA_DISABLE", "").lower() not in ("", "0", "false", "no")


def monitor_folder() -> Path | None:
    """Where to report to the traineta command that runs this process, if it is on this machine."""
    folder = os.environ.get(MONITOR)
    return Path(folder) if folder and Path(folder).is_dir() else None


def is_partial_run() -> bool:
    return os.environ.get(PARTIAL_RUN) == "1"


def is_rank_zero() -> bool:
    """Asks no other process, and imports no framework."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return bool(distributed.get_rank() == 0)
    return os.environ.get("RANK", "0") in ("", "0")


def workload_name() -> str:
    """The project's folder and the script or notebook, such as "vision/train"."""
    main = getattr(sys.modules["__main__"], "__file__", None)
    script = Path(main or os.environ.get("JPY_SESSION_NAME") or "interactive").resolve()
    stem = script.parent.name if script.stem == "__main__" else script.stem
    return f"{project_of(script).name}/{stem}"


def project_name() -> str:
    """The repository that the working folder is in, or else that folder."""
    return project_of(Path.cwd() / "any").name


def project_of(file: Path) -> Path:
    return next((path for path in file.parents if (path / ".git").exists()), file.parent)
