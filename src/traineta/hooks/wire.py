"""The way from a process of a command to its monitor, for printed text and observations.

It is a named pipe, so no text is ever stored. Every Python of a job loads this as it starts, so it
imports nothing that is slow to load, and binds its functions before a script can mock them.
"""

from __future__ import annotations

import atexit
import sys
from _collections import deque  # type: ignore[import-not-found]  # `collections` is slow to load
from _thread import allocate_lock
from os import fstat, getpid
from stat import S_IFMT
from time import sleep

from .allowance import Allowance
from .clock import now
from .streams import PassThrough
from .system import Inlet, getppid, register_at_fork
from .thread import THREAD, TURN_S

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

OBSERVATIONS = 0  # the channel of those; that of text is its stream's descriptor
# A frame is a line of "pid parent channel destination time length", and then so many bytes.
FRAME_BYTES = 3990 if sys.platform == "linux" else 400  # a pipe takes so much in one piece
MOST_FRAMES_WAITING = 1000
LONG_TEXT = 2**14
LONGEST_TEXT = 2**20
LAST_TRIES = 25  # at the exit, if the pipe is full


def destination(descriptor: int) -> str:
    """A name for the file, pipe or terminal behind a descriptor, the same in every process."""
    try:
        status = fstat(descriptor)
    except OSError:
        return "closed"
    # On Windows, only its type tells a pipe from a console.
    return f"{S_IFMT(status.st_mode)}:{status.st_dev}:{status.st_ino}"


class Wire:
    """Sends output at once while there is little, so that a process that is killed loses none.

    Beyond that it goes out once in each turn of the thread, and of a flood only the latest does.
    """

    def __init__(self, path: str) -> None:
        self._inlet = Inlet(path)
        self.before_line: Callable[[float], None] | None = None
        self._prompt_sendings = Allowance(burst=200, per_second=50)
        self._long_texts = Allowance(burst=8, per_second=0.5)
        self._streams: dict[int, PassThrough] = {}
        for descriptor, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
            if stream is not None:
                self._streams[descriptor] = PassThrough(stream, self._send_line)
        self._forget()
        register_at_fork(after_in_child=self._forget)
        atexit.register(self._exit)

    def observe(self, record: bytes, at: float) -> None:
        """Sends an observation, after all the text that was written before it."""
        if self.before_line:
            self.before_line(at)
        self._send(at, record)

    def _send_line(self, at: float) -> None:
        if self.before_line:
            self.before_line(at)
        self._send(at)

    def observe_before(self, record: bytes, at: float) -> None:
        """Sends an observation, before the text that is yet to be sent."""
        self._pack(OBSERVATIONS, "-", at, record)
        if not self._flush():
            THREAD.request(self._catch_up)

    def _send(self, at: float, record: bytes = b"") -> None:
        is_prompt = self._prompt_sendings.spend() or THREAD.is_exiting
        if is_prompt or record:
            self._pack_text(at)
            self._pack(OBSERVATIONS, "-", at, record)
        if not (is_prompt and self._flush()):
            self._hurry(True)
            THREAD.request(self._end_hurry)

    def _end_hurry(self) -> None:
        """Lets a script that writes on send its next line itself, which spares it a thread."""
        self._hurry(False)
        THREAD.request(self._catch_up)

    def _catch_up(self) -> None:
        if any(stream.is_hurried for stream in self._streams.values()):
            return
        self._pack_text(now())
        if not self._flush():
            THREAD.request(self._catch_up)

    def _hurry(self, is_hurried: bool) -> None:
        for stream in self._streams.values():
            stream.is_hurried = is_hurried

    def _pack_text(self, at: float) -> None:
        if not self._packing.acquire(False):
            THREAD.request(self._catch_up)
            return
        try:
            for descriptor, stream in self._streams.items():
                text = self._latest_of(stream.take())
                if text:
                    content = text.encode(errors="replace")
                    self._pack(descriptor, destination(descriptor), at, content)
        finally:
            self._packing.release()

    def _latest_of(self, text: str) -> str:
        """As much of the text's end as may be sent, from the start of a line."""
        most = LONG_TEXT
        if len(text) > most and self._long_texts.spend():
            most = LONGEST_TEXT
        if len(text) <= most:
            return text
        return "\n" + text[-most:].partition("\n")[2]

    def _pack(self, channel: int, place: str, at: float, content: bytes) -> None:
        if len(self._frames) > MOST_FRAMES_WAITING:
            return
        for start in range(0, len(content), FRAME_BYTES):
            piece = content[start : start + FRAME_BYTES]
            head = f"{getpid()} {getppid()} {channel} {place} {at:.6f} {len(piece)}\n"
            self._frames.append(head.encode() + piece)

    def _flush(self) -> bool:
        """Writes the waiting frames without blocking, and says whether none has to wait on."""
        if not self._flushing.acquire(False):
            return False
        try:
            if self._frames:
                self._inlet.write(self._frames)
        except BlockingIOError:
            return False
        except OSError as error:
            if error.errno is None:  # a signal handler has raised it
                raise
            self._frames.clear()
        finally:
            self._flushing.release()
        return True

    def _forget(self) -> None:
        """Starts with nothing to send, since a forked process leaves that to its parent."""
        self._frames: deque[bytes] = deque()
        self._packing = allocate_lock()
        self._flushing = allocate_lock()
        self._hurry(False)
        for stream in self._streams.values():
            stream.take()

    def _exit(self) -> None:
        self._pack_text(now())
        for _ in range(LAST_TRIES):
            if self._flush():
                return
            sleep(TURN_S)
