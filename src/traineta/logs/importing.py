"""Adds a finished log to the history, as a journal."""

import hashlib
import os
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from traineta.forecast.state import events
from traineta.history.home import journal_folder, write_file
from traineta.history.journal import encode, journal_path
from traineta.logs.watching import WatchedRun


def import_run(run: WatchedRun, record: list[events.Event], name: str, tree: Path) -> Path | None:
    """Writes the journal of a run that lies under `tree`, and returns its path.

    Returns None if the run was imported before. It is known by its values, so a log that has
    been moved is the same run.
    """
    state = run.state
    digest = _digest_of_values(run)
    if any(journal_folder(name).glob(f"*-{digest}.jsonl")):
        return None
    began = datetime.fromtimestamp(max(state.started.time, 0), timezone.utc)
    started = replace(state.started, run_id=f"{began:%Y%m%d-%H%M%S}-{digest}", name=name)
    origin = _origin(run, tree)
    imported = events.Imported(0.0, state.metric, state.mode or "min", run.source.is_timed, origin)
    ended = events.Ended(state.at, run.source.outcome or "abandoned")
    journal = journal_path(started)
    write_file(journal, b"".join(map(encode, (started, imported, *record, ended))))
    return journal


def _digest_of_values(run: WatchedRun) -> str:
    """A hash of the run's checks, to four figures. The names of stored journals end with it."""
    # Zeros and missing values are hashed as they are, and not as text.
    rounded = [f"{value:.4g}" if value else value for value in run.state.checks.values]
    return hashlib.sha256(repr(rounded).encode()).hexdigest()[:16]


def _origin(run: WatchedRun, tree: Path) -> str:
    """The log's path from the imported folder on, or the run's name if it is no file."""
    if not run.path.exists():
        return run.source.started.name
    folder = tree.absolute()
    if not tree.is_dir():
        folder = folder.parent
    return os.path.relpath(run.path, folder.parent)
