"""Writes a run's journal, in a thread."""

import shutil
import time
from pathlib import Path
from typing import BinaryIO

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.earlier_runs import cache_summary
from traineta.history.home import create_file
from traineta.history.journal import encode, journal_path
from traineta.history.summary import Summary, summarise
from traineta.portable.background import BackgroundWriter
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext

# A check waits this long for its line to be written, so that a kill just after it loses nothing.
# On a slow disk, the waits soon use up their share of the run's time, and cease.
LONGEST_WAIT_S = 0.05
WAITING_SHARE = 0.001
# A summary is written after so many events or so many checks, whichever comes first.
EVENTS_TO_A_SUMMARY = 5000
CHECKS_TO_A_SUMMARY = 100_000
_STATES_ALL_CHECKS = events.FitBegan | events.Resumed | events.Rechecked


class JournalSink(Sink):
    """Appends each event to a journal. No step waits for the disk.

    A journal in the history has a `guard`: it is written again if deleted, and summarised.
    """

    doing = "write its journal"

    def __init__(self, started: events.Started, path: Path, guard: Guard | None) -> None:
        self._path = path
        self._guard = guard
        self._file: BinaryIO | None = None
        self._is_given_up = False
        self._is_discarded = False
        self._began = time.monotonic()
        self._waited_s = 0.0
        self._unsummarised_events = 0
        self._summarised_checks = 0
        self._summary: Summary | None = None
        self._writer = BackgroundWriter(self._write, self._close_file)
        self._writer.put(encode(started))

    def record(self, event: events.Event, state: RunState) -> None:
        lines = encode(event) + self._summary_if_due(event, state)
        is_queued = self._writer.put(lines)
        if not is_queued:
            self._is_given_up = True
            raise TimeoutError(f"{self._path} has not taken a line for too long")
        if isinstance(event, events.Ended) and self._guard:
            self._summary = summarise(state)
        elif isinstance(event, events.Checked):
            self._wait_for_the_disk()
        if self._writer.error:
            raise self._writer.error

    def close(self) -> None:
        timeout_s = 0 if self._is_given_up else None
        if not self._writer.close(timeout_s):
            raise TimeoutError(f"{self._path} has not taken its last lines yet")
        if self._writer.error:
            raise self._writer.error

    def discard(self) -> None:
        self._is_discarded = True
        self._writer.close(LONGEST_WAIT_S)

    def _wait_for_the_disk(self) -> None:
        now = time.monotonic()
        allowed_s = 2 * LONGEST_WAIT_S + WAITING_SHARE * (now - self._began) - self._waited_s
        if allowed_s > 0:
            self._writer.wait(min(allowed_s, LONGEST_WAIT_S))
            self._waited_s += time.monotonic() - now

    def _summary_if_due(self, event: events.Event, state: RunState) -> bytes:
        checks = len(state.checks.values)
        if isinstance(event, _STATES_ALL_CHECKS):
            self._summarised_checks = checks
        self._unsummarised_events += 1
        has_many_events = self._unsummarised_events >= EVENTS_TO_A_SUMMARY
        has_many_checks = checks - self._summarised_checks >= CHECKS_TO_A_SUMMARY
        is_due = has_many_events or has_many_checks
        if not (is_due and isinstance(event, events.Forecastable)):
            return b""
        summary = state.summarised(self._summarised_checks)
        self._unsummarised_events = 0
        self._summarised_checks = checks
        return encode(summary)

    def _write(self, line: bytes) -> None:
        """Sends a line out in one write, so that a killed run loses no more than its last."""
        if self._file is None:
            self._file = create_file(self._path)
        elif self._guard and not self._path.exists():
            with self._file as deleted_file:
                self._file = create_file(self._path)
                deleted_file.seek(0)
                shutil.copyfileobj(deleted_file, self._file)
            error = FileNotFoundError(f"{self._path} was deleted, and is written again")
            self._guard.absorb(error, "keep its journal")
        # A full disk takes a part of the line, and says so only at the next try.
        while line:
            written = self._file.write(line)
            line = line[written:]

    def _close_file(self) -> None:
        if self._file is None:
            return
        size = self._file.tell()
        self._file.close()
        if self._is_discarded:
            self._path.unlink(missing_ok=True)
        elif self._summary and not self._writer.error:
            cache_summary(self._path, size, self._summary)


def open_journal(context: RunContext) -> Sink | None:
    """Opens the run's journal in the history. A partial run's monitor writes one for both."""
    if not context.options.record or environment.is_partial_run():
        return None
    return JournalSink(context.started, journal_path(context.started), context.guard)


def open_report(context: RunContext) -> Sink | None:
    """Opens a second journal, by which a monitor follows this run."""
    if context.reports_to is None:
        return None
    path = journal_path(context.started, context.reports_to)
    sink = JournalSink(context.started, path, guard=None)
    sink.doing = "report to traineta run"
    return sink
