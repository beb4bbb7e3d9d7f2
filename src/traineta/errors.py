"""The errors that traineta raises for bad input, and the logger for all else that goes wrong."""

import logging
import os

logger = logging.getLogger("traineta")


class TrainetaError(ValueError):
    """Bad input: a wrong argument, or a file or job that cannot be used. It says what to change."""


class WrongTypeError(TrainetaError, TypeError):
    """An argument of the wrong type."""


def is_on(switch: str) -> bool:
    """Whether the environment variable of that name is set, to anything but a no."""
    return os.environ.get(switch, "").lower() not in ("", "0", "false", "no", "off")


if is_on("TRAINETA_DEBUG"):
    _handler = logging.StreamHandler()
    _handler.setFormatter(logging.Formatter("[traineta debug] %(message)s"))
    logger.addHandler(_handler)
    logger.setLevel(logging.DEBUG)
