"""The hook that notes a SIGTERM which the script handles, and may exit well after.

It lies beneath the `signal` module, whose functions stay as they are and give the script's handler.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` is slow to load
import sys
from os import O_CREAT, O_WRONLY, close, getpid
from os import open as open_descriptor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MARK = "terminated"  # the name of an empty file in the monitor's folder

_set_handler = _signal.signal
_get_handler = _signal.getsignal


def note_termination(folder: str) -> None:
    """Marks the folder as this process's handler is called. A script's workers do not count."""
    pid = getpid()

    def mark() -> None:
        is_a_worker = getpid() != pid
        script = sys.modules.get("__main__")
        is_a_script = getattr(script, "__name__", "") == "__main__"  # a spawned worker's is not
        if is_a_worker or not is_a_script or "-packages" in getattr(script, "__file__", ""):
            return
        try:
            close(open_descriptor(f"{folder}/{MARK}", O_WRONLY | O_CREAT, 0o600))
        except OSError:
            return

    def set_handler(number: int, handler: Any, /) -> Any:
        try:
            if number == _signal.SIGTERM and callable(handler):
                handler = _marking(handler, mark)
            return _scripts_own(_set_handler(number, handler))
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    def get_handler(number: int, /) -> Any:
        return _scripts_own(_get_handler(number))

    set_handler.__doc__ = _set_handler.__doc__
    get_handler.__doc__ = _get_handler.__doc__
    _signal.signal = set_handler
    _signal.getsignal = get_handler


def _marking(handler: Any, mark: Any) -> Any:
    try:
        from .wrappers import hidden, hide_our_frame
    except ImportError:  # Python is shutting down
        return handler

    @hidden
    def mark_and_handle(number: int, frame: Any) -> Any:
        mark()
        try:
            return handler(number, frame)
        except BaseException as error:
            hide_our_frame(error)
            raise

    mark_and_handle._traineta_handler = handler  # type: ignore[attr-defined]
    return mark_and_handle


def _scripts_own(handler: Any) -> Any:
    is_ours = type(handler) is type(_marking)
    return getattr(handler, "_traineta_handler", handler) if is_ours else handler
