"""The hooks' clock, which a script that mocks or freezes `time.time` neither sees nor moves."""

import time

# Tools that freeze time replace every plain alias of the function.
now = time.time.__call__  # type: ignore[operator]
