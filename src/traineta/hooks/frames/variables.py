"""Variables and attributes, read from where they are stored: no property or method is called."""

from __future__ import annotations

import sys
from sys import getrefcount

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_IS_A_FUNCTION = 0x01  # a flag of its code
_COPIES_LOCALS = sys.version_info < (3, 13)
# Where OmegaConf, W&B, ml_collections and home-made wrappers keep their settings.
_INSIDES = ("_content", "_items", "_fields", "_config", "_cfg_dict", "_data", "data", "_modules")
_SLOT = type(type.__dict__["__basicsize__"])
_PLAIN_DESCRIPTORS = (_SLOT, type(type.__dict__["__dict__"]))
_mro_of = type.__dict__["__mro__"].__get__
_vars_of_class = type.__dict__["__dict__"].__get__


class UnreadableError(Exception):
    """A value cannot be had without running the script's code."""


class Scope:
    """The names that a frame sees. It holds their values, so it must not outlive a look."""

    def __init__(self, names: dict[str, Any], frame: FrameType | None = None) -> None:
        self.names = names
        self._frame = frame

    @classmethod
    def of(cls, frame: FrameType, is_shared: bool) -> Scope:
        """Before Python 3.13, reading a function's locals leaves a copy that keeps them alive.

        So that is cleared. Where it `is_shared`, with a debugger or the script, it is not made.
        """
        code = frame.f_code
        if not (code.co_flags & _IS_A_FUNCTION and _COPIES_LOCALS):
            return cls(frame.f_locals, frame)
        if is_shared:
            return cls({}, frame)
        copy = frame.f_locals
        names = copy.copy()
        if getrefcount(copy) <= 3:  # the frame's, ours, and the call's
            copy.clear()
        return cls(names, frame)

    def having(self, name: str, value: object) -> Scope:
        return Scope({**self.names, name: value}, self._frame)

    def value_of(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        frame = self._frame
        if frame is None or name not in frame.f_globals:
            raise UnreadableError
        code = frame.f_code
        if name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
            raise UnreadableError
        return frame.f_globals[name]


def is_a(value: object, *kinds: type) -> bool:
    """As `isinstance`, which might ask the value for its `__class__`."""
    return issubclass(type(value), kinds)


def classes_of(value: Any) -> tuple[type, ...]:
    classes: tuple[type, ...] = _mro_of(value if is_a(value, type) else type(value))
    return classes


def members_of(kind: type) -> dict[str, Any]:
    members: dict[str, Any] = _vars_of_class(kind)
    return members


def package_of(value: object) -> str:
    """The top package in which the value's class is defined."""
    return str(type.__dict__["__module__"].__get__(type(value))).partition(".")[0]


def attribute(owner: Any, name: str) -> Any:
    """An attribute that is stored: in the object, its class, or the settings that it wraps."""
    own = _own_variables(owner)
    if name in own:
        return _unwrapped(own[name])
    for kind in classes_of(owner):
        if name in members_of(kind):
            member = members_of(kind)[name]
            if type(member) is _SLOT or type(member).__name__ == "_tuplegetter":
                return _stored_by(member, owner)
            if not any("__get__" in members_of(base) for base in classes_of(member)):
                return member
            break
    return entry(owner, name)


def entry(owner: Any, key: Any) -> Any:
    """What a dict, a list, or a wrapper of settings holds under a key."""
    if is_a(owner, list, tuple) and type(key) is int:
        items = list.copy(owner) if is_a(owner, list) else tuple(tuple.__iter__(owner))
        if -len(items) <= key < len(items):
            return _unwrapped(items[key])
    own = _own_variables(owner)
    holders: list[Any] = [owner, *map(own.get, _INSIDES)]
    for holder in holders:
        if is_a(holder, dict) and dict.__contains__(holder, key):
            return _unwrapped(dict.__getitem__(holder, key))
    raise UnreadableError


def number(value: Any) -> float:
    """A plain or NumPy number. A tensor is not read, since it may lie on a device."""
    if type(value) in (int, float, bool):
        return value  # type: ignore[no-any-return]
    if package_of(value) == "numpy" and type(value).__name__.startswith(("int", "float")):
        return value.item()  # type: ignore[no-any-return]
    raise UnreadableError


def _own_variables(owner: Any) -> dict[str, Any]:
    if is_a(owner, type):
        return {}
    for kind in classes_of(owner):
        member = members_of(kind).get("__dict__")
        if member is not None:
            return _stored_by(member, owner) if type(member) in _PLAIN_DESCRIPTORS else {}
    return {}


def _stored_by(descriptor: Any, owner: Any) -> Any:
    try:
        return descriptor.__get__(owner)
    except (AttributeError, TypeError):
        raise UnreadableError from None


def _unwrapped(value: Any) -> Any:
    """OmegaConf keeps each value, and each list, in a node."""
    if package_of(value) != "omegaconf":
        return value
    own = _own_variables(value)
    if is_a(own.get("_content"), list):
        return [*map(_unwrapped, own["_content"])]
    return own.get("_val", value)
