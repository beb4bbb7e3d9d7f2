"""Keeps pickled callbacks loadable, as within a saved XGBoost model.

A callback is pickled with its keywords as plain data, so that classes are free to move. Release
6880d76 pickled whole objects of ours, so their names are kept here.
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

# Every name that 6880d76 could pickle in a callback, but for the callbacks' own.
RELEASED_NAMES = {
    "traineta.forecast.methods": ["Method"],
    "traineta.forecast.monitored": ["by_laps"],
    "traineta.forecast.time_left": ["by_legs", "by_recent_speed"],
    "traineta.live.checkpoint": ["Checks"],
    "traineta.live.guard": ["Guard"],
    "traineta.live.options": ["Options"],
    "traineta.run.events": ["Resumed"],
    "traineta.stopping.counters": ["Anchor", "Ratchet", "Window"],
    "traineta.stopping.dong_luo": ["DongLuo"],
    "traineta.stopping.learned": ["Learned"],
    "traineta.stopping.network": ["Ensemble"],
    "traineta.stopping.rules": ["Patience", "Stopper"],
    "traineta.timing.pace": ["Spread"],
}
_LATER_OPTIONS = {"max_time_s": None, "notify": None}


class _Released(SimpleNamespace):
    """Takes the attributes of any object whose class is no longer where 6880d76 had it."""


class _Call:
    """Stands in a pickle for the result of a call, which is made when the pickle is loaded."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._function = function
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self._function, self._arguments


class ClassIfInstalled(_Call):
    """Stands in a pickle for a class of ours. Where traineta is absent, it loads as `otherwise`."""

    def __init__(self, ours: type, otherwise: type) -> None:
        names = [f"{kind.__module__}:{kind.__name__}" for kind in (otherwise, ours)]
        is_installed = _Call(bool, _Call(importlib.util.find_spec, "traineta"))
        name = _Call(operator.getitem, names, is_installed)
        super().__init__(pkgutil.resolve_name, name)
        self._ours = ours

    def __call__(self) -> object:
        """Makes an instance. `copy` calls this in place of the class."""
        return self._ours()


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an unpickled callback, as they are today."""
    if "_options" not in state:
        return state
    attributes = {name: value for name, value in state.items() if not isinstance(value, _Released)}
    # LightGBM's callback kept its stoppers here.
    attributes.pop("_watched", None)
    options: Any = _Released(**_LATER_OPTIONS | vars(state["_options"]))
    attributes["_keywords"] = plain_keywords(options)
    return attributes


def _module_or_stand_in(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        return sys.modules.setdefault(name, ModuleType(name))


def _restore_released_names() -> None:
    """Puts a stand-in at each released name that is gone, where `pickle` will look for it."""
    for module_name, members in RELEASED_NAMES.items():
        module = _module_or_stand_in(module_name)
        for member in members:
            if not hasattr(module, member):
                setattr(module, member, _Released)


_restore_released_names()
