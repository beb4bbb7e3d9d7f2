"""The hooks' one thread, which does whatever may have to wait.

`threading` does not know of it, so a script can count and join its own threads. It takes no
signal. It ends before a fork, and the next chore starts it again.
"""

from __future__ import annotations

import atexit
from _thread import LockType, allocate_lock, get_native_id
from os import F_OK, access
from time import sleep

from .system import register_at_fork, start_thread_without_signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Chore = Callable[[], object]

TURN_S = 0.02
LONGEST_STOP_S = 1.0
_POLL_S = 0.0002


class HookThread:
    """Does chores in turns. No call waits for a lock, since a signal handler may make it."""

    def __init__(self) -> None:
        self.is_exiting = False
        self._forget()
        register_at_fork(before=self.stop, after_in_child=self._forget)
        atexit.register(self._exit)

    def request(self, chore: Chore) -> None:
        """Has the chore done once, in the next turn."""
        self._chores[chore] = None
        if self.is_exiting:
            return
        if self._running.acquire(False):
            self._start()
        _release(self._asleep)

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
            self._asleep.acquire()
            self._pause.acquire(False)
            if not self._is_stopping:
                self._pause.acquire(timeout=TURN_S)
            is_last = self._is_stopping
            self._take_turn()
        self._running.release()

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
