"""Where records are kept."""

import hashlib
import os
import re
from pathlib import Path

from platformdirs import user_data_path

SCRIPT_SUFFIXES = (".py", ".jl", ".r", ".lua", ".sh", ".bash", ".sbatch", ".slurm", ".job", ".sub")


def home() -> Path:
    """The folder that holds all that traineta keeps."""
    return Path(os.environ.get("TRAINETA_HOME") or user_data_path("traineta")).expanduser()


def journals() -> Path:
    """The folder of all journals."""
    return home() / "runs"


def live_reports() -> Path:
    """Where the processes of a job on several nodes report to each other."""
    return home() / "live"


def aliases(name: str) -> list[str]:
    """All names of a workload. 6880d76 kept a script's suffix in the names of commands."""
    stem = without_suffix(name)
    return list(dict.fromkeys([name, stem, *(stem + suffix for suffix in SCRIPT_SUFFIXES)]))


def without_suffix(name: str) -> str:
    """A script's name as its workload's."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122  # a name need not be a valid path
    return stem if suffix.lower() in SCRIPT_SUFFIXES else name


def journal_folder(name: str) -> Path:
    """A folder to each workload, so that finding its runs takes no longer as others pile up."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return journals() / f"{readable or 'run'}-{digest}"
