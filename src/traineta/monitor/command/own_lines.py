"""The monitor's standard error, where the command's progress bar may have left a line open."""

import io
from collections.abc import Callable

from traineta.monitor.command.feed import ChildFeed


class OwnLines(io.TextIOBase):
    """Ends that line before it writes its own."""

    def __init__(self, feed: ChildFeed, write: Callable[[str], object]) -> None:
        self._feed = feed
        self._write = write

    def write(self, text: str) -> int:
        ending = "\n" if self._feed.has_open_line else ""
        self._feed.has_open_line = False
        self._write(f"{ending}{text}")
        return len(text)
