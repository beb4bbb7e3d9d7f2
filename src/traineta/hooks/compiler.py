"""The hook in `torch.compile`, which keeps it from compiling the other hooks."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from . import inputs
from .seams import Hook
from .wrappers import HIDDEN_FILE


def hook_compiler(trace_rules: Any, hook: Hook) -> None:
    """Adds our files to those that it runs as they are, or each would break the graph anew."""
    if not hasattr(trace_rules, "SKIP_DIRS"):  # before PyTorch 2.3
        return
    package = Path(__file__).parents[1]
    trace_rules.SKIP_DIRS.extend([f"{package.as_posix()}/", HIDDEN_FILE])
    trace_rules._recompile_re()
    inputs.is_compiling = sys.modules["torch"].compiler.is_dynamo_compiling
