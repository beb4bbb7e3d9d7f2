"""Weights & Biases: the file in a run's folder that holds all it has logged, online or offline."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError, LogReader, Record
from traineta.loops.columns import CLOCK, EPOCH, STEP

PATTERN = "run-*.wandb"
# After a header, it is framed as LevelDB's log is: in blocks, across which a message is cut.
MAGIC = b":W&B"
HEADER_BYTES = 7
BLOCK_BYTES = 32768
_HEAD = struct.Struct("<IHB")  # a checksum, a length, and which piece of a message follows
_UNWRITTEN = 0
_WHOLE = 1
_LAST_PIECE = 4

# The names under which trainers log their position, the likeliest first.
_EPOCH_NAMES = ("epoch", "train/epoch", "epoch/epoch")
_STEP_NAMES = ("trainer/global_step", "train/global_step")


def claim(candidate: Candidate) -> Claim | None:
    """Claims a run's .wandb file, or the folder that holds it."""
    path = next(candidate.path.glob(PATTERN), None) if candidate.is_folder else candidate.path
    if path and path.match(PATTERN):
        return Claim(Certainty.CERTAIN, path)
    return None


class Wandb(LogReader):
    """The reader of a run's history and settings. W&B's own package decodes each message."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            from wandb.proto import wandb_internal_pb2
        except ImportError:
            raise LogError(
                f"{path} needs W&B's own package to be read: pip install wandb"
            ) from None
        self._decode = wandb_internal_pb2.Record.FromString
        self._offset = HEADER_BYTES
        self._settings: dict[str, Any] = {}
        self._counts_steps = False
        # An offline run writes only whole blocks.
        self.metadata.longest_delay_s = 3600

    def records(self, to_the_end: bool) -> Iterator[Record]:
        from google.protobuf.message import DecodeError

        try:
            for message in map(self._decode, self._messages()):
                kind = message.WhichOneof("record_type")
                if kind == "history":
                    yield self._record(_entries(message.history.item))
                elif kind == "run":
                    self._settings |= _entries(message.run.config.update)
                elif kind == "config":
                    self._settings |= _entries(message.config.update)
                elif kind == "exit":
                    self.metadata.outcome = "failed" if message.exit.exit_code else "finished"
        except (DecodeError, ValueError, RecursionError) as error:
            raise LogError(f"{self.path} is damaged, or is not as W&B writes it") from error
        self.metadata.adopt_settings(self._settings, self._counts_steps)

    @property
    def was_replaced(self) -> bool:
        has_shrunk = self.path.stat().st_size < self._offset
        return has_shrunk and self._offset > HEADER_BYTES

    def _record(self, entries: dict[str, Any]) -> Record:
        """The numbers of one call of `log`, with their time, step and epoch."""
        figures = {name: value for name, value in entries.items() if isinstance(value, int | float)}
        record = {name: value for name, value in figures.items() if not name.startswith("_")}
        record[CLOCK] = figures.get("_timestamp", 0)
        # W&B's own step counts the calls of `log`, so a trainer's comes first.
        trainer_step = _first_of(_STEP_NAMES, figures)
        if trainer_step is None:
            record[STEP] = figures.get("_step", 0)
        else:
            record[STEP] = trainer_step
            self._counts_steps = True
        epoch = _first_of(_EPOCH_NAMES, figures)
        if epoch is not None:
            record[EPOCH] = epoch
        return record

    def _messages(self) -> Iterator[bytes]:
        """The new messages that have been written whole."""
        with self.path.open("rb") as file:
            if not MAGIC.startswith(file.read(len(MAGIC))):
                raise ValueError("another header")
            offset = self._offset
            pieces = []
            while True:
                # The end of a block is padding if no head fits in it.
                room = -offset % BLOCK_BYTES
                if room < _HEAD.size:
                    offset += room
                file.seek(offset)
                head = file.read(_HEAD.size)
                if len(head) < _HEAD.size:
                    return
                _, length, kind = _HEAD.unpack(head)
                piece = file.read(length)
                if len(piece) < length or kind == _UNWRITTEN:
                    return
                pieces.append(piece)
                offset += _HEAD.size + length
                if kind in (_WHOLE, _LAST_PIECE):
                    self._offset = offset
                    yield b"".join(pieces)
                    pieces = []


def _first_of(names: tuple[str, ...], figures: dict[str, float]) -> float | None:
    """The figure under the first of those names that has one."""
    return next((figures[name] for name in names if name in figures), None)


def _entries(items: Any) -> dict[str, Any]:
    """The values in a message's items, by name. The parts of a nested name are joined by "/"."""
    entries = {}
    for item in items:
        name = item.key or "/".join(item.nested_key)
        entries[name] = json.loads(item.value_json)
    return entries
