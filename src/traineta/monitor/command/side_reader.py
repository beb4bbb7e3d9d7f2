"""The text of a command whose output goes to a file."""

import fcntl
import os
from collections.abc import Iterator

MOST_READ_BYTES = 2**22  # of what a file has gained between two looks, the last so many


class SideReader:
    """Reads what is added to the file behind a descriptor, which stays the command's own."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = os.open(_path_of(descriptor), os.O_RDONLY)
        self._offset = os.fstat(self.descriptor).st_size

    def new_chunks(self) -> Iterator[bytes]:
        size = os.fstat(self.descriptor).st_size
        if size < self._offset:  # it was emptied, as by logrotate
            self._offset = 0
        self._offset = max(self._offset, size - MOST_READ_BYTES)
        while self._offset < size and (chunk := os.pread(self.descriptor, 2**16, self._offset)):
            self._offset += len(chunk)
            yield chunk


def _path_of(descriptor: int) -> bytes:
    if get_path := getattr(fcntl, "F_GETPATH", None):  # on macOS
        return fcntl.fcntl(descriptor, get_path, bytes(1024)).rstrip(b"\0")
    return b"/proc/self/fd/%d" % descriptor
