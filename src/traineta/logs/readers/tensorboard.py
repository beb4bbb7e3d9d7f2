"""TensorBoard's event files, in a run's folder and in those just below it."""

import heapq
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError, LogReader, Record
from traineta.logs.readers.stepless import Stepless
from traineta.logs.readers.yolo import is_yolo
from traineta.loops.columns import CLOCK, STEP

PATTERN = "*tfevents*"
LARGEST_READ = 2**16  # a larger event is an image or a graph
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_CRC_MASK = 0xA282EAD8
# The tags with which `add_hparams` begins its file.
_HPARAMS_TAGS = [
    "_hparams_/experiment",
    "_hparams_/session_start_info",
    "_hparams_/session_end_info",
]
# Matches the folder of one part of the data, such as "validation".
_SPLIT_FOLDER = re.compile(r"train(ing)?|val(id|idation)?|eval|test|dev", re.IGNORECASE)

# The few fields that a scalar needs, by their numbers in TensorBoard's schema. They are decoded
# here, since installing protobuf can change the version that TensorFlow or W&B relies on.
_EVENT_WALL_TIME = 1
_EVENT_STEP = 2
_EVENT_SUMMARY = 5
_SUMMARY_VALUE = 1
_VALUE_TAG = 1
_VALUE_SIMPLE = 2
_VALUE_TENSOR = 8
_TENSOR_DTYPE = 1
_TENSOR_CONTENT = 4
_TENSOR_FLOATS = 5
_TENSOR_DOUBLES = 6

_FLOAT = struct.Struct("<f")
_DOUBLE = struct.Struct("<d")
# For each dtype of floats, the field that holds its values, and their layout.
_FLOAT_TYPES = {1: (_TENSOR_FLOATS, _FLOAT), 2: (_TENSOR_DOUBLES, _DOUBLE)}

# Protobuf's wire types, and the bytes in those of a fixed size.
_WIRE_INTEGER = 0
_WIRE_SIZED = 2
_WIRE_FIXED_BYTES = {1: 8, 5: 4}


def claim(candidate: Candidate) -> Claim | None:
    """Claims an event file, or a folder with some in it or in its train/ and validation/.

    A framework that writes events beside its own log states more in that log.
    """
    path = candidate.path
    if not candidate.is_folder:
        return Claim(Certainty.CERTAIN, path) if path.match(PATTERN) else None
    splits = [child for child in path.iterdir() if _is_split_folder(child)]
    if not any(map(_has_event_file, (path, *splits))):
        return None
    return Claim(Certainty.LIKELY, path, _event_files(path))


def _is_split_folder(path: Path) -> bool:
    """Whether a folder is named for a part of the data. YOLO calls a whole run "train"."""
    return bool(_SPLIT_FOLDER.fullmatch(path.name)) and not is_yolo(path)


def _has_event_file(folder: Path) -> bool:
    return any(folder.glob(PATTERN))


def _event_files(path: Path) -> list[Path]:
    """The file at a path, or the event files in that folder and in those just below it."""
    paths = [path, *path.glob(PATTERN), *path.glob(f"*/{PATTERN}")]
    return sorted(file for file in paths if file.is_file())


class TensorBoard(LogReader):
    """The reader of the scalars in one event file, or in all of a folder's in order of time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.metadata.longest_delay_s = 120
        self.metadata.unit = "check"
        self._files: dict[Path, _EventFile] = {}

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for path in _event_files(self.path):
            if path not in self._files:
                # The scalars of a folder below are named for it, as in validation/loss.
                is_below = self.path not in (path, path.parent)
                self._files[path] = _EventFile(path, f"{path.parent.name}/" if is_below else "")
        scalars = [file.records() for file in self._files.values()]
        yield from heapq.merge(*scalars, key=lambda record: record[CLOCK])
        self.metadata.damage = None
        for path, file in self._files.items():
            if file.is_damaged:
                self.metadata.damage = f"{path.name} ends where it is damaged, as in TensorBoard"

    @property
    def was_replaced(self) -> bool:
        return any(file.was_replaced for file in self._files.values())

    @property
    def modified_at(self) -> float:
        files = _event_files(self.path) or [self.path]
        return max(file.stat().st_mtime for file in files)


class _Entry(NamedTuple):
    """One value of a summary. It has no `scalar` if it is of another kind, such as an image."""

    tag: str
    step: int
    wall_time: float
    scalar: float | None


class _EventFile:
    """One writer's file, which may still be growing."""

    def __init__(self, path: Path, prefix: str) -> None:
        self._path = path
        self._prefix = prefix
        self._offset = 0
        self._start = b""
        self._stepless = Stepless()
        self._first_tags: list[str] = []
        self._results: dict[str, _Entry] = {}  # by tag, of `add_hparams`
        self.is_damaged = False

    @property
    def was_replaced(self) -> bool:
        if not self._offset:
            return not self._path.exists()
        if not self._path.exists() or self._path.stat().st_size < self._offset:
            return True
        return _start(self._path) != self._start

    def records(self) -> Iterator[Record]:
        """A record for each new scalar."""
        for message in self._messages():
            try:
                entries = list(_entries_in(message))
            except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
                raise LogError(f"{self._path} holds no events; move it away") from error
            for entry in self._without_results(entries):
                step = self._stepless.step_of(entry.tag, entry.step)
                yield {STEP: step, CLOCK: entry.wall_time, self._prefix + entry.tag: entry.scalar}

    def _without_results(self, entries: list[_Entry]) -> Iterator[_Entry]:
        """The scalars, but for the final results that `add_hparams` writes to a file of its own.

        A tag that comes twice is a curve after all.
        """
        for entry in entries:
            if len(self._first_tags) < len(_HPARAMS_TAGS):
                self._first_tags.append(entry.tag)
            if entry.scalar is None:
                continue
            if self._first_tags != _HPARAMS_TAGS:
                yield entry
            elif entry.tag not in self._results:
                self._results[entry.tag] = entry
            else:
                self._first_tags.append(entry.tag)
                yield from self._results.values()
                yield entry

    def _messages(self) -> Iterator[bytes]:
        """The new events, which a length and two checksums frame, up to a torn or damaged one."""
        size = self._path.stat().st_size
        self._start = _start(self._path)
        self.is_damaged = False
        with self._path.open("rb") as stream:
            stream.seek(self._offset)
            while self._offset + _LENGTH.size + _CHECKSUM.size <= size:
                head = self._checked(stream, _LENGTH.size)
                if head is None:
                    return
                [length] = _LENGTH.unpack(head)
                end = self._offset + _LENGTH.size + length + 2 * _CHECKSUM.size
                if end > size:
                    return
                if length > LARGEST_READ:
                    self._offset = stream.seek(end)
                    continue
                message = self._checked(stream, length)
                if message is None:
                    return
                self._offset = end
                yield message

    def _checked(self, stream: BinaryIO, length: int) -> bytes | None:
        """The next bytes, or None if the checksum after them is not theirs."""
        content = stream.read(length)
        stored = stream.read(_CHECKSUM.size)
        if stored == checksum(content):
            return content
        # The NULs that a crash leaves at a file's end hide nothing.
        self.is_damaged = any(stored)
        return None


def checksum(content: bytes) -> bytes:
    """The masked CRC-32C that follows these bytes in an event file."""
    import google_crc32c

    crc = google_crc32c.value(content)
    rotated = crc >> 15 | crc << 17
    return _CHECKSUM.pack((rotated + _CRC_MASK) & 0xFFFFFFFF)


def _start(file: Path) -> bytes:
    """A file's first bytes, which tell it from another since they hold its first event's time."""
    with file.open("rb") as stream:
        return stream.read(_LENGTH.size + _CHECKSUM.size + 1 + _DOUBLE.size)


def _entries_in(message: bytes) -> Iterator[_Entry]:
    """The values of an event's summary."""
    event = dict(_fields(message))
    for number, encoded in _fields(event.get(_EVENT_SUMMARY, b"")):
        if number != _SUMMARY_VALUE:
            continue
        value = dict(_fields(encoded))
        step = event.get(_EVENT_STEP, 0)
        # A step below zero is stored in two's complement.
        if step >= 2**63:
            step -= 2**64
        wall_time = _DOUBLE.unpack(event.get(_EVENT_WALL_TIME, bytes(8)))[0]
        tag = value.get(_VALUE_TAG, b"").decode(errors="replace")
        yield _Entry(tag, step, wall_time, _scalar(value))


def _scalar(value: dict[int, Any]) -> float | None:
    """A summary's plain value, or its tensor if that holds one float."""
    if _VALUE_SIMPLE in value:
        return float(_FLOAT.unpack(value[_VALUE_SIMPLE])[0])
    tensor = dict(_fields(value.get(_VALUE_TENSOR, b"")))
    dtype = tensor.get(_TENSOR_DTYPE)
    if dtype not in _FLOAT_TYPES:
        return None
    field, layout = _FLOAT_TYPES[dtype]
    content = tensor.get(_TENSOR_CONTENT) or tensor.get(field, b"")
    if len(content) != layout.size:
        return None
    return float(layout.unpack(content)[0])


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Each field of a protocol buffer, by number: an integer as such, and all else as bytes."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number = key >> 3
        wire_type = key & 7
        if wire_type == _WIRE_INTEGER:
            integer, at = _varint(message, at)
            yield number, integer
            continue
        if wire_type == _WIRE_SIZED:
            size, at = _varint(message, at)
        else:
            size = _WIRE_FIXED_BYTES[wire_type]
        if at + size > len(message):
            raise ValueError("a field runs past the end of its message")
        yield number, message[at : at + size]
        at += size


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """The integer that begins there, seven bits to a byte, and where the next thing begins."""
    integer = 0
    shift = 0
    byte = message[at]
    # A byte's top bit says that another follows.
    while byte > 127 and shift < 63:
        integer |= (byte & 127) << shift
        shift += 7
        at += 1
        byte = message[at]
    integer |= byte << shift
    return integer, at + 1
