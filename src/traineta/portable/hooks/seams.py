"""How a hook gets into a library's functions, and out of them again after a fault.

A script that only parses its flags loads this too, so it imports next to nothing.
"""

from __future__ import annotations

import functools
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .install import Installer
    from .listener import Listener

    Function = Callable[..., Any]


class Hook:
    """Our wrappers around the functions of one library."""

    def __init__(self, library: str, installer: Installer) -> None:
        self.library, self._installer = library, installer
        self.is_removed = False
        self._replaced: list[tuple[object, str, object, object]] = []

    @property
    def listener(self) -> Listener:
        return self._installer.listener

    def wrap(self, owner: Any, name: str, make: Callable[[Function], Function]) -> None:
        """Puts what `make` makes of a function in its place."""
        original = getattr(owner, name)
        self._replace(owner, name, functools.update_wrapper(make(original), original))

    def wrap_everywhere(
        self, package: Any, name: str, make: Callable[[Function], Function]
    ) -> None:
        """Also where the package's own modules, or the script, have imported it by name."""
        original = getattr(package, name)
        wrapper = functools.update_wrapper(make(original), original)
        for key, module in list(sys.modules.items()):
            if module and key.partition(".")[0] in (package.__name__, "__main__"):
                for alias in [alias for alias, it in vars(module).items() if it is original]:
                    self._replace(module, alias, wrapper)

    def after(self, owner: Any, name: str, observe: Function) -> None:
        """Calls `observe` after each call of a function: with its result, then its arguments."""

        def make(original: Function) -> Function:
            def observed(*arguments: Any, **keywords: Any) -> Any:
                try:
                    result = original(*arguments, **keywords)
                except BaseException as error:
                    hide_our_frame(error)
                    raise
                self.attempt(observe, result, *arguments, **keywords)
                return result

            return observed

        self.wrap(owner, name, make)

    def attempt(self, function: Function, /, *arguments: Any, **keywords: Any) -> Any:
        """Calls a function of ours. If that fails, so does the hook, and this gives None."""
        try:
            return None if self.is_removed else function(*arguments, **keywords)
        except Exception as error:
            self.fail(error)
            return None

    def fail(self, error: Exception) -> None:
        """Takes the hook out of its library, and says so in one line."""
        if self.is_removed or sys.is_finalizing():
            return
        from ...errors import logger
        from .. import guard

        if guard.STRICT or guard.is_from_signal_handler(error):
            raise error
        self.remove()
        logger.debug("the hook in %s failed", self.library, exc_info=error)
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        try:
            line = f"[traineta] removed its hook from {self.library} ({cause}); training goes on"
            print(line, file=sys.stderr)
        except Exception:  # standard error may be what broke
            return

    def remove(self) -> None:
        """A wrapper that another has wrapped meanwhile stays, and only passes its calls on."""
        self.is_removed = True
        for owner, name, original, wrapper in self._replaced:
            if vars(owner).get(name) is not wrapper:
                continue
            if original is None:
                delattr(owner, name)
            else:
                setattr(owner, name, original)

    def _replace(self, owner: object, name: str, wrapper: object) -> None:
        self._replaced.append((owner, name, vars(owner).get(name), wrapper))
        setattr(owner, name, wrapper)


def hide_our_frame(error: BaseException) -> None:
    """Before a bare `raise`, this leaves the wrapper out of the traceback, from Python 3.11 on."""
    error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
