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

_DAMAGE = (AttributeError, KeyError, TypeError, ValueError, RecursionError, msgspec.MsgspecError)


class JournalError(TrainetaError):
    """A journal is damaged, is from a later version, or is no journal."""


def journal_path(started: events.Started, folder: Path | None = None) -> Path:
    """Where a run's journal lies: in `folder`, or else in the home."""
    return (folder or journal_folder(started.name)) / f"{started.run_id}.jsonl"


def encode(entry: events.Started | events.Event) -> bytes:
    """A header or an event as its line."""
    record = stored.to_record(entry)
    if isinstance(entry, events.Started):
        record = {stored.JOURNAL_VERSION_KEY: VERSION, **record}
    else:
        given = {key: value for key, value in record.items() if value is not None}
        record = {stored.EVENT_KEY: stored.TAGS[type(entry)], **given}
    return f"{json.dumps(_plain(record), allow_nan=False, separators=(',', ':'))}\n".encode()


class JournalReader:
    """Follows a journal that may still be growing."""

    def __init__(self, path: Path) -> None:
        self.path, self._tail, self._decoder = path, FileTail(path), stored.EventDecoder()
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
        """Those since the last call. A torn last line is left for the next."""
        try:
            for line in self._lines():
                yield from self._decoder.events_in(json.loads(line))
        except _DAMAGE as error:
            raise self._damaged() from error

    def _lines(self) -> Iterator[bytes]:
        return filter(bytes.strip, self._tail.lines())

    def _damaged(self) -> JournalError:
        return JournalError(f"{self.path} is damaged at line {self._tail.number}")


def read(path: Path) -> tuple[events.Started, Iterator[events.Event]]:
    """A journal's header, and its events."""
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
