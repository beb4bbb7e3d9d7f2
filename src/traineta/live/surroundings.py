"""What the process can tell of itself."""

import os
import sys
from pathlib import Path


def is_disabled() -> bool:
    return os.environ.get("TRAINETA_DISABLE", "").lower() not in ("", "0", "false", "no")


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
    project = next((path for path in script.parents if (path / ".git").exists()), script.parent)
    stem = script.parent.name if script.stem == "__main__" else script.stem
    return f"{project.name}/{stem}"
