"""Checks of what users pass in, with errors that say what to pass."""

from __future__ import annotations

import math
from collections.abc import Collection
from datetime import timedelta
from numbers import Integral, Real

from .errors import TrainetaError, WrongTypeError


def whole_number(name: str, value: object, least: int) -> int:
    """Accepts `1e5` too, since that is how people write step counts."""
    wanted = f"{name} must be a whole number, {least} or more; got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongTypeError(wanted)
    if not (isinstance(value, Integral) or float(value).is_integer()) or value < least:
        raise TrainetaError(wanted)
    return math.floor(float(value))


def count_or_none(name: str, value: object) -> int | None:
    return None if value is None else whole_number(name, value, 1)


def count_within_cap(name: str, value: object, cap_name: str, cap: int | None) -> int:
    done = whole_number(name, value, 0)
    if cap is not None and done > cap:
        raise TrainetaError(f"{name} must be at most {cap_name}, {cap}; got {done}")
    return done


def amount(name: str, value: object) -> float:
    wanted = f"{name} must be a finite number, 0 or more; got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongTypeError(wanted)
    if not 0 <= float(value) < math.inf:
        raise TrainetaError(wanted)
    return float(value)


def positive(name: str, value: object, wanted: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongTypeError(f"{name} must be {wanted}; got {value!r}")
    if not 0 < float(value) < math.inf:
        raise TrainetaError(f"{name} must be {wanted}; got {value!r}")
    return float(value)


def duration(name: str, value: object) -> float:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    return positive(name, seconds, "a number of seconds or a timedelta, above 0")


def switch(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise WrongTypeError(f"{name} must be True or False; got {value!r}")


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise TrainetaError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def optional(name: str, value: object, accepted: bool, wanted: str) -> None:
    if value is not None and not accepted:
        raise WrongTypeError(f"{name} must be {wanted}, or None; got {value!r}")
