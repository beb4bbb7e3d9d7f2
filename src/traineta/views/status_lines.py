"""For a log file: a whole line now and then, and ever more rarely."""

import os
import sys
from typing import TextIO

from traineta.forecast.status import Status
from traineta.views import wording

FIRST_LINE_AFTER_S = 3.0
SHORTEST_GAP_S = 10.0
LONGEST_GAP_S = 900.0
SURPRISE_FACTOR = 1.5  # a time left that is so far off the last line's is printed sooner


class Lines:
    """The view for a stream that is no terminal."""

    gap_s = 2.0

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._printed: Status | None = None

    def show(self, status: Status) -> None:
        if self._is_due(status):
            self._printed = status
            self._print(wording.one_line(status))

    def finish(self, status: Status) -> None:
        self._print(wording.closing(status))

    def close(self) -> None:
        """Does nothing, since the stream is not ours."""

    def _is_due(self, status: Status) -> bool:
        if self._printed is None:
            return status.elapsed_s >= FIRST_LINE_AFTER_S
        gap_s = status.elapsed_s - self._printed.elapsed_s
        usual_gap_s = min(max(self._printed.elapsed_s / 2, SHORTEST_GAP_S), LONGEST_GAP_S)
        before = self._printed.forecast.remaining
        now = status.forecast.remaining
        if now is None:
            return gap_s >= usual_gap_s
        if before is None:
            return True
        expected_s = max(before.estimate - gap_s, 0)
        if expected_s / SURPRISE_FACTOR <= now.estimate <= expected_s * SURPRISE_FACTOR:
            return gap_s >= usual_gap_s
        return gap_s >= max(usual_gap_s / 4, SHORTEST_GAP_S)

    def _print(self, line: str) -> None:
        write_line(self._stream, f"{wording.OUR_PREFIX} {line}")


def write_line(stream: TextIO, line: str) -> None:
    """Writes past Python's buffer, since what a closed pipe left there changes the exit status."""
    if stream is sys.__stderr__ and os.name == "posix":
        if stream.isatty():
            # A row of spaces wraps only if a progress bar has left its line open.
            spaces = " " * os.get_terminal_size(stream.fileno()).columns
            line = f"{spaces}\r{line}"
        stream.flush()
        os.write(stream.fileno(), f"{line}\n".encode(stream.encoding, "replace"))
    else:
        stream.write(f"{line}\n")
        stream.flush()
