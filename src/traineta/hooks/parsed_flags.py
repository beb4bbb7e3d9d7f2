"""The hook in argparse, which tells a script's cap and patience, also where they are defaults."""

from __future__ import annotations

from ..portable.settings import flattened, known_settings
from .stated import tell_settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .seams import Hook


def hook_argparse(argparse: Any, hook: Hook) -> None:
    """Reports the known settings among the flags that any parser has read."""

    def parsed(result: tuple[Any, ...], /, *_: Any, **__: Any) -> None:
        flags = getattr(result[0], "__dict__", {})
        tell_settings(hook, known_settings(flattened(flags)))

    hook.after(argparse.ArgumentParser, "parse_known_args", parsed)
