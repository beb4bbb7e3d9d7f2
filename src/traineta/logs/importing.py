"""A finished log, as a journal in the history."""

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
    """Its journal; None if it has one. A run is known by its values, so a moved log is the same."""
    state, values = run.state, [value and f"{value:.4g}" for value in run.state.checks.values]
    digest = hashlib.sha256(repr(values).encode()).hexdigest()[:16]
    if any(journal_folder(name).glob(f"*-{digest}.jsonl")):
        return None
    began = datetime.fromtimestamp(max(state.started.time, 0), timezone.utc)
    started = replace(state.started, run_id=f"{began:%Y%m%d-%H%M%S}-{digest}", name=name)
    top = tree.absolute().parent if tree.is_dir() else tree.absolute().parent.parent
    source = os.path.relpath(run.path, top) if run.path.exists() else run.source.started.name
    opening = events.Imported(0.0, state.metric, state.mode or "min", run.source.is_timed, source)
    ending = events.Ended(state.at, run.source.outcome or "abandoned")
    journal = journal_path(started)
    write_file(journal, b"".join(map(encode, (started, opening, *record, ending))))
    return journal
