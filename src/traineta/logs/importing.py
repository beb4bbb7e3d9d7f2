"""Adds a finished log to the history, as a journal."""

import contextlib
import hashlib
import os
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from traineta.forecast.state import events
from traineta.history.home import journal_folder, write_file
from traineta.history.journal import JournalError, encode, journal_path, read
from traineta.logs.watching import WatchedRun


def import_run(run: WatchedRun, record: list[events.Event], name: str, tree: Path) -> Path | None:
    """Writes the journal of a run that lies under `tree`, and returns its path.

    Returns None if the run was imported before. It is known by its values and its outcome, so a
    log that has been moved is the same run, and a second try with the same seed is another.
    """
    state = run.state
    outcome = run.source.outcome or "abandoned"
    digest = _free_digest(run, outcome, journal_folder(name))
    if digest is None:
        return None
    began_at = state.started.time - run.source.lag_of_stamps_s
    began = datetime.fromtimestamp(max(began_at, 0), timezone.utc)
    run_id = f"{began:%Y%m%d-%H%M%S}-{digest}"
    started = replace(state.started, run_id=run_id, name=name, time=began_at)
    origin = _origin(run, tree)
    imported = events.Imported(0.0, state.metric, state.mode or "min", run.source.is_timed, origin)
    ended = events.Ended(state.at, outcome)
    journal = journal_path(started)
    write_file(journal, b"".join(map(encode, (started, imported, *record, ended))))
    return journal


def _free_digest(run: WatchedRun, outcome: events.Outcome, folder: Path) -> str | None:
    """The end of the name for the run's journal, or None if the folder has that run already."""
    digest = _digest_of_values(run)
    while namesake := next(folder.glob(f"*-{digest}.jsonl"), None):
        if _outcome_in(namesake) == outcome:
            return None
        digest = hashlib.sha256(digest.encode()).hexdigest()[: len(digest)]
    return digest


def _outcome_in(journal: Path) -> events.Outcome | None:
    with contextlib.suppress(JournalError):
        _, recorded = read(journal)
        for event in recorded:
            if isinstance(event, events.Ended):
                return event.outcome
    return None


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
