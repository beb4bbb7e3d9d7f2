"""A run's own JSON Lines file: a header, then one event a line. See docs/setup.md."""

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
FULLY_SAMPLED_BYTES = 2**16
SAMPLES_APART = 20

# An event's line starts with its tag, as in: {"event":"trained","at":1.5,"batches":8}
_LINE_START = f'{{"{stored.EVENT_KEY}":"'
_SUMMARY = f'{_LINE_START}{stored.TAGS[events.Summarised]}"'.encode()
_SAMPLE = f'{_LINE_START}{stored.TAGS[events.IoSampled]}"'.encode()
_SKIPPABLE_TAGS = "|".join(stored.TAGS[kind] for kind in get_args(events.Skippable))
_SKIPPABLE_START = f'{re.escape(_LINE_START)}(?:{_SKIPPABLE_TAGS})"'
# Any other line, with the line break before it, as in: {"event":"ended","at":9.0}
_UNSKIPPABLE = re.compile(f"\n(?!{_SKIPPABLE_START}).+".encode())
_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"))
_DAMAGE = (AttributeError, KeyError, TypeError, ValueError, RecursionError, msgspec.MsgspecError)


class JournalError(TrainetaError):
    """A journal is damaged, is from a later version, or is no journal."""


def journal_path(started: events.Started, folder: Path | None = None) -> Path:
    """Where a run's journal lies: in `folder`, or else in the home."""
    return (folder or journal_folder(started.name)) / f"{started.run_id}.jsonl"


def encode(entry: events.Started | events.Event) -> bytes:
    """A header or an event as its line."""
    record = _line_record(entry)
    if _comes_in_bulk(entry):
        # This encoder is far faster, but it turns NaN into null.
        line = msgspec.json.encode(record, enc_hook=float)
        if b"null" not in line:
            return line + b"\n"
    try:
        return f"{_ENCODER.encode(record)}\n".encode()
    except ValueError:
        return f"{_ENCODER.encode(_with_finite_numbers(record))}\n".encode()


def _line_record(entry: events.Started | events.Event) -> dict[str, Any]:
    """The keys and values of a line. An event leaves out those that are not known."""
    record = stored.to_record(entry)
    if isinstance(entry, events.Started):
        return {stored.JOURNAL_VERSION_KEY: VERSION, **record}
    known = {key: value for key, value in record.items() if value is not None}
    if isinstance(entry, events.Summarised):
        known[stored.LAYOUT_KEY] = stored.summary_layout()
    return {stored.EVENT_KEY: stored.TAGS[type(entry)], **known}


def _comes_in_bulk(entry: events.Started | events.Event) -> bool:
    """Whether it is long, or of a kind that may come thousands of times a second."""
    if isinstance(entry, events.CheckedMany):
        return len(entry.values) > FEW_CHECKS
    if isinstance(entry, events.PartBegan):
        return not entry.name
    return isinstance(entry, events.PartEnded)


class JournalReader:
    """Follows a journal that may still be growing.

    If it `skims`, summaries stand for all work but that at the start and the end. It begins to skim
    only at a summary that fits today's classes, so any other journal is replayed from its events.
    """

    def __init__(self, path: Path, skims: bool = False) -> None:
        self.path = path
        self._tail = FileTail(path)
        self._decoder = stored.EventDecoder()
        self._skims = skims
        self._skims_until = 0  # an offset, while work is being skipped
        self._has_read_work = False  # since the last summary
        self.started = self._read_header()

    @property
    def read_bytes(self) -> int:
        return self._tail.offset

    def new_events(self) -> Iterator[events.Event]:
        """The events since the last call. A torn last line is left for the next."""
        samples = itertools.count()
        middle = self._thinly_sampled_offsets()
        try:
            for line in self._lines():
                is_spare = self._tail.offset in middle and line.startswith(_SAMPLE)
                if is_spare and next(samples) % SAMPLES_APART:
                    continue
                yield from self._events_in(line)
        except _DAMAGE as error:
            raise self._damaged() from error

    def _read_header(self) -> events.Started:
        try:
            header = json.loads(next(self._lines()))
            is_newer = header[stored.JOURNAL_VERSION_KEY] > VERSION
        except (StopIteration, *_DAMAGE) as error:
            raise JournalError(f"{self.path} is not a traineta journal") from error
        if is_newer:
            raise JournalError(f"{self.path} was written by a newer traineta; upgrade to read it")
        try:
            started = stored.from_record(header, events.Started)
        except _DAMAGE as error:
            raise self._damaged() from error
        if not _is_possible(started):
            raise self._damaged()
        return started

    def _events_in(self, line: bytes) -> Iterator[events.Event]:
        """The events of one line, without a summary of work that was read."""
        is_passed_over = True
        for event in self._decoder.events_in(json.loads(line)):
            is_passed_over = False
            if not _is_possible(event):
                raise ValueError("a number is out of range")
            if isinstance(event, events.Skippable):
                self._has_read_work = True
            elif isinstance(event, events.Summarised):
                self._begin_skimming()
                if self._has_read_work:
                    self._has_read_work = False
                    continue
            yield event
        # One process wrote all the summaries, so only damage makes one unlike those before it.
        if is_passed_over and self._skims_until and line.startswith(_SUMMARY):
            raise ValueError("the summary of skipped work cannot be read")

    def _begin_skimming(self) -> None:
        if self._skims and not self._skims_until:
            self._skims_until = self._tail.end_of_last(_SUMMARY, RECENT_BYTES)

    def _thinly_sampled_offsets(self) -> range:
        if not self._skims:
            return range(0)
        return range(FULLY_SAMPLED_BYTES, self.path.stat().st_size - FULLY_SAMPLED_BYTES)

    def _lines(self) -> Iterator[bytes]:
        """The new lines that are not blank, without the work up to `_skims_until`."""
        while True:
            if self._skims_until:
                yield from map(bytes.strip, self._tail.lines_like(_UNSKIPPABLE, self._skims_until))
                self._skims_until = 0
            for line in filter(bytes.strip, self._tail.lines()):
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
    # The user's own clock may have jumped far.
    return abs(entry.at) < MOST_WORK**2


def _can_be_followed(plan: Plan) -> bool:
    ratios = plan.accumulate, plan.validate_every or 1, plan.samples_per_step or 1
    return (
        all(1 / MOST_WORK < ratio < MOST_WORK for ratio in ratios)
        and all(0 <= start < MOST_WORK for start in (plan.start_epoch, plan.start_step))
        and not math.isnan(plan.max_time_s or 0)
    )


def _with_finite_numbers(value: Any) -> Any:
    """The value with each NaN and infinity as text, since JSON has no such numbers."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _with_finite_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_finite_numbers(item) for item in value]
    return value
