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
MAGIC, HEADER_BYTES, BLOCK_BYTES = b":W&B", 7, 32768
_HEAD = struct.Struct("<IHB")  # a checksum, a length, and which piece of a message follows
_WHOLE, _LAST_PIECE = 1, 4
_EPOCHS, _STEPS = (
    ("epoch", "train/epoch", "epoch/epoch"),
    ("trainer/global_step", "train/global_step"),
)


def claim(candidate: Candidate) -> Claim | None:
    """That file, or the folder that holds it."""
    path = next(candidate.path.glob(PATTERN), None) if candidate.is_folder else candidate.path
    return Claim(Certainty.CERTAIN, path) if path and path.match(PATTERN) else None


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
        self.metadata.longest_delay_s = 3600  # an offline run writes only whole blocks

    def records(self, to_the_end: bool) -> Iterator[Record]:
        from google.protobuf.message import DecodeError

        try:
            for message in map(self._decode, self._messages()):
                kind = message.WhichOneof("record_type")
                if kind == "history":
                    yield self._record(_entries(message.history.item))
                elif kind in ("run", "config"):
                    self._settings |= _entries(
                        (message.run.config if kind == "run" else message.config).update
                    )
                elif kind == "exit":
                    self.metadata.outcome = "failed" if message.exit.exit_code else "finished"
        except (DecodeError, ValueError, RecursionError) as error:
            raise LogError(f"{self.path} is damaged, or is not as W&B writes it") from error
        self.metadata.take_settings(self._settings, self._counts_steps)

    @property
    def was_replaced(self) -> bool:
        return self.path.stat().st_size < self._offset > HEADER_BYTES

    def _record(self, entries: dict[str, Any]) -> Record:
        """W&B's own step counts the calls of `log`, so a trainer's comes first."""
        figures = {name: it for name, it in entries.items() if isinstance(it, int | float)}
        step = next((figures[name] for name in _STEPS if name in figures), None)
        self._counts_steps |= step is not None
        record = {name: it for name, it in figures.items() if not name.startswith("_")}
        record |= {
            CLOCK: figures.get("_timestamp", 0),
            STEP: figures.get("_step", 0) if step is None else step,
        }
        epoch = next((figures[name] for name in _EPOCHS if name in figures), None)
        return record if epoch is None else record | {EPOCH: epoch}

    def _messages(self) -> Iterator[bytes]:
        """The new ones that are whole."""
        with self.path.open("rb") as file:
            if (start := file.read(len(MAGIC))) != MAGIC[: len(start)]:
                raise ValueError("another header")
            offset, pieces = self._offset, []
            while True:
                room = -offset % BLOCK_BYTES
                file.seek(offset := offset + room if room < _HEAD.size else offset)
                if len(head := file.read(_HEAD.size)) < _HEAD.size:
                    return
                _, length, kind = _HEAD.unpack(head)
                pieces.append(piece := file.read(length))
                if len(piece) < length or not kind:
                    return
                offset += _HEAD.size + length
                if kind in (_WHOLE, _LAST_PIECE):
                    self._offset, message, pieces = offset, b"".join(pieces), []
                    yield message


def _entries(items: Any) -> dict[str, Any]:
    return {it.key or "/".join(it.nested_key): json.loads(it.value_json) for it in items}
