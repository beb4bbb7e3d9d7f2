"""What a pickled callback holds: its keywords as plain data, so that classes are free to move.

Commit 6880d76 pickled whole objects of ours. Their names are kept here, so that those still load.
"""

import importlib
import importlib.util
import operator
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from traineta.session.options import plain_keywords

_GONE = {
    "traineta.live.options": ["Options"],
    "traineta.live.guard": ["Guard"],
    "traineta.live.checkpoint": ["Checks"],
    "traineta.run.events": ["Resumed"],
    "traineta.forecast.monitored": ["by_laps"],
    "traineta.stopping.counters": ["AnchorCount", "RatchetCount", "WindowCount"],
}
_RENAMED = {
    "traineta.forecast.time_left": ["by_legs"],
    "traineta.stopping.learned": ["Learned"],
    "traineta.timing.pace": ["Spread"],
}
_LATER_OPTIONS = "max_time_s", "notify"


class _Released(SimpleNamespace):
    """Takes the attributes of any object whose class is no longer where 6880d76 had it."""


class _Call:
    """Stands in a pickle for the result of a call, which is made when the pickle is loaded."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._reduced = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._reduced


class ClassIfInstalled(_Call):
    """Stands in a pickle for a class of ours. Where traineta is absent, it loads as `otherwise`."""

    def __init__(self, ours: type, otherwise: type) -> None:
        names = [f"{kind.__module__}:{kind.__name__}" for kind in (otherwise, ours)]
        is_installed = _Call(bool, _Call(importlib.util.find_spec, "traineta"))
        super().__init__(pkgutil.resolve_name, _Call(operator.getitem, names, is_installed))
        self._ours = ours

    def __call__(self) -> object:
        return self._ours()  # `copy` calls this in place of the class


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an unpickled callback, as they are today."""
    if "_options" not in state:
        return state
    kept = {name: value for name, value in state.items() if not isinstance(value, _Released)}
    options: Any = _Released(**dict.fromkeys(_LATER_OPTIONS) | vars(state["_options"]))
    return kept | {"_keywords": plain_keywords(options)}


def _keep_released_names() -> None:
    for name, members in (_GONE | _RENAMED).items():
        module = importlib.import_module(name) if name in _RENAMED else ModuleType(name)
        for member in members:
            vars(sys.modules.setdefault(name, module)).setdefault(member, _Released)


_keep_released_names()
