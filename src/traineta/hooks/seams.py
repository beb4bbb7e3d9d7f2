"""How a hook gets into a library's functions, and out of them again after a fault.

A script that only parses its flags loads this too, so it imports next to nothing.
"""

from __future__ import annotations

import sys

from .wrappers import hidden, stop_observing, wrapper_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .listener import Listener

    Function = Callable[..., Any]


class Hook:
    """Our wrappers around the functions of one library."""

    def __init__(self, library: str, get_listener: Callable[[], Listener]) -> None:
        """`get_listener` is called only once there is something to report."""
        self.library = library
        self._get_listener = get_listener
        self.is_removed = False
        self._replaced: list[tuple[object, str, object, object]] = []

    @property
    def listener(self) -> Listener:
        return self._get_listener()

    def wrap(self, owner: Any, name: str, make: Callable[[Function], Function]) -> None:
        """Puts what `make` makes of a function in its place. Its caller is two frames up."""
        original = getattr(owner, name)
        wrapper = wrapper_of(original, hidden(make(original)), None, self.fail)
        self._replace(owner, name, wrapper)

    def wrap_everywhere(
        self, package: Any, name: str, make: Callable[[Function], Function]
    ) -> None:
        """Wraps a package's function, also where its modules or the script have imported it."""
        original = getattr(package, name)
        wrapper = wrapper_of(original, hidden(make(original)), None, self.fail)
        for module_name, module in list(sys.modules.items()):
            if not module or module_name.partition(".")[0] not in (package.__name__, "__main__"):
                continue
            aliases = [alias for alias, value in vars(module).items() if value is original]
            for alias in aliases:
                self._replace(module, alias, wrapper)

    def after(self, owner: Any, name: str, observe: Function) -> None:
        """Calls `observe` after each call of a function: with its result, then its arguments."""
        original = getattr(owner, name)
        self._replace(owner, name, wrapper_of(original, original, observe, self.fail))

    def attempt(self, function: Function, *arguments: Any) -> Any:
        """Calls a function of ours. If that fails, so does the hook, and this gives None."""
        if self.is_removed:
            return None
        try:
            return function(*arguments)
        except Exception as error:
            self.fail(error)
            return None

    def fail(self, error: Exception) -> None:
        """Takes the hook out of its library, and says so in one line."""
        if self.is_removed or sys.is_finalizing():
            return
        from ..errors import logger
        from ..portable import guard
        from ..redaction import without_secrets

        if guard.STRICT or guard.is_from_signal_handler(error):
            raise error
        self.remove()
        logger.debug("the hook in %s failed", self.library, exc_info=error)
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        try:
            line = f"[traineta] removed its hook from {self.library} ({cause}); training goes on"
            print(without_secrets(line), file=sys.stderr)
        except Exception:  # standard error may be what broke
            return

    def remove(self) -> None:
        """Puts the library's functions back.

        A wrapper that another has wrapped meanwhile stays, and only passes its calls on.
        """
        self.is_removed = True
        for owner, name, original, wrapper in self._replaced:
            stop_observing(wrapper)
            if vars(owner).get(name) is wrapper:
                setattr(owner, name, original)

    def _replace(self, owner: object, name: str, wrapper: object) -> None:
        """Sets the wrapper in the class that defines the method, which is where pickle looks."""
        bases = getattr(owner, "__mro__", [owner])
        owner = next(base for base in bases if name in vars(base))
        self._replaced.append((owner, name, vars(owner)[name], wrapper))
        setattr(owner, name, wrapper)
