"""Sends the looks of a command's process to its monitor."""

from __future__ import annotations

from .looks import Looks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..wire import Wire


def report_looks(wire: Wire, is_fitting: Callable[[], bool]) -> None:
    def send(fields: dict[str, Any]) -> None:
        line = _as_json({"kind": "StackSeen", **fields})
        wire.observe_before(f"{line}\n".encode(errors="replace"), fields["at"])

    looks = Looks(send, is_fitting)
    wire.before_line = looks.look_before
    looks.start()


def _as_json(value: Any) -> str:
    """`json` is slow to load, and a thread must not load it while the script runs."""
    if type(value) is dict:
        return "{" + ",".join(f'"{key}":{_as_json(item)}' for key, item in value.items()) + "}"
    if type(value) in (list, tuple):
        return "[" + ",".join(map(_as_json, value)) + "]"
    if type(value) is str:
        return (
            '"' + "".join(letter for letter in value if letter >= " " and letter not in '"\\') + '"'
        )
    return "null" if value is None else str(value).lower()
