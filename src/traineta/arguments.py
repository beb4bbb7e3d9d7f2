"""Checks of what users pass in, with errors that say what to pass."""

from __future__ import annotations

import math
from collections.abc import Collection
from datetime import timedelta
from numbers import Integral, Real

from .errors import TrainetaError, WrongTypeError


def whole_number(name: str, value: object, least: int) -> int:
    """The value as an int, `least` or more. `1e5` will do, as people write step counts so."""
    wanted = f"{name} must be a whole number, {least} or more; got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongTypeError(wanted)
    is_whole = isinstance(value, Integral) or float(value).is_integer()
    if not is_whole or value < least:
        raise TrainetaError(wanted)
    return math.floor(float(value))


def count_or_none(name: str, value: object) -> int | None:
    """The value as an int, 1 or more; or None."""
    return None if value is None else whole_number(name, value, 1)


def count_within_cap(name: str, value: object, cap_name: str, cap: int | None) -> int:
    """The value as an int, from 0 to the cap if there is one."""
    done = whole_number(name, value, 0)
    if cap is not None and done > cap:
        raise TrainetaError(f"{name} must be at most {cap_name}, {cap}; got {done}")
    return done


def amount(name: str, value: object) -> float:
    """The value as a finite float, 0 or more."""
    wanted = f"{name} must be a finite number, 0 or more; got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongTypeError(wanted)
    if not 0 <= float(value) < math.inf:
        raise TrainetaError(wanted)
    return float(value)


def positive(name: str, value: object, wanted: str) -> float:
    """The value as a finite float above 0. `wanted` says so in the words of the error."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongTypeError(f"{name} must be {wanted}; got {value!r}")
    if not 0 < float(value) < math.inf:
        raise TrainetaError(f"{name} must be {wanted}; got {value!r}")
    return float(value)


def duration(name: str, value: object) -> float:
    """The seconds of a number or a timedelta, above 0."""
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return positive(name, seconds, "a number of seconds or a timedelta, above 0")


def switch(name: str, value: object) -> None:
    """Refuses anything but True and False."""
    if not isinstance(value, bool):
        raise WrongTypeError(f"{name} must be True or False; got {value!r}")


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    """Refuses anything but one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise TrainetaError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def optional(name: str, value: object, accepted: bool, wanted: str) -> None:
    """Refuses a value that is neither None nor `accepted` by the caller's own test."""
    if value is not None and not accepted:
        raise WrongTypeError(f"{name} must be {wanted}, or None; got {value!r}")
