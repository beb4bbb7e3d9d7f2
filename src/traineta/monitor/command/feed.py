"""What a monitor is told of a child: its text, what its hooks observe, and its exit."""

import collections
import contextlib
import struct
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from traineta.hooks.wire import OBSERVATIONS
from traineta.monitor.command.mailbox import Mailbox
from traineta.monitor.command.succession import Succession
from traineta.portable.background import start_thread

if TYPE_CHECKING:  # Windows has neither
    from traineta.monitor.command.relays import Relay
    from traineta.monitor.command.side_reader import SideReader

LARGEST_BACKLOG = 4 * 2**20  # a flood is passed on whole, and read only in part
SHORTEST_GAP_S = 0.01  # between two looks at a file
LONGEST_GAP_S = 0.2
LONGEST_MONITOR_WAIT_S = 8.0  # after it was told of the exit
GAVE_UP = "gave up on its monitor, which did not end; the job was not affected"
_HEAD = struct.Struct("<dii")  # a time; an output's number, or _EXIT; a length, or the exit status
_EXIT = -1
_EXIT_AS_ASKED = -2  # after a signal to end


@dataclass
class Output:
    """One place to which a command writes. With no relay or reader, only the hooks tell of it."""

    destination: str
    descriptors: list[int]  # the command's that lead there
    relay: "Relay | None" = None
    reader: "SideReader | None" = None


class Voice(NamedTuple):
    """Where text comes from: a stream of a hooked process, or with no `pid`, an output itself."""

    pid: int | None
    channel: int
    is_inner: bool = False  # it leads elsewhere than the command's outputs, as into `tee`
    parent: int | None = None


class Chunk(NamedTuple):
    """Bytes of one voice."""

    at: float
    voice: Voice
    content: bytes


class Backlog:
    """Chunks that one thread adds and another takes, up to a size."""

    def __init__(self) -> None:
        self._chunks: collections.deque[Chunk] = collections.deque()
        self._bytes_added = 0
        self._bytes_taken = 0

    def add(self, chunk: Chunk) -> None:
        if self._bytes_added - self._bytes_taken < LARGEST_BACKLOG:
            self._bytes_added += len(chunk.content)
            self._chunks.append(chunk)

    def take(self) -> Iterator[Chunk]:
        for _ in range(len(self._chunks)):
            chunk = self._chunks.popleft()
            self._bytes_taken += len(chunk.content)
            yield chunk


class ChildFeed:
    """The news of one child process. Times are in seconds since it began."""

    def __init__(
        self,
        pid: int,
        parent: int,
        began: float,
        mailbox: Mailbox | None,
        outputs: Sequence[Output],
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`began` is a reading of the `clock`, by which the whole monitor goes."""
        self._clock = clock
        self.pid = pid
        self.parent = parent
        self.began = began
        self.folder = mailbox.folder if mailbox else None
        self.status: int | None = None  # stays None if its parent has been killed
        self.was_asked_to_end = False  # by a signal, which it may have handled
        self.is_over = threading.Event()
        self.has_open_line = False  # on its standard error
        self.succession: Succession | None = None  # where the monitor is a process of its own
        self._mailbox = mailbox
        self._outputs = {output.destination: output for output in outputs}
        self._exited_at: float | None = None
        self._of_outputs = Backlog()
        self._of_hooks = Backlog()
        self._collecting = threading.Lock()

    @property
    def age_s(self) -> float:
        """Until now, or until its exit."""
        if self._exited_at is None:
            return self._clock() - self.began
        return self._exited_at

    @property
    def since_exit_s(self) -> float:
        """0 while it runs."""
        return self._clock() - self.began - self.age_s if self.is_over.is_set() else 0.0

    def listen(self) -> None:
        """From now on, a thread reads the hooks' wire and the child's files."""
        start_thread(self._listen)

    def add_output(self, at: float, number: int, content: bytes) -> None:
        """Takes bytes that have gone to the output of that number."""
        if 2 in list(self._outputs.values())[number].descriptors:
            self.has_open_line = not content.endswith(b"\n")
        self._of_outputs.add(Chunk(at, Voice(None, number), content))

    def add_exit(self, at: float, status: int) -> None:
        self._exited_at = at
        self.status = status
        self._collect()
        self.is_over.set()

    def take_chunks(self) -> list[Chunk]:
        """The chunks that have come since the last call."""
        return [*self._of_outputs.take(), *self._of_hooks.take()]

    def read_frames(self, pipe: BinaryIO) -> None:
        """Adds what `output_frame` and `exit_frame` wrote into a pipe, until that ends."""
        while len(head := pipe.read(_HEAD.size)) == _HEAD.size:
            at, output, number = _HEAD.unpack(head)
            if output in (_EXIT, _EXIT_AS_ASKED):
                self.was_asked_to_end = output == _EXIT_AS_ASKED
                self.add_exit(at, number)
            else:
                self.add_output(at, output, pipe.read(number))
        self.is_over.set()

    def _listen(self) -> None:
        wire = self._mailbox.wire if self._mailbox else None
        wait = wire.wait if wire else time.sleep
        while not self.is_over.is_set():
            gap_s = min(max(self.age_s / 1000, SHORTEST_GAP_S), LONGEST_GAP_S)
            wait(gap_s)
            self._collect()

    def _collect(self) -> None:
        with self._collecting, contextlib.suppress(OSError, ValueError):
            self._collect_of_hooks()
            for number, output in enumerate(self._outputs.values()):
                for content in output.reader.new_chunks() if output.reader else ():
                    self.add_output(self.age_s, number, content)

    def _collect_of_hooks(self) -> None:
        for frame in self._mailbox.new_frames() if self._mailbox else ():
            output = self._outputs.get(frame.destination)
            is_inner = output is None and frame.channel != OBSERVATIONS
            voice = Voice(frame.pid, frame.channel, is_inner, frame.parent)
            self._of_hooks.add(Chunk(frame.at - self.began, voice, frame.content))
            if output and frame.channel == 2 and not (output.relay or output.reader):
                self.has_open_line = not frame.content.endswith(b"\n")


def output_frame(at: float, number: int, content: bytes) -> bytes:
    return _HEAD.pack(at, number, len(content)) + content


def exit_frame(at: float, status: int, was_asked: bool) -> bytes:
    return _HEAD.pack(at, _EXIT_AS_ASKED if was_asked else _EXIT, status)
