"""The text of a log file, which may still be growing."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path

from traineta.errors import TrainetaError
from traineta.history.tail import LONGEST_LINE, FileTail

_MARK_BYTES = 4  # enough to hold any byte-order mark
# Matches a run of line ends and NULs, such as "\r\n", and captures the first of them.
_BREAK = re.compile(r"([\r\n\0])[\r\n\0]*")


class TextLines:
    """The lines of a text file that another process appends to, each given once.

    A carriage return ends a line too, so each drawing of a progress bar is one. Empty lines are
    left out. The NUL bytes that a crash leaves in a file cut the line before them short.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._tail = FileTail(path)
        self._decoder: codecs.IncrementalDecoder | None = None
        self._unfinished = ""
        self._gave_unfinished = False

    def read(self, to_the_end: bool) -> Iterator[tuple[str, bool]]:
        """The new lines, each with whether it is known to be whole.

        A last line with no end is kept for the next time, unless `to_the_end` is set.
        """
        least_bytes = _MARK_BYTES if self._decoder is None else 0
        for chunk in self._tail.chunks(least=least_bytes):
            if self._decoder is None:
                self._decoder = _decoder_for(chunk)
            # The parts are lines and their ends by turns, and then what follows the last end.
            parts = _BREAK.split(self._decoder.decode(chunk))
            parts[0] = self._unfinished + parts[0]
            self._unfinished = parts.pop()
            if len(self._unfinished) > LONGEST_LINE:
                raise TrainetaError(f"{self.path} has a line of over {LONGEST_LINE >> 20} MB")
            for text, end in zip(parts[::2], parts[1::2], strict=True):
                # Files that were joined have a byte-order mark each.
                line = text.lstrip("\ufeff")
                if line:
                    yield line, end != "\0"
        if to_the_end and self._unfinished:
            line = self._unfinished
            self._unfinished = ""
            self._gave_unfinished = True
            yield line, False

    @property
    def was_replaced(self) -> bool:
        """Whether what was read has changed, or a line that was given with no end has grown."""
        return self._tail.was_replaced or (self._gave_unfinished and self._tail.has_more)


def read_start(path: Path, size: int) -> str:
    """The text of a file's first `size` bytes."""
    with path.open("rb") as file:
        start = file.read(size)
    return _decoder_for(start).decode(start)


def _decoder_for(start: bytes) -> codecs.IncrementalDecoder:
    """The decoder of a file that starts so: for UTF-8, or for the UTF-16 of PowerShell."""
    encoding = json.detect_encoding(start.lstrip(b"\0"))
    return codecs.getincrementaldecoder(encoding)(errors="replace")
