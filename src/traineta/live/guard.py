"""Keeps a fault of traineta's from reaching the training that it watches."""

import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import Concatenate, ParamSpec, Protocol, TypeVar

STRICT = False  # tests set this, so that the guard hides nothing from them


class Guard:
    """One to a run, which hears of its first fault alone."""

    def __init__(self) -> None:
        self._has_warned = False

    def absorb(self, error: Exception, doing: str) -> None:
        if STRICT:
            raise error
        self.warn(f"could not {doing} ({type(error).__name__}: {error}); training goes on")

    def warn(self, message: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        warning = RuntimeWarning(f"traineta {message}")
        with contextlib.suppress(Exception):  # standard error may be what broke
            try:
                warnings.warn(warning, stacklevel=2)
            except RuntimeWarning:  # the user has turned warnings into errors
                warnings.showwarning(warning, RuntimeWarning, __file__, 0)


class _Guarded(Protocol):
    @property
    def _guard(self) -> Guard: ...


Owner = TypeVar("Owner", bound=_Guarded)
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")


def guarded(
    method: Callable[Concatenate[Owner, Arguments], Result],
) -> Callable[Concatenate[Owner, Arguments], Result | None]:
    """The method gives None where it would have raised."""

    def attempt(self: Owner, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result | None:
        try:
            return method(self, *args, **kwargs)
        except Exception as error:
            self._guard.absorb(error, "follow the run")
            return None

    functools.update_wrapper(attempt, method)
    return attempt
