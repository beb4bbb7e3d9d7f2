"""A run's own JSON Lines file: a header, then one event a line. See docs/history.md."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from traineta.core import events
from traineta.errors import TrainetaError
from traineta.history import stored
from traineta.history.home import journal_folder
from traineta.history.tail import FileTail

VERSION = 1

_KINDS = {tag: kind for kind, tag in stored.TAGS.items()}
_DAMAGE = (AttributeError, KeyError, TypeError, ValueError, RecursionError, msgspec.MsgspecError)


class JournalError(TrainetaError):
    """A journal is damaged, is from a later version, or is no journal."""


class JournalWriter:
    """Every line goes out in one write, so that a killed run loses no more than its last."""

    def __init__(self, started: events.Started, folder: Path | None = None) -> None:
        self.path = (folder or journal_folder(started.name)) / f"{started.run_id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("xb", buffering=0)
        self._write({stored.JOURNAL_VERSION_KEY: VERSION, **stored.to_record(started)})

    def append(self, event: events.Event) -> None:
        fields = {key: value for key, value in stored.to_record(event).items() if value is not None}
        self._write({stored.EVENT_KEY: stored.TAGS[type(event)], **fields})

    def close(self) -> None:
        self._file.close()

    def _write(self, record: dict[str, Any]) -> None:
        line = json.dumps(_plain(record), allow_nan=False, separators=(",", ":"))
        unwritten = f"{line}\n".encode()
        while unwritten:  # a full disk takes a part, and says so only at the next try
            unwritten = unwritten[self._file.write(unwritten) :]


class JournalReader:
    """Follows a journal that may still be growing."""

    def __init__(self, path: Path) -> None:
        self._tail = FileTail(path)
        try:
            header = json.loads(next(self._lines()))
            is_newer = header[stored.JOURNAL_VERSION_KEY] > VERSION
        except (StopIteration, *_DAMAGE) as error:
            raise JournalError(f"{path} is not a traineta journal") from error
        if is_newer:
            raise JournalError(f"{path} was written by a newer traineta; upgrade to read it")
        try:
            self.started = stored.from_record(header, events.Started)
        except _DAMAGE as error:
            raise self._damaged() from error

    def new_events(self) -> Iterator[events.Event]:
        """An event that only a later version knows is passed over."""
        try:
            for line in self._lines():
                record = json.loads(line)
                if kind := _KINDS.get(record[stored.EVENT_KEY]):
                    yield stored.from_record(record, kind)
        except _DAMAGE as error:
            raise self._damaged() from error

    def _lines(self) -> Iterator[bytes]:
        return filter(bytes.strip, self._tail.lines())

    def _damaged(self) -> JournalError:
        return JournalError(f"{self._tail.path} is damaged at line {self._tail.number}")


def read(path: Path) -> tuple[events.Started, Iterator[events.Event]]:
    reader = JournalReader(path)
    return reader.started, reader.new_events()


def _plain(value: Any) -> Any:
    """JSON has no numbers that are not finite, so they are kept as text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
