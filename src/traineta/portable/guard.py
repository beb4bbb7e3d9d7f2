"""Keeps a fault of traineta's from reaching the training that it watches."""

from __future__ import annotations

import collections
import contextlib
import functools
import threading
import traceback
import warnings
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..errors import logger
from ..redaction import without_secrets

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    Arguments = ParamSpec("Arguments")

STRICT = False  # tests set this, so that the guard hides nothing from them
THREAD_NAME = "traineta"


class Guard:
    """Turns the faults of one run into warnings, one for each cause."""

    has_given_up = False  # then nothing that it guards is called any more

    def __init__(self, defers: bool = False) -> None:
        """With `defers`, a fault in one of our threads waits for `report_deferred`.

        A warning imports and takes locks, which no thread of ours may do beside a training.
        """
        self._defers = defers
        self._causes: set[object] = set()
        self._deferred: collections.deque[tuple[Exception, str]] = collections.deque(maxlen=100)

    def absorb(self, error: Exception, doing: str) -> None:
        """Warns of an error in place of raising it, once for each `doing` and type of error.

        `doing` completes "could not ...". An error from the user's signal handler is raised.
        """
        if self._defers and threading.current_thread().name == THREAD_NAME:
            self._deferred.append((error, doing))
            return
        if STRICT or is_from_signal_handler(error):
            raise error
        cause = doing, type(error)
        if cause not in self._causes:
            logger.debug("could not %s", doing, exc_info=error)
        self.warn(f"could not {doing} ({type(error).__name__}: {error}); training goes on", cause)

    def report_deferred(self) -> None:
        """Warns of the faults that our threads have had since the last call."""
        while self._deferred:
            self.absorb(*self._deferred.popleft())

    def warn(self, message: str, cause: object = None) -> None:
        """Gives a `RuntimeWarning` once for each `cause`, which by default is the message."""
        if not cause:
            cause = message
        if cause in self._causes:
            return
        self._causes.add(cause)
        warning = RuntimeWarning(without_secrets(f"traineta {message}"))
        with contextlib.suppress(Exception):  # standard error may be what broke
            try:
                warnings.warn(warning, stacklevel=2)
            except RuntimeWarning:  # the user has turned warnings into errors
                warnings.showwarning(warning, RuntimeWarning, __file__, 0)


def is_from_signal_handler(error: BaseException) -> bool:
    """Whether the user's signal handler raised it, having interrupted our code."""
    return any(_is_handler(frame) for frame, _ in traceback.walk_tb(error.__traceback__))


def _is_handler(frame: FrameType) -> bool:
    """Whether the frame is a signal handler's.

    Python hands a handler the frame that it has interrupted, by name or last among its `*args`.
    """
    values = [*frame.f_locals.values()]
    values += [value[-1] for value in values if type(value) is tuple and value]
    return frame.f_back is not None and any(value is frame.f_back for value in values)


class _Guarded(Protocol):
    """An object with a guard."""

    @property
    def _guard(self) -> Guard: ...


Owner = TypeVar("Owner", bound=_Guarded)
Result = TypeVar("Result")


def guarded(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result | None]:
    """Makes a method give None, and a warning, where it would have raised."""

    def attempt(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result | None:
        try:
            if self._guard.has_given_up:
                return None
            return method(self, *args, **kwargs)
        except Exception as error:
            self._guard.absorb(error, "follow the run")
            return None

    functools.update_wrapper(attempt, method)
    return attempt
