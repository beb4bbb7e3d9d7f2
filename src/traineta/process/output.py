"""A child's output: passed on byte for byte, with a copy to read progress from."""

import collections
import contextlib
import fcntl
import os
import struct
import termios
import threading
import time
import tty

CAPTURED_SIZE = (50, 200)  # rows and columns
MOST_CHUNKS = 512  # a flood is passed on whole, and read only in part


class Channel:
    """The child writes to `inlet`. That is a terminal if `outlet` is one, or is None."""

    def __init__(self, outlet: int | None) -> None:
        self._outlet = outlet
        self.chunks: collections.deque[tuple[float, bytes]] = collections.deque(maxlen=MOST_CHUNKS)
        if outlet is None or os.isatty(outlet):
            self._source, self.inlet = os.openpty()
            tty.setraw(self.inlet)  # the real terminal will translate line ends
            self.resize()
        else:
            self._source, self.inlet = os.pipe()
        self._thread = threading.Thread(target=self._pump, name="traineta", daemon=True)
        self._is_writing = False

    def open(self) -> None:
        """Once the child holds the inlet."""
        os.close(self.inlet)
        self._thread.start()

    def resize(self) -> None:
        with contextlib.suppress(OSError):  # a pipe has no size
            size = struct.pack("4H", *CAPTURED_SIZE, 0, 0)
            if self._outlet is not None:
                size = fcntl.ioctl(self._outlet, termios.TIOCGWINSZ, size)
            fcntl.ioctl(self._source, termios.TIOCSWINSZ, size)

    def drain(self) -> None:
        """Waits for a slow reader, but not for a process that the child has left behind."""
        self._thread.join(0.5)
        while self._thread.is_alive() and self._is_writing:
            self._thread.join(0.5)

    def _pump(self) -> None:
        """When the outlet closes, so does the inlet, and the child learns of it as ever."""
        with contextlib.suppress(OSError):
            while chunk := os.read(self._source, 2**16):
                self.chunks.append((time.time(), chunk))
                self._is_writing = True
                while chunk and self._outlet is not None:
                    chunk = chunk[_write(self._outlet, chunk) :]
                self._is_writing = False
        os.close(self._source)


def _write(outlet: int, chunk: bytes) -> int:
    try:
        return os.write(outlet, chunk)
    except BlockingIOError:  # another process has made it non-blocking
        time.sleep(0.01)
        return 0


def passing_channels() -> list[Channel]:
    """For standard output and error: one for both if they go to one place, to keep their order."""
    return [Channel(1)] if os.path.sameopenfile(1, 2) else [Channel(1), Channel(2)]
