"""Checks of what users pass in, with errors that say what to pass."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def whole_number(name: str, value: object, least: int) -> int:
    """Accepts `1e5` too, since that is how people write step counts."""
    wanted = f"{name} must be a whole number, {least} or more; got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(wanted)
    if not (isinstance(value, Integral) or float(value).is_integer()) or value < least:
        raise ValueError(wanted)
    return math.floor(value)


def amount(name: str, value: object) -> float:
    wanted = f"{name} must be a finite number, 0 or more; got {value!r}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(wanted)
    if not 0 <= float(value) < math.inf:
        raise ValueError(wanted)
    return float(value)


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def optional(name: str, value: object, accepted: bool, wanted: str) -> None:
    if value is not None and not accepted:
        raise TypeError(f"{name} must be {wanted}, or None; got {value!r}")
