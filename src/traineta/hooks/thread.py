"""The hooks' one thread, which does whatever may have to wait.

`threading` does not know of it, so a script can count and join its own threads. It takes no
signal. It ends before a fork, and starts again after it: from Python 3.12 on, which would warn
of it, only with the next chore.
"""

from __future__ import annotations

import atexit
import sys
from _thread import LockType, allocate_lock, get_native_id
from os import F_OK, access
from time import sleep

from .clock import now
from .system import register_at_fork, start_thread_without_signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Chore = Callable[[], object]

TURN_S = 0.02
FIRST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 5.0
LONGEST_STOP_S = 1.0
_POLL_S = 0.0002


class HookThread:
    """Does chores in turns. No call waits for a lock, since a signal handler may make it."""

    def __init__(self) -> None:
        self.is_exiting = False
        self._repeated: Callable[[], float] | None = None
        self._forget()
        register_at_fork(before=self.stop, after_in_child=self._forget)
        if sys.version_info < (3, 12):
            register_at_fork(after_in_parent=self.resume)
        atexit.register(self._exit)

    def request(self, chore: Chore) -> None:
        """Has the chore done once, in the next turn."""
        self._chores[chore] = None
        if self.is_exiting:
            return
        if self._running.acquire(False):
            self._start()
        _release(self._asleep)

    def repeat(self, chore: Callable[[], float]) -> None:
        """Has the chore done again and again, each time after the pause that it gives."""
        self._repeated = chore
        self.resume()

    def resume(self) -> None:
        """Starts the thread again, if a fork has ended it while it had a chore to repeat."""
        if self._repeated and not self.is_exiting and self._running.acquire(False):
            self._start()

    def stop(self) -> None:
        """Ends the thread after one more turn, and waits until the system counts it no more."""
        if not self._running.locked():
            return
        self._is_stopping = True
        _release(self._pause)
        _release(self._asleep)
        for _ in range(int(LONGEST_STOP_S / _POLL_S)):
            if not (self._running.locked() or access(self._task_path, F_OK)):
                break
            sleep(_POLL_S)
        self._is_stopping = False

    def _forget(self) -> None:
        """Starts with no thread and no chore, as a forked process must."""
        self._chores: dict[Chore, None] = {}
        self._repeated = None
        self._due = now() + FIRST_PAUSE_S
        self._running = allocate_lock()
        self._asleep = allocate_lock()
        self._pause = allocate_lock()
        self._is_stopping = False
        self._task_path = ""

    def _start(self) -> None:
        try:
            start_thread_without_signals(self._run)
        except RuntimeError:  # none can be had now, so the chores wait for the next try
            self._running.release()

    def _run(self) -> None:
        self._task_path = f"/proc/self/task/{get_native_id()}"
        is_last = False
        while not is_last:
            if not self._sleep():
                continue
            self._pause.acquire(False)
            if not self._is_stopping:
                self._pause.acquire(timeout=TURN_S)
            is_last = self._is_stopping
            self._take_turn()
        self._running.release()

    def _sleep(self) -> bool:
        """Waits for a request, and returns whether one came. Meanwhile it repeats its chore."""
        if self._repeated is None:
            return self._asleep.acquire()
        if not 0 < self._due - now() <= LONGEST_PAUSE_S and not self._is_stopping:
            self._due = now() + self._repeated()
        return self._asleep.acquire(timeout=max(self._due - now(), 0))

    def _take_turn(self) -> None:
        for chore in list(self._chores):
            self._chores.pop(chore, None)
            try:
                chore()
            except Exception:  # a report is lost, and the script must not hear of it
                continue

    def _exit(self) -> None:
        self.is_exiting = True
        self.stop()
        self._take_turn()


def _release(lock: LockType) -> None:
    try:
        lock.release()
    except RuntimeError:  # it is free already
        return


THREAD = HookThread()
