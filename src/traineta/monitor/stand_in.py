"""The program that takes over from a lost monitor, so that the job does not seem to have died.

It sees no progress. It keeps the run's record alive, and records and reports its end. It reads two
lines of JSON: the monitor's `handover`, and the time and status of the command's exit.
"""

import json
import os
import queue
import sys
import time
from dataclasses import replace
from pathlib import Path

from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.indexer import JournalIndexer
from traineta.history.journal import encode, journal_path
from traineta.monitor.exits import outcome_of_exit
from traineta.portable.background import start_thread
from traineta.portable.guard import Guard
from traineta.session.options import Options, checked_options
from traineta.session.pipeline import Session, Sink
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.database import open_database
from traineta.session.sinks.notify import open_notify
from traineta.session.sinks.standard import open_sinks
from traineta.views.notify.receivers import Receivers

TICK_S = 10.0


def handover(started: events.Started, options: Options) -> bytes:
    """The line that tells a stand-in which run to take over."""
    urls = options.notify.urls if options.notify else None
    return json.dumps({"journal": str(journal_path(started)), "urls": urls}).encode() + b"\n"


class _Appender(Sink):
    """Appends events to a journal that another process has begun."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def record(self, event: events.Event, state: RunState) -> None:
        with self._path.open("ab") as journal:
            journal.write(encode(event))


def main() -> None:
    """Follows the run until its exit is told, or until whoever would tell it is killed."""
    given = json.loads(sys.stdin.readline())
    indexer = JournalIndexer(Path(given["journal"]))
    if indexer.catch_up().ended:
        return
    os.truncate(indexer.path, indexer.read_bytes)  # its last line may be torn
    guard = Guard()
    session = _session_of(indexer, given["urls"], guard)
    session.apply(events.MonitorLost(session.state.at))
    session.publish()

    line = _exit_line(session)
    if not line:
        session.close()
        return
    at, status = json.loads(line)
    session.end(events.Ended(at, *outcome_of_exit(status)))


def _exit_line(session: Session) -> str:
    """The next line of the input, or nothing at its end. The session ticks meanwhile."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    start_thread(lambda: lines.put(sys.stdin.readline()))
    while True:
        try:
            return lines.get(timeout=TICK_S)
        except queue.Empty:
            session.tick(time.time() - session.state.started.time)


def _session_of(indexer: JournalIndexer, urls: list[str] | None, guard: Guard) -> Session:
    started = indexer.state.started
    options = checked_options(display=False)
    if urls is not None:
        options = replace(options, notify=Receivers(tuple(urls)))
    session = Session(started, recorded_method(started.method), guard)
    session.state = indexer.state
    sinks = open_sinks(RunContext(started, options, guard), [open_database, open_notify])
    session.add_sinks([_Appender(indexer.path), *sinks])
    return session
