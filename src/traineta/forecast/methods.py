"""The ways to forecast that `method=` can name."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from traineta.errors import TrainetaError, WrongTypeError
from traineta.forecast import model
from traineta.forecast.monitored import TraceTimer, by_io_etem, by_laps
from traineta.forecast.time_left import Timer, by_phases, by_recent_speed
from traineta.stopping.query import StopForecaster


@dataclass(frozen=True)
class Method:
    name: str
    stop: StopForecaster
    timer: Timer
    trace_timer: TraceTimer  # for a run that is monitored from outside
    uses_history: bool


def _learned(name: str, fitted: model.Model) -> Method:
    timers = partial(by_phases, fitted.range_model), partial(by_laps, fitted.range_model)
    return Method(name, fitted.stop, *timers, uses_history=True)


def _dong_luo() -> Method:
    from traineta.stopping.dong_luo import DongLuo  # SciPy is slow to load

    return replace(
        METHODS["auto"](),
        name="dong-luo",
        stop=DongLuo(),
        timer=by_recent_speed,
        uses_history=False,
    )


def io_etem() -> Method:
    """It needs a monitor, so only the commands offer it."""
    return replace(METHODS["auto"](), name="io-etem", trace_timer=by_io_etem)


METHODS: dict[str, Callable[[], Method]] = {
    "auto": lambda: _learned("auto", model.shipped()),
    "dong-luo": _dong_luo,
}


def method_named(name: str | os.PathLike[str]) -> Method:
    wanted = f"method must be {', '.join(map(repr, METHODS))} or the path of a fitted model"
    if not isinstance(name, str | os.PathLike):
        raise WrongTypeError(f"{wanted}; got {name!r}")
    if name in METHODS:
        return METHODS[str(name)]()
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise TrainetaError(f"{wanted}; there is no file {os.fspath(name)!r}")
    return _learned(str(path), model.load(path))
