"""A file that another process appends to."""

from collections.abc import Iterator
from pathlib import Path

LONGEST_LINE = 16 * 2**20
_REMEMBERED = 256


class Tail:
    """Reads only what is new, and leaves a half-written line for the next time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.number = 0  # of the last line given
        self._offset = 0
        self._last = b""

    @property
    def was_replaced(self) -> bool:
        """Whether what was read last has gone from its place."""
        with self.path.open("rb") as file:
            file.seek(self._offset - len(self._last))
            return file.read(len(self._last)) != self._last

    def lines(self, unfinished_too: bool = False) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise ValueError(f"{self.path} has a line of over {LONGEST_LINE >> 20} MB")
                if not (unfinished_too or line.endswith(b"\n")):
                    return
                self.number += 1
                self._offset += len(line)
                self._last = line[-_REMEMBERED:]
                yield line
