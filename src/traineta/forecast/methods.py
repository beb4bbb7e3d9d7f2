"""The ways to forecast that `method=` can name."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from traineta.forecast import model
from traineta.forecast.time_left import Timer, by_legs, by_recent_speed
from traineta.stopping.question import StopForecaster


@dataclass(frozen=True)
class Method:
    name: str
    stop: StopForecaster
    timer: Timer
    uses_history: bool


def _learned(name: str, fitted: model.Model) -> Method:
    return Method(name, fitted.stop, partial(by_legs, fitted.spread), uses_history=True)


def _dong_luo() -> Method:
    from traineta.stopping.dong_luo import DongLuo  # SciPy is slow to load

    return Method("dong-luo", DongLuo(), by_recent_speed, uses_history=False)


METHODS: dict[str, Callable[[], Method]] = {
    "auto": lambda: _learned("auto", model.shipped()),
    "dong-luo": _dong_luo,
}


def method_named(name: str | os.PathLike[str]) -> Method:
    wanted = f"method must be {', '.join(map(repr, METHODS))} or the path of a fitted model"
    if not isinstance(name, str | os.PathLike):
        raise TypeError(f"{wanted}; got {name!r}")
    if name in METHODS:
        return METHODS[str(name)]()
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise ValueError(f"{wanted}; there is no file {os.fspath(name)!r}")
    return _learned(str(path), model.load(path))
