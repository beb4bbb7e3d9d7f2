"""The errors that traineta raises for bad input, and the logger for all else that goes wrong."""

import logging
import os

from .redaction import without_secrets

logger = logging.getLogger("traineta")


class TrainetaError(ValueError):
    """Bad input: a wrong argument, or a file or job that cannot be used. It says what to change."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_secrets(message))


class WrongTypeError(TrainetaError, TypeError):
    """An argument of the wrong type."""


def is_on(switch: str) -> bool:
    """Whether the environment variable of that name is set, to anything but a no."""
    return os.environ.get(switch, "").lower() not in ("", "0", "false", "no", "off")


class _DebugFormatter(logging.Formatter):
    """Formats a record and its traceback, with no secrets."""

    def format(self, record: logging.LogRecord) -> str:
        return without_secrets(super().format(record))


if is_on("TRAINETA_DEBUG"):
    _handler = logging.StreamHandler()
    _handler.setFormatter(_DebugFormatter("[traineta debug] %(message)s"))
    logger.addHandler(_handler)
    logger.setLevel(logging.DEBUG)
