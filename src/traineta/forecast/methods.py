"""The ways to forecast that `method=` and `--method` can name."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from traineta.errors import TrainetaError, WrongTypeError, logger
from traineta.forecast import model
from traineta.forecast.stopping.dong_luo import DongLuo
from traineta.forecast.stopping.query import StopForecaster
from traineta.forecast.time_left import Timer, by_io_etem, by_phases, by_recent_speed
from traineta.forecast.timing.alike_parts import PartsModel


@dataclass(frozen=True)
class Method:
    """A forecaster of the stop, and a way to turn the work that is left into seconds."""

    name: str
    stop: StopForecaster
    timer: Timer
    uses_history: bool
    parts: PartsModel


def _learned(name: str, fitted: model.Model) -> Method:
    timer = functools.partial(by_phases, fitted.range_model)
    return Method(name, fitted.stop, timer, uses_history=True, parts=fitted.parts)


def _dong_luo() -> Method:
    parts = model.shipped().parts
    return Method("dong-luo", DongLuo(), by_recent_speed, uses_history=False, parts=parts)


METHODS: dict[str, Callable[[], Method]] = {
    "auto": lambda: _learned("auto", model.shipped()),
    "dong-luo": _dong_luo,
}


def method_named(name: str | os.PathLike[str]) -> Method:
    """The method that `method=` names: one of `METHODS`, or the file of a fitted model."""
    wanted = f"method must be {', '.join(map(repr, METHODS))} or the path of a fitted model"
    if not isinstance(name, str | os.PathLike):
        raise WrongTypeError(f"{wanted}; got {name!r}")
    if name in METHODS:
        return METHODS[str(name)]()
    path = Path(name).expanduser().absolute()
    if not path.is_file():
        raise TrainetaError(f"{wanted}; there is no file {os.fspath(name)!r}")
    return _learned(str(path), model.load(path))


@functools.lru_cache(maxsize=8)
def recorded_method(name: str) -> Method:
    """The method that a command or a journal names, or the default if that model's file is gone."""
    # I/O-ETEM needs the reads of a command, so `method=` does not offer it.
    if name == "io-etem":
        return replace(METHODS["auto"](), name=name, timer=by_io_etem)
    try:
        return method_named(name)
    except (TrainetaError, OSError) as error:
        logger.debug("assumed the default method, since %s", error)
        return METHODS["auto"]()
