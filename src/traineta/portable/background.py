"""Work that may hang, done in threads so that no step waits for it.

The threads are daemons, which unlike those of `concurrent.futures` cannot hold up the exit. They
must import nothing: the training may import the same module meanwhile, or fork.
"""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from .guard import THREAD_NAME, Guard

LONGEST_WAIT_S = 5.0
RETRY_S = 15.0  # after the first failure; it doubles with each further one
MOST_DOUBLINGS = 5
LARGEST_BACKLOG = 16 * 2**20  # in bytes
MOST_JOINED = 1000  # pieces in one write

Result = TypeVar("Result")


def start_thread(work: Callable[[], object]) -> threading.Thread:
    """Starts a daemon thread, under the name by which a guard knows it for ours."""
    thread = threading.Thread(target=work, name=THREAD_NAME, daemon=True)
    thread.start()
    return thread


class BackgroundTask(Generic[Result]):
    """Work that is done once. `result` is None until then, and for good if it fails."""

    def __init__(self, doing: str, guard: Guard, work: Callable[[], Result]) -> None:
        self.result: Result | None = None

        def attempt() -> None:
            try:
                self.result = work()
            except Exception as error:
                guard.absorb(error, doing)

        self._has_waited = False
        self._thread = start_thread(attempt)

    def join(self) -> Result | None:
        """The result, however long it takes. This is for another thread to call."""
        self._thread.join()
        return self.result

    def wait(self, timeout_s: float | None = None) -> Result | None:
        """The result. Only the first call waits for it, and not for long."""
        if not self._has_waited:
            self._has_waited = True
            self._thread.join(timeout_s or LONGEST_WAIT_S)
        return self.result


class PeriodicTask:
    """Work that comes round again. It gives the seconds until its next turn, or is tried again."""

    def __init__(
        self,
        doing: str,
        guard: Guard,
        work: Callable[[], float],
        first_gap_s: float,
        at_the_end: Callable[[], object] | None = None,
    ) -> None:
        self._doing = doing
        self._guard = guard
        self._at_the_end = at_the_end
        self._closing = threading.Event()
        self._thread = start_thread(lambda: self._run(work, first_gap_s))

    def close(self, timeout_s: float = LONGEST_WAIT_S) -> None:
        """Ends the task. This waits only if there is something to do at the end."""
        self._closing.set()
        # The collector may call this in the task's own thread, which cannot join itself.
        if self._at_the_end and timeout_s:
            self._thread.join(timeout_s)

    def _run(self, work: Callable[[], float], gap_s: float) -> None:
        failures = 0
        while not self._closing.wait(gap_s):
            try:
                gap_s = work()
                failures = 0
            except Exception as error:
                gap_s = RETRY_S * 2 ** min(failures, MOST_DOUBLINGS)
                failures += 1
                self._guard.absorb(error, self._doing)
        try:
            if self._at_the_end:
                self._at_the_end()
        except Exception as error:
            self._guard.absorb(error, self._doing)


class BackgroundWriter:
    """Bytes on their way to a file or a pipe that may stall, with a bounded backlog."""

    def __init__(self, write: Callable[[bytes], None], close: Callable[[], None]) -> None:
        """Starts the thread that calls both. After the first error, nothing more is written."""
        self.error: Exception | None = None
        self._queue: queue.SimpleQueue[bytes | threading.Event | None] = queue.SimpleQueue()
        # Each of these is counted by one thread alone, so they need no lock.
        self._bytes_put = 0
        self._bytes_done = 0
        self._thread = start_thread(lambda: self._run(write, close))

    def put(self, data: bytes) -> bool:
        """Queues the bytes without waiting. It gives False, and drops them, on a full backlog."""
        if self._bytes_put - self._bytes_done > LARGEST_BACKLOG:
            return False
        self._bytes_put += len(data)
        self._queue.put(data)
        return True

    def wait(self, timeout_s: float) -> None:
        """Waits until all that was put is written, or the time is up."""
        written = threading.Event()
        self._queue.put(written)
        written.wait(timeout_s)

    def close(self, timeout_s: float | None = None) -> bool:
        """Closes it, and says whether all was written in time. If not, the thread goes on."""
        self._queue.put(None)
        self._thread.join(LONGEST_WAIT_S if timeout_s is None else timeout_s)
        return not self._thread.is_alive()

    def _items(self) -> Iterator[bytes | threading.Event]:
        """The queue's items until it is closed. Bytes that are waiting together come joined."""
        waiting: list[bytes] = []
        while True:
            item = self._queue.get()
            if isinstance(item, bytes):
                waiting.append(item)
                if not self._queue.empty() and len(waiting) < MOST_JOINED:
                    continue
            if waiting:
                yield b"".join(waiting)
                waiting = []
            if item is None:
                return
            if isinstance(item, threading.Event):
                yield item

    def _run(self, write: Callable[[bytes], None], close: Callable[[], None]) -> None:
        for item in self._items():
            if isinstance(item, threading.Event):
                item.set()
                continue
            try:
                if not self.error:
                    write(item)
            except Exception as error:
                self.error = error
            self._bytes_done += len(item)
        try:
            close()
        except OSError as error:
            if not self.error:
                self.error = error
