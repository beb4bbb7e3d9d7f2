"""The ways to forecast that `method=` can name."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from traineta.forecast.time_left import Timer, by_legs, by_recent_speed
from traineta.stopping.question import StopForecaster


@dataclass(frozen=True)
class Method:
    name: str
    stop: StopForecaster
    timer: Timer


def _auto() -> Method:
    return Method("auto", _dong_luo().stop, by_legs)


def _dong_luo() -> Method:
    from traineta.stopping.dong_luo import DongLuo  # SciPy is slow to load

    return Method("dong-luo", DongLuo(), by_recent_speed)


METHODS: dict[str, Callable[[], Method]] = {"auto": _auto, "dong-luo": _dong_luo}


def method_named(name: str | os.PathLike[str]) -> Method:
    if name not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}; got {name!r}")
    return METHODS[str(name)]()
