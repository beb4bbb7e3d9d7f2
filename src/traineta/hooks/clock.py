"""The hooks' clock, which a script that mocks or freezes `time.time` neither sees nor moves."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# Tools that freeze time replace every plain alias of the function.
now: Callable[[], float] = time.time.__call__  # type: ignore[operator]
