"""Where records are kept."""

import hashlib
import os
import re
from pathlib import Path

from platformdirs import user_data_path


def home() -> Path:
    return Path(os.environ.get("TRAINETA_HOME") or user_data_path("traineta")).expanduser()


def journals() -> Path:
    return home() / "runs"


def live_reports() -> Path:
    """Where the processes of a job on several nodes report to each other."""
    return home() / "live"


def journal_folder(name: str) -> Path:
    """A folder to each workload, so that finding its runs takes no longer as others pile up."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return journals() / f"{readable or 'run'}-{digest}"
