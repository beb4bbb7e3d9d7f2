"""TensorBoard's event files, in a run's folder and in those just below it."""

import heapq
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.readers.reader import (
    CLOCK,
    STEP,
    Candidate,
    Certainty,
    Claim,
    LogError,
    LogReader,
    Record,
)
from traineta.readers.yolo import is_yolo

PATTERN = "*tfevents*"
LARGEST_READ = 2**16  # a larger event is an image or a graph
_HEAD, _CHECKSUM = struct.Struct("<QI"), 4
_TENSORS = {1: ("float_val", "<f"), 2: ("double_val", "<d")}  # by TensorFlow's number for a type
_SPLIT_FOLDER = re.compile(r"train(ing)?|val(id|idation)?|eval|test|dev", re.IGNORECASE)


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
    """`path` is a folder, or one file."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.metadata.longest_delay_s, self.metadata.unit = 120, "check"
        self._offsets: dict[Path, int] = {}

    def records(self, to_the_end: bool) -> Iterator[Record]:
        files = _event_files(self.path)
        yield from heapq.merge(*map(self._scalars, files), key=lambda record: record[CLOCK])

    @property
    def was_replaced(self) -> bool:
        return any(not it.exists() or it.stat().st_size < at for it, at in self._offsets.items())

    @property
    def modified_at(self) -> float:
        return max(file.stat().st_mtime for file in _event_files(self.path) or [self.path])

    def _scalars(self, file: Path) -> Iterator[Record]:
        from google.protobuf.message import DecodeError

        from traineta.readers.tensorboard_schema import Event

        prefix = f"{file.parent.name}/" if self.path not in (file, file.parent) else ""
        for message in self._messages(file):
            try:
                event = Event.FromString(message)
            except DecodeError as error:
                raise LogError(f"{file} is damaged, or holds no events; move it away") from error
            for value in event.summary.value:
                if (scalar := _scalar(value)) is not None:
                    yield {STEP: event.step, CLOCK: event.wall_time, f"{prefix}{value.tag}": scalar}

    def _messages(self, file: Path) -> Iterator[bytes]:
        """Each is framed by its length and two checksums. The last may be half written."""
        offset, size = self._offsets.get(file, 0), file.stat().st_size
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


def _scalar(value: Any) -> float | None:
    if value.HasField("simple_value"):
        return float(value.simple_value)
    tensor = value.tensor
    if tensor.dtype not in _TENSORS:
        return None
    field, layout = _TENSORS[tensor.dtype]
    if len(tensor.tensor_content) == struct.calcsize(layout):
        return float(struct.unpack(layout, tensor.tensor_content)[0])
    return float(getattr(tensor, field)[0]) if len(getattr(tensor, field)) == 1 else None
