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
_HEAD, _CHECKSUM = struct.Struct("<QI"), 4
_SPLIT_FOLDER = re.compile(r"train(ing)?|val(id|idation)?|eval|test|dev", re.IGNORECASE)

# The few fields that a scalar needs, by their numbers in TensorBoard's schema. They are decoded
# here, since installing protobuf can change the version that TensorFlow or W&B relies on.
_WALL_TIME, _STEP, _SUMMARY = 1, 2, 5  # of an Event
_VALUE = 1  # of a Summary
_TAG, _SIMPLE_VALUE, _TENSOR = 1, 2, 8  # of a Summary.Value
_DTYPE, _CONTENT = 1, 4  # of a TensorProto
_FLOAT, _DOUBLE = struct.Struct("<f"), struct.Struct("<d")
_FLOAT_TYPES = {1: (5, _FLOAT), 2: (6, _DOUBLE)}  # for each dtype, the field with its values
_INTEGER, _SIZED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}  # protobuf's wire types


def claim(candidate: Candidate) -> Claim | None:
    """An event file, or a folder with some in it or in its train/ and validation/.

    A framework that writes events beside its own log states more in that log.
    """
    path = candidate.path
    if not candidate.is_folder:
        return Claim(Certainty.CERTAIN, path) if path.match(PATTERN) else None
    splits = [it for it in path.iterdir() if _SPLIT_FOLDER.fullmatch(it.name) and not is_yolo(it)]
    if not any(next(folder.glob(PATTERN), None) for folder in (path, *splits)):
        return None
    return Claim(Certainty.LIKELY, path, _event_files(path))


def _event_files(path: Path) -> list[Path]:
    found = [path, *path.glob(PATTERN), *path.glob(f"*/{PATTERN}")]
    return sorted(file for file in found if file.is_file())


class TensorBoard(LogReader):
    """The reader of the scalars in one event file, or in all of a folder's in order of time."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.metadata.longest_delay_s, self.metadata.unit = 120, "check"
        self._offsets: dict[Path, int] = {}
        self._starts: dict[Path, bytes] = {}

    def records(self, to_the_end: bool) -> Iterator[Record]:
        files = _event_files(self.path)
        yield from heapq.merge(*map(self._scalars, files), key=lambda record: record[CLOCK])

    @property
    def was_replaced(self) -> bool:
        return any(
            not file.exists() or file.stat().st_size < offset or _start(file) != self._starts[file]
            for file, offset in self._offsets.items()
        )

    @property
    def modified_at(self) -> float:
        return max(file.stat().st_mtime for file in _event_files(self.path) or [self.path])

    def _scalars(self, file: Path) -> Iterator[Record]:
        prefix = f"{file.parent.name}/" if self.path not in (file, file.parent) else ""
        for event in self._messages(file):
            try:
                yield from _records_in(event, prefix)
            except (ValueError, LookupError, TypeError, AttributeError, struct.error) as error:
                raise LogError(f"{file} is damaged, or holds no events; move it away") from error

    def _messages(self, file: Path) -> Iterator[bytes]:
        """The new events of a file, which a length and two checksums frame. One may be torn."""
        offset, size = self._offsets.get(file, 0), file.stat().st_size
        self._starts[file] = _start(file)
        with file.open("rb") as stream:
            stream.seek(offset)
            while offset + _HEAD.size <= size:
                length = _HEAD.unpack(stream.read(_HEAD.size))[0]
                offset += _HEAD.size + length + _CHECKSUM
                if offset > size:
                    return
                self._offsets[file] = offset
                if length <= LARGEST_READ:
                    yield stream.read(length + _CHECKSUM)[:length]
                else:
                    stream.seek(offset)


def _start(file: Path) -> bytes:
    """Enough to tell one file from another, since the first event begins with its time."""
    with file.open("rb") as stream:
        return stream.read(_HEAD.size + 1 + _DOUBLE.size)


def _records_in(message: bytes, prefix: str) -> Iterator[Record]:
    """A record for each scalar in an event."""
    event = dict(_fields(message))
    for number, encoded in _fields(event.get(_SUMMARY, b"")):
        value = dict(_fields(encoded)) if number == _VALUE else {}
        if (scalar := _scalar(value)) is not None:
            step = event.get(_STEP, 0)
            yield {
                STEP: step - 2**64 if step >= 2**63 else step,
                CLOCK: _DOUBLE.unpack(event.get(_WALL_TIME, bytes(8)))[0],
                prefix + value.get(_TAG, b"").decode(errors="replace"): scalar,
            }


def _scalar(value: dict[int, Any]) -> float | None:
    """A summary's plain value, or its tensor if that holds one float."""
    if _SIMPLE_VALUE in value:
        return float(_FLOAT.unpack(value[_SIMPLE_VALUE])[0])
    tensor = dict(_fields(value.get(_TENSOR, b"")))
    if tensor.get(_DTYPE) not in _FLOAT_TYPES:
        return None
    field, layout = _FLOAT_TYPES[tensor[_DTYPE]]
    content = tensor.get(_CONTENT) or tensor.get(field, b"")
    return float(layout.unpack(content)[0]) if len(content) == layout.size else None


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Each field of a protocol buffer, by number: an integer as such, and all else as bytes."""
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, wire_type = key >> 3, key & 7
        if wire_type == _INTEGER:
            integer, at = _varint(message, at)
            yield number, integer
            continue
        size, at = _varint(message, at) if wire_type == _SIZED else (_FIXED_SIZES[wire_type], at)
        if at + size > len(message):
            raise ValueError("a field runs past the end of its message")
        yield number, message[at : at + size]
        at += size


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """The integer that begins there, seven bits to a byte, and where the next thing begins."""
    integer = shift = 0
    while (byte := message[at]) > 127 and shift < 63:
        integer, shift, at = integer | (byte & 127) << shift, shift + 7, at + 1
    return integer | byte << shift, at + 1
