"""A file that another process appends to."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from traineta.errors import TrainetaError

LONGEST_LINE = 16 * 2**20
_CHUNK = 2**18
_REMEMBERED = 256  # bytes at each end of what was read, by which a replaced file is noticed


class FileTail:
    """A place in a growing file, from which only what is new is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.number = 0  # of the last line given
        self._offset = 0
        self._first = b""
        self._last = b""

    @property
    def was_replaced(self) -> bool:
        """Whether what was read has changed."""
        with self.path.open("rb") as file:
            first = file.read(len(self._first))
            file.seek(self._offset - len(self._last))
            last = file.read(len(self._last))
        return (first, last) != (self._first, self._last)

    @property
    def has_more(self) -> bool:
        """Whether the file goes on beyond what was read."""
        return self.path.stat().st_size > self._offset

    @property
    def offset(self) -> int:
        """How many bytes were read."""
        return self._offset

    def lines(self) -> Iterator[bytes]:
        """The new lines that have their end."""
        for line in self._unread():
            if line.endswith(b"\n"):
                self._pass(line)
                yield line

    def lines_like(self, pattern: re.Pattern[bytes], until: int) -> Iterator[bytes]:
        """The new lines that match, up to the end of a line at that offset.

        The others are passed over. The pattern starts with the line break before its line.
        """
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while self._offset < until:
                block = file.read(min(_CHUNK, until - self._offset))
                if not block:
                    return
                if not block.endswith(b"\n"):
                    block += file.readline(LONGEST_LINE)
                passed = 0
                for match in pattern.finditer(b"\n" + block):
                    self._pass(block[passed : match.end()])
                    passed = match.end()
                    yield match[0]
                self._pass(block[passed:])

    def end_of_last(self, start: bytes, before_end: int) -> int:
        """Where the last new line ends that starts so, that many bytes before the end; or 0."""
        with self.path.open("rb") as file:
            offset = file.seek(0, os.SEEK_END) - before_end
            while offset > self._offset:
                offset = file.seek(max(offset - _CHUNK, self._offset))
                line_break = file.read(_CHUNK + len(start)).rfind(b"\n" + start)
                if line_break < 0:
                    continue
                file.seek(offset + line_break + 1)
                if file.readline(LONGEST_LINE).endswith(b"\n"):
                    return file.tell()
        return 0

    def chunks(self, least: int = 0) -> Iterator[bytes]:
        """All the new bytes, wherever they end. Fewer than `least` are left for the next time."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            chunk = file.read(_CHUNK)
            if len(chunk) < least:
                return
            while chunk:
                self._pass(chunk)
                yield chunk
                chunk = file.read(_CHUNK)

    def matches(self, pattern: re.Pattern[bytes]) -> Iterator[bytes]:
        """The new matches of a pattern, at most one in a line.

        What follows the last is left unread, as it may be rewritten.
        """
        since_match = b""
        for line in self._unread():
            match = pattern.search(line)
            if match:
                self._pass(since_match + line[: match.end()])
                since_match = line[match.end() :]
                yield match[0]
                continue
            since_match += line
            if len(since_match) > _REMEMBERED:
                self._pass(since_match)
                since_match = b""

    def _unread(self) -> Iterator[bytes]:
        """The new lines, of which the last may have no end. None is marked as read."""
        with self.path.open("rb") as file:
            file.seek(self._offset)
            while line := file.readline(LONGEST_LINE):
                if len(line) == LONGEST_LINE:
                    raise TrainetaError(f"{self.path} has a line of over {LONGEST_LINE >> 20} MB")
                yield line
                if not line.endswith(b"\n"):
                    # Its rest may be there by now, but is no line of its own.
                    return

    def _pass(self, text: bytes) -> None:
        """Marks the next bytes as read."""
        if self._offset < _REMEMBERED:
            self._first += text[: _REMEMBERED - self._offset]
        self._offset += len(text)
        self.number += text.count(b"\n")
        self._last = (self._last + text[-_REMEMBERED:])[-_REMEMBERED:]
