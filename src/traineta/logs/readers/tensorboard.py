"""TensorBoard's event files, in a run's folder and in those just below it."""

import heapq
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError, LogReader, Record
from traineta.logs.readers.yolo import is_yolo
from traineta.loops.columns import CLOCK, STEP

PATTERN = "*tfevents*"
LARGEST_READ = 2**16  # a larger event is an image or a graph
_HEAD = struct.Struct("<QI")  # an event's length, and a checksum of that
_CHECKSUM_BYTES = 4  # after the event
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
        self._offsets: dict[Path, int] = {}
        self._starts: dict[Path, bytes] = {}

    def records(self, to_the_end: bool) -> Iterator[Record]:
        files = _event_files(self.path)
        yield from heapq.merge(*map(self._scalars, files), key=lambda record: record[CLOCK])

    @property
    def was_replaced(self) -> bool:
        return any(map(self._was_file_replaced, self._offsets))

    @property
    def modified_at(self) -> float:
        files = _event_files(self.path) or [self.path]
        return max(file.stat().st_mtime for file in files)

    def _was_file_replaced(self, file: Path) -> bool:
        if not file.exists() or file.stat().st_size < self._offsets[file]:
            return True
        return _start(file) != self._starts[file]

    def _scalars(self, file: Path) -> Iterator[Record]:
        """A file's new scalars. Those of a folder below are named for it, as in validation/loss."""
        is_below = self.path not in (file, file.parent)
        prefix = f"{file.parent.name}/" if is_below else ""
        for event in self._messages(file):
            try:
                yield from _records_in(event, prefix)
            except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
                raise LogError(f"{file} is damaged, or holds no events; move it away") from error

    def _messages(self, file: Path) -> Iterator[bytes]:
        """The new events of a file, which a length and two checksums frame. One may be torn."""
        offset = self._offsets.get(file, 0)
        size = file.stat().st_size
        self._starts[file] = _start(file)
        with file.open("rb") as stream:
            stream.seek(offset)
            while offset + _HEAD.size <= size:
                length = _HEAD.unpack(stream.read(_HEAD.size))[0]
                offset += _HEAD.size + length + _CHECKSUM_BYTES
                if offset > size:
                    return
                self._offsets[file] = offset
                if length <= LARGEST_READ:
                    yield stream.read(length + _CHECKSUM_BYTES)[:length]
                else:
                    stream.seek(offset)


def _start(file: Path) -> bytes:
    """A file's first bytes, which tell it from another since they hold its first event's time."""
    with file.open("rb") as stream:
        return stream.read(_HEAD.size + 1 + _DOUBLE.size)


def _records_in(message: bytes, prefix: str) -> Iterator[Record]:
    """A record for each scalar in an event."""
    event = dict(_fields(message))
    for number, encoded in _fields(event.get(_EVENT_SUMMARY, b"")):
        if number != _SUMMARY_VALUE:
            continue
        value = dict(_fields(encoded))
        scalar = _scalar(value)
        if scalar is None:
            continue
        step = event.get(_EVENT_STEP, 0)
        # A step below zero is stored in two's complement.
        if step >= 2**63:
            step -= 2**64
        wall_time = _DOUBLE.unpack(event.get(_EVENT_WALL_TIME, bytes(8)))[0]
        tag = value.get(_VALUE_TAG, b"").decode(errors="replace")
        yield {STEP: step, CLOCK: wall_time, prefix + tag: scalar}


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
