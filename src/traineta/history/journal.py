"""A run's own JSON Lines file: a header, then one event a line. See docs/history.md."""

import itertools
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import msgspec

from traineta.errors import TrainetaError
from traineta.forecast.state import events
from traineta.history import stored
from traineta.history.home import journal_folder
from traineta.history.tail import FileTail
from traineta.portable.plan import Plan

VERSION = 1
LATEST_START = 1e11  # POSIX seconds; from any earlier start, a forecast stays within the calendar
MOST_WORK = 1e15  # steps, batches or samples; a float counts exactly up to here

FEW_CHECKS = 20
RECENT_BYTES = 2**19  # at a journal's end, which are never skipped
# Samples of I/O are slow to apply, so most are skipped but for these bytes at each end.
FULLY_SAMPLED_BYTES, SAMPLES_APART = 2**16, 20

_LINE_START = f'{{"{stored.EVENT_KEY}":"'
_SUMMARY = f'{_LINE_START}{stored.TAGS[events.Summarised]}"'.encode()
_SAMPLE = f'{_LINE_START}{stored.TAGS[events.IoSampled]}"'.encode()
_SKIPPABLE = "|".join(stored.TAGS[kind] for kind in get_args(events.Skippable))
_UNSKIPPABLE = re.compile(f'\n(?!{re.escape(_LINE_START)}(?:{_SKIPPABLE})").+'.encode())
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))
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
    is_long = isinstance(entry, events.CheckedMany) and len(entry.values) > FEW_CHECKS
    if (
        is_long
        or type(entry) is events.PartEnded
        or (type(entry) is events.PartBegan and not entry.name)
    ):
        line = msgspec.json.encode(record, enc_hook=float)  # far faster, but NaN becomes null
        if b"null" not in line:
            return line + b"\n"
    try:
        return f"{_ENCODER.encode(record)}\n".encode()
    except ValueError:
        return f"{_ENCODER.encode(_plain(record))}\n".encode()


class JournalReader:
    """Follows a journal that may still be growing."""

    def __init__(self, path: Path, skims: bool = False) -> None:
        """If it `skims`, summaries stand for all work but that at the start and the end."""
        self.path, self._tail, self._decoder = path, FileTail(path), stored.EventDecoder()
        self._skims, self._skims_until = skims, 0
        self._has_read_work = False  # since the last summary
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
        if not _is_possible(self.started):
            raise self._damaged()

    def new_events(self) -> Iterator[events.Event]:
        """Those since the last call. A torn last line is left for the next."""
        samples, middle = itertools.count(), self._middle()
        try:
            for line in self._lines():
                is_spare = self._tail.offset in middle and line.startswith(_SAMPLE)
                if is_spare and next(samples) % SAMPLES_APART:
                    continue
                for event in self._decoder.events_in(json.loads(line)):
                    if not _is_possible(event):
                        raise ValueError("a number is out of range")
                    if isinstance(event, events.Summarised) and self._has_read_work:
                        self._has_read_work = False  # so the summary tells nothing new
                    else:
                        self._has_read_work |= isinstance(event, events.Skippable)
                        yield event
        except _DAMAGE as error:
            raise self._damaged() from error

    def _middle(self) -> range:
        size = self.path.stat().st_size if self._skims else 0
        return range(FULLY_SAMPLED_BYTES, size - FULLY_SAMPLED_BYTES)

    def _lines(self) -> Iterator[bytes]:
        while True:
            if self._skims_until:
                yield from map(bytes.strip, self._tail.lines_like(_UNSKIPPABLE, self._skims_until))
                self._skims_until = 0
            for line in filter(bytes.strip, self._tail.lines()):
                if self._skims and line.startswith(_SUMMARY):
                    self._skims_until = self._tail.end_of_last(_SUMMARY, RECENT_BYTES)
                yield line
                if self._skims_until:
                    break
            else:
                return

    def _damaged(self) -> JournalError:
        return JournalError(f"{self.path} is damaged at line {self._tail.number}")


def read(path: Path) -> tuple[events.Started, Iterator[events.Event]]:
    """A journal's header, and its events."""
    reader = JournalReader(path)
    return reader.started, reader.new_events()


def _is_possible(entry: events.Started | events.Event) -> bool:
    """Whether the numbers that forecasts rest on are such as a run can have written."""
    if isinstance(entry, events.Started):
        pid = entry.place.pid
        is_of_a_process = pid is None or 0 < pid < 2**32
        return 0 <= entry.time < LATEST_START and is_of_a_process and _can_be_followed(entry.plan)
    if isinstance(entry, events.Trained) and not 0 < entry.batches < MOST_WORK:
        return False
    return abs(entry.at) < MOST_WORK**2  # the user's own clock may have jumped far


def _can_be_followed(plan: Plan) -> bool:
    ratios = plan.accumulate, plan.validate_every or 1, plan.samples_per_step or 1
    return (
        all(1 / MOST_WORK < it < MOST_WORK for it in ratios)
        and all(0 <= it < MOST_WORK for it in (plan.start_epoch, plan.start_step))
        and not math.isnan(plan.max_time_s or 0)
    )


def _plain(value: Any) -> Any:
    """JSON has no numbers that are not finite, so they are kept as text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value
