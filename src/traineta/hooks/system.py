"""The calls that the hooks make of the system, where Windows differs from the others."""

from __future__ import annotations

import os
import sys
from _thread import start_new_thread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections import deque
    from collections.abc import Callable

if sys.platform == "win32":
    import _winapi

    _PIPE_NOWAIT = 1
    _parent = os.getppid()  # which lists all processes, and never changes

    def getppid() -> int:
        return _parent

    def register_at_fork(**handlers: Callable[[], object]) -> None:
        """Does nothing, since no process forks."""

    def start_thread_without_signals(work: Callable[[], object]) -> None:
        """Ctrl-C comes in a thread of its own, so there is no signal to keep away."""
        start_new_thread(work, ())

    class Inlet:
        """This process's own connection to the monitor's pipe, made when it first has news."""

        def __init__(self, path: str) -> None:
            self._path = path
            self._handle: int | None = None

        def write(self, frames: deque[bytes]) -> None:
            """Takes out the frames that it writes. Raises `BlockingIOError` if some must wait."""
            if self._handle is None:
                self._handle = self._connect()
            while frames:
                written, _ = _winapi.WriteFile(self._handle, frames[0])
                if not written:  # a full pipe takes nothing of a message
                    raise BlockingIOError
                frames.popleft()

        def _connect(self) -> int:
            try:
                handle = _winapi.CreateFile(
                    self._path, _winapi.GENERIC_WRITE, 0, 0, _winapi.OPEN_EXISTING, 0, 0
                )
            except OSError as error:
                if error.winerror == _winapi.ERROR_PIPE_BUSY:
                    raise BlockingIOError from None
                raise
            _winapi.SetNamedPipeHandleState(handle, _PIPE_NOWAIT, None, None)
            return handle

else:
    import _signal  # type: ignore[import-not-found]  # `signal` is slow to load
    from os import O_NONBLOCK, O_RDWR, close, write
    from os import open as open_descriptor

    getppid = os.getppid
    register_at_fork = os.register_at_fork

    def start_thread_without_signals(work: Callable[[], object]) -> None:
        """The thread inherits a full mask, so that every signal goes to one of the script's."""
        mask = _signal.pthread_sigmask(_signal.SIG_BLOCK, _signal.valid_signals())
        try:
            start_new_thread(work, ())
        finally:
            _signal.pthread_sigmask(_signal.SIG_SETMASK, mask)

    class Inlet:
        """The monitor's pipe, which is open only while it is written to."""

        def __init__(self, path: str) -> None:
            self._path = path

        def write(self, frames: deque[bytes]) -> None:
            """Takes out the frames that it writes. Raises `BlockingIOError` if some must wait."""
            # A process that has the pipe open for reading too gets no SIGPIPE.
            pipe = open_descriptor(self._path, O_RDWR | O_NONBLOCK)
            try:
                while frames:
                    write(pipe, frames[0])
                    frames.popleft()
            finally:
                close(pipe)
