"""Work that comes round again, in a thread, so that no step waits for it."""

import threading
from collections.abc import Callable

from traineta.runtime.guard import Guard

RETRY_S = 15.0


class PeriodicTask:
    """`work` gives the seconds until its next turn. One that fails is tried again."""

    def __init__(
        self,
        doing: str,
        guard: Guard,
        work: Callable[[], float],
        first_gap_s: float,
        at_the_end: Callable[[], object] | None = None,
    ) -> None:
        self._doing, self._guard, self._at_the_end = doing, guard, at_the_end
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=self._run, args=(work, first_gap_s), name="traineta", daemon=True
        )
        self._thread.start()

    def close(self, timeout_s: float) -> None:
        """Waits only if there is something to do at the end."""
        self._closing.set()
        if self._at_the_end:
            self._thread.join(timeout_s)

    def _run(self, work: Callable[[], float], gap_s: float) -> None:
        failures = 0
        while not self._closing.wait(gap_s):
            try:
                gap_s, failures = work(), 0
            except Exception as error:
                gap_s, failures = RETRY_S * 2 ** min(failures, 5), failures + 1
                self._guard.absorb(error, self._doing)
        try:
            if self._at_the_end:
                self._at_the_end()
        except Exception as error:
            self._guard.absorb(error, self._doing)
