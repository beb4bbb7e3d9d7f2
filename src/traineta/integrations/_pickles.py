"""What a pickled callback holds: its keywords as plain data, so that classes are free to move.

Commit 6880d76 pickled whole objects of ours. Their names are kept here, so that those still load.
"""

import importlib
import sys
from types import ModuleType, SimpleNamespace
from typing import Any

from traineta.runtime.options import Keywords, Options

_GONE = {
    "traineta.live.options": ["Options"],
    "traineta.live.guard": ["Guard"],
    "traineta.live.checkpoint": ["Checks"],
    "traineta.run.events": ["Resumed"],
    "traineta.forecast.monitored": ["by_laps"],
}
_RENAMED = {
    "traineta.forecast.time_left": ["by_legs"],
    "traineta.stopping.learned": ["Learned"],
    "traineta.timing.pace": ["Spread"],
}


class _Released(SimpleNamespace):
    """Takes the attributes of any object whose class is no longer where 6880d76 had it."""


def plain_keywords(options: Options) -> Keywords:
    """The keywords that give these options again."""
    return {
        "time_limit": options.time_limit_s,
        "method": options.method.name,
        "lr_plan": options.lr_plan,
        "name": options.name,
        "record": options.record,
        "display": options.display,
        "on_forecast": options.on_forecast,
        "clock": options.clock,
    }


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes of an unpickled callback, as they are today."""
    if "_options" not in state:
        return state
    kept = {name: value for name, value in state.items() if not isinstance(value, _Released)}
    return kept | {"_keywords": plain_keywords(state["_options"])}


def _keep_released_names() -> None:
    for name, members in (_GONE | _RENAMED).items():
        module = importlib.import_module(name) if name in _RENAMED else ModuleType(name)
        for member in members:
            vars(sys.modules.setdefault(name, module)).setdefault(member, _Released)


_keep_released_names()
