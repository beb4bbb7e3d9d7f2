"""A child's output: passed on byte for byte, with a copy to read progress from."""

import contextlib
import errno
import fcntl
import os
import select
import struct
import subprocess
import termios
import time
import tty
from collections.abc import Callable

from traineta.portable.background import start_thread

CAPTURED_SIZE = (50, 200)  # rows and columns
FULL_DISK_WAIT_S = 10.0  # after that, what does not fit is lost, as it would be without us
READS_AFTER_EXIT = 300  # enough to empty a pipe or a terminal
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Channel:
    """The child writes to `inlet`. That is a terminal if `outlet` is one, or is None."""

    def __init__(self, outlet: int | None) -> None:
        self._outlet = outlet
        if outlet is None or os.isatty(outlet):
            self.source, self.inlet = os.openpty()
            tty.setraw(self.inlet)  # the real terminal will translate line ends
            self.resize()
        else:
            self.source, self.inlet = os.pipe()
        self._exit_seen, self._exit_told = os.pipe()
        self._full_since: float | None = None

    def start(self, copy_to: Callable[[bytes], None]) -> None:
        """Passes the output on from a thread. `copy_to` must never wait."""
        self._thread = start_thread(lambda: self._pump(copy_to))

    def resize(self) -> None:
        with contextlib.suppress(OSError):  # a pipe has no size
            size = struct.pack("4H", *CAPTURED_SIZE, 0, 0)
            if self._outlet is not None:
                size = fcntl.ioctl(self._outlet, termios.TIOCGWINSZ, size)
            fcntl.ioctl(self.source, termios.TIOCSWINSZ, size)

    def drain(self) -> None:
        """Once the child has exited, waits until all that it wrote has been passed on."""
        os.write(self._exit_told, b".")
        self._thread.join()
        os.close(self._exit_told)
        os.close(self._exit_seen)

    def _pump(self, copy_to: Callable[[bytes], None]) -> None:
        """When the outlet closes, so does the inlet, and the child learns of it as ever."""
        reads_after_exit = 0
        with contextlib.suppress(OSError):  # which is also how a terminal tells of its end
            while True:
                ready = select.select([self.source, self._exit_seen], [], [])[0]
                reads_after_exit += self._exit_seen in ready
                if self.source not in ready or reads_after_exit > READS_AFTER_EXIT:
                    self._hand_over()
                    break
                if not (chunk := os.read(self.source, 2**16)):
                    break
                copy_to(chunk)
                while chunk and self._outlet is not None:
                    chunk = chunk[self._write(self._outlet, chunk) :]
        os.close(self.source)

    def _hand_over(self) -> None:
        """A process that the child has left behind may print for longer than we live."""
        if self._outlet is not None:
            self._successor = subprocess.Popen(
                ["/bin/sh", "-c", "trap '' HUP INT QUIT TERM; command -p cat"],
                stdin=self.source,
                stdout=self._outlet,
                stderr=subprocess.DEVNULL,
            )

    def _write(self, outlet: int, chunk: bytes) -> int:
        """How many of the bytes are done with."""
        try:
            written, self._full_since = os.write(outlet, chunk), None
        except BlockingIOError:  # another process has made it non-blocking
            select.select([], [outlet], [])
            return 0
        except OSError as error:
            if error.errno not in _FULL:
                raise
            self._full_since = self._full_since or time.monotonic()
            if time.monotonic() - self._full_since > FULL_DISK_WAIT_S:
                return len(chunk)
            time.sleep(0.1)
            return 0
        return written


def passing_channels() -> list[Channel]:
    """For standard output and error: one for both if they go to one place, to keep their order."""
    return [Channel(1)] if os.path.sameopenfile(1, 2) else [Channel(1), Channel(2)]
