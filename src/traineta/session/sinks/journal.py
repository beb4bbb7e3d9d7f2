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
LONGEST_WAIT_S, WAITING_SHARE = 0.05, 0.001
EVENTS_TO_A_SUMMARY, CHECKS_TO_A_SUMMARY = 5000, 100_000  # whichever comes first


class JournalSink(Sink):
    """Appends each event to a journal. No step waits for the disk."""

    doing = "write its journal"

    def __init__(self, started: events.Started, path: Path, guard: Guard | None) -> None:
        """One in the history has a `guard`: it is written again if deleted, and summarised."""
        self._path, self._guard = path, guard
        self._file: BinaryIO | None = None
        self._is_given_up = self._is_discarded = False
        self._began, self._waited_s = time.monotonic(), 0.0
        self._unsummarised = self._summarised_checks = 0
        self._summary: Summary | None = None
        self._writer = BackgroundWriter(self._write, self._close_file)
        self._writer.put(encode(started))

    def record(self, event: events.Event, state: RunState) -> None:
        if not self._writer.put(encode(event) + self._summary_if_due(event, state)):
            self._is_given_up = True
            raise TimeoutError(f"{self._path} has not taken a line for too long")
        if isinstance(event, events.Ended) and self._guard:
            self._summary = summarise(state)
        elif isinstance(event, events.Checked):
            now = time.monotonic()
            allowed_s = 2 * LONGEST_WAIT_S + WAITING_SHARE * (now - self._began) - self._waited_s
            if allowed_s > 0:
                self._writer.wait(min(allowed_s, LONGEST_WAIT_S))
                self._waited_s += time.monotonic() - now
        if self._writer.error:
            raise self._writer.error

    def close(self) -> None:
        if not self._writer.close(timeout_s=0 if self._is_given_up else None):
            raise TimeoutError(f"{self._path} has not taken its last lines yet")
        if self._writer.error:
            raise self._writer.error

    def discard(self) -> None:
        self._is_discarded = True
        self._writer.close(LONGEST_WAIT_S)

    def _summary_if_due(self, event: events.Event, state: RunState) -> bytes:
        if isinstance(
            event, events.FitBegan | events.Resumed | events.Rechecked
        ):  # all checks anew
            self._summarised_checks = len(state.checks.values)
        self._unsummarised += 1
        new_checks = len(state.checks.values) - self._summarised_checks
        is_due = self._unsummarised >= EVENTS_TO_A_SUMMARY or new_checks >= CHECKS_TO_A_SUMMARY
        if not (is_due and isinstance(event, events.Forecastable)):
            return b""
        summary = state.summarised(self._summarised_checks)
        self._unsummarised, self._summarised_checks = 0, len(state.checks.values)
        return encode(summary)

    def _write(self, line: bytes) -> None:
        """Each line goes out in one write, so that a killed run loses no more than its last."""
        if self._file is None:
            self._file = create_file(self._path)
        elif self._guard and not self._path.exists():
            with self._file as deleted:
                self._file = create_file(self._path)
                deleted.seek(0)
                shutil.copyfileobj(deleted, self._file)
            gone = FileNotFoundError(f"{self._path} was deleted, and is written again")
            self._guard.absorb(gone, "keep its journal")
        while line:  # a full disk takes a part, and says so only at the next try
            line = line[self._file.write(line) :]

    def _close_file(self) -> None:
        if self._file:
            size = self._file.tell()
            self._file.close()
            if self._is_discarded:
                self._path.unlink(missing_ok=True)
            elif self._summary and not self._writer.error:
                cache_summary(self._path, size, self._summary)


def open_journal(context: RunContext) -> Sink | None:
    """The run's journal in the history. A partial run's monitor writes one for both."""
    if not context.options.record or environment.is_partial_run():
        return None
    return JournalSink(context.started, journal_path(context.started), context.guard)


def open_report(context: RunContext) -> Sink | None:
    """A second journal, by which a monitor follows this run."""
    if context.reports_to is None:
        return None
    sink = JournalSink(context.started, journal_path(context.started, context.reports_to), None)
    sink.doing = "report to traineta run"
    return sink
