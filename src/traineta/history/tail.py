"""A file that another process appends to."""

import re
from collections.abc import Iterator
from pathlib import Path

from traineta.errors import TrainetaError

LONGEST_LINE = 16 * 2**20
_REMEMBERED = 256


class FileTail:
    """Reads only what is new, and leaves a half-written line for the next time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.number = 0  # of the last line given
        self._offset = 0
        self._first = self._last = b""
        self._took_unfinished = False

    @property
    def was_replaced(self) -> bool:
        """Whether what was read has changed, or a line that was taken as whole has grown."""
        with self.path.open("rb") as file:
            first = file.read(len(self._first))
            file.seek(self._offset - len(self._last))
            last = file.read(len(self._last) + self._took_unfinished)
        return (first, last) != (self._first, self._last)

    def lines(self, unfinished_too: bool = False) -> Iterator[bytes]:
        for line in self._unread():
            if unfinished_too or line.endswith(b"\n"):
                self.number += 1
                self._took_unfinished = not line.endswith(b"\n")
                self._pass(line)
                yield line

    def matches(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
        """At most one in a line. What follows the last is left unread, as it may be rewritten."""
        between = b""
        for line in self._unread():
            if found := pattern.search(line):
                self._pass(between + line[: found.end()])
                between = line[found.end() :]
                yield found[0]
            elif len(between := between + line) > _REMEMBERED:
                self._pass(between)
                between = b""

    def _unread(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise TrainetaError(f"{self.path} has a line of over {LONGEST_LINE >> 20} MB")
                yield line
                if not line.endswith(b"\n"):
                    return  # its rest may be there by now, but is no line of its own

    def _pass(self, text: bytes) -> None:
        if self._offset < _REMEMBERED:
            self._first += text[: _REMEMBERED - self._offset]
        self._offset += len(text)
        self._last = text[-_REMEMBERED:]
