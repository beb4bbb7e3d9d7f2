"""What a monitor is told of a child: its output and its exit, in this process or through a pipe."""

import collections
import struct
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

LARGEST_BACKLOG = 4 * 2**20  # a flood is passed on whole, and read only in part
_HEAD = struct.Struct("<dii")  # a time; a channel, or _EXIT; a length, or the exit status
_EXIT = -1


class ChildFeed:
    """The news of one child process. Times are in seconds since it began."""

    def __init__(self, pid: int, parent: int, began: float, folder: Path | None) -> None:
        """`folder` is where a Tracker in the child, or a monitor on another node, reports."""
        self.pid, self.parent, self.began, self.folder = pid, parent, began, folder
        self.status: int | None = None  # stays None if the relay has been killed
        self.is_over = threading.Event()
        self.ends_a_line: dict[int, bool] = {}  # whether the last chunk of each channel did
        self._exited_at: float | None = None
        self._chunks: collections.deque[tuple[float, int, bytes]] = collections.deque()
        self._bytes_added = self._bytes_taken = 0  # each is counted by one thread

    @property
    def age_s(self) -> float:
        """Until now, or until its exit."""
        return time.time() - self.began if self._exited_at is None else self._exited_at

    def add_output(self, at: float, channel: int, chunk: bytes) -> None:
        self.ends_a_line[channel] = chunk.endswith(b"\n")
        if self._bytes_added - self._bytes_taken < LARGEST_BACKLOG:
            self._bytes_added += len(chunk)
            self._chunks.append((at, channel, chunk))

    def add_exit(self, at: float, status: int) -> None:
        self._exited_at, self.status = at, status
        self.is_over.set()

    def take_output(self) -> Iterator[tuple[float, int, bytes]]:
        """The time, channel and bytes of each chunk since the last call."""
        for _ in range(len(self._chunks)):
            entry = self._chunks.popleft()
            self._bytes_taken += len(entry[2])
            yield entry

    def read_frames(self, pipe: BinaryIO) -> None:
        """Adds what `output_frame` and `exit_frame` wrote into a pipe, until that ends."""
        while len(head := pipe.read(_HEAD.size)) == _HEAD.size:
            at, channel, number = _HEAD.unpack(head)
            if channel == _EXIT:
                self.add_exit(at, number)
            else:
                self.add_output(at, channel, pipe.read(number))
        self.is_over.set()


def output_frame(at: float, channel: int, chunk: bytes) -> bytes:
    return _HEAD.pack(at, channel, len(chunk)) + chunk


def exit_frame(at: float, status: int) -> bytes:
    return _HEAD.pack(at, _EXIT, status)
