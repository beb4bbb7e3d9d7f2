"""The pass-through on a standard stream, which keeps a copy of what the script writes."""

from __future__ import annotations

import atexit
from _collections import deque  # type: ignore[import-not-found]  # `collections` is slow to load

from .clock import now

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_WRITES_KEPT = 20_000


class PassThrough:
    """Stands in for one stream's `write`. The stream stays the object that it was.

    `on_line` is called with the time of each write that ends a line, or draws one anew. While
    `is_hurried` is set, writes are only kept, which is as cheap as it can be.
    """

    def __init__(self, stream: Any, on_line: Callable[[float], None]) -> None:
        self.is_hurried = False
        self._writes: deque[str] = deque(maxlen=MOST_WRITES_KEPT)
        earlier = vars(stream).get("write")
        stream.write = self._stand_in(stream.write, on_line)
        self._replaced: list[tuple[Any, object, object]] = [(stream, earlier, stream.write)]
        # The stream now refers to itself, and the collector might close its file before it.
        atexit.register(self.remove)

    def take(self) -> str:
        """Gives what was written since the last call. Of a flood, it gives the latest lines."""
        count = len(self._writes)
        text = "".join(map(deque.popleft, [self._writes] * count))
        if count < MOST_WRITES_KEPT:
            return text
        # Older writes were dropped, so the first line may be torn.
        return text[text.find("\n") :]

    def remove(self) -> None:
        """Puts the stream's `write` back.

        A stand-in that another has wrapped meanwhile stays, and calls `on_line` no more.
        """
        self.is_hurried = True
        if not self._replaced:
            return
        stream, earlier, stand_in = self._replaced.pop()
        if vars(stream).get("write") is not stand_in:
            return
        if earlier:
            stream.write = earlier
        else:
            del stream.write

    def _stand_in(
        self, original: Callable[[str], int], on_line: Callable[[float], None]
    ) -> Callable[[str], int]:
        keep = self._writes.append

        def write(text: str, /) -> int:
            try:
                if self.is_hurried:
                    count = original(text)
                    keep(text)
                    return count
                at = now()  # before a reader can have the line
                count = original(text)
                keep(text)
                if "\n" in text or "\r" in text:
                    on_line(at)
                return count
            except BaseException as error:
                # The script's traceback must not show this frame.
                if error.__traceback__:
                    error.__traceback__ = error.__traceback__.tb_next
                raise

        return write
