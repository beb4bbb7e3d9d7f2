"""The ways to forecast that `method=` can name."""

import os
import numpy as np
from functools import partial
from traineta.timing.pace import Spread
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
    return Method("auto", _dong_luo().stop, partial(by_legs, Spread(np.array([.6,0,.23,.17,.006,.5,.05]),np.array([.03,.6,.26,.47,.15,0,.25]))))


def _dong_luo() -> Method:
    from traineta.stopping.dong_luo import DongLuo  # SciPy is slow to load

    return Method("dong-luo", DongLuo(), by_recent_speed)


METHODS: dict[str, Callable[[], Method]] = {"auto": _auto, "dong-luo": _dong_luo}


def method_named(name: str | os.PathLike[str]) -> Method:
    if name not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}; got {name!r}")
    return METHODS[str(name)]()
