"""Our imports of the standard library, where the script has a module of the same name."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import TypeVar

    Loaded = TypeVar("Loaded")

_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def past_the_scripts_modules(load: Callable[[], Loaded]) -> Loaded:
    """Calls `load`, whose imports neither run a module beside the script nor take its name."""
    folder = sys.path[0] if sys.path else _STANDARD_LIBRARY
    names = _standard_names_in(folder or os.curdir)
    if not names:
        return load()
    scripts_modules = _pop_modules(names)
    del sys.path[0]
    try:
        return load()
    finally:
        sys.path.insert(0, folder)
        _pop_modules(names)
        sys.modules.update(scripts_modules)


def _standard_names_in(folder: str) -> set[str]:
    """The modules and packages in a folder that the standard library has too."""
    if folder == _STANDARD_LIBRARY:
        return set()
    try:
        shared = _stems(folder) & _stems(_STANDARD_LIBRARY)
    except OSError:
        return set()
    return {name for name in shared if _is_module(f"{folder}/{name}")}


def _stems(folder: str) -> set[str]:
    return {name.removesuffix(".py") for name in os.listdir(folder)}


def _is_module(stem: str) -> bool:
    return os.path.isfile(f"{stem}.py") or os.path.isfile(f"{stem}/__init__.py")


def _pop_modules(packages: set[str]) -> dict[str, ModuleType]:
    """Removes these packages and their submodules from `sys.modules`."""
    names = [name for name in list(sys.modules) if name.partition(".")[0] in packages]
    return {name: sys.modules.pop(name) for name in names}
