"""A finished log, as a journal in the history."""

import hashlib
import tempfile
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from traineta.core import events
from traineta.history.home import home, journal_folder
from traineta.history.journal import JournalWriter
from traineta.logs.run import LoggedRun


def import_run(run: LoggedRun, name: str) -> Path | None:
    """None if it is there already. A run is known by its values, so a moved log is the same."""
    record = list(run.record())
    values = [value for event in record for value in events.values_in(event)]
    digest = hashlib.sha256(
        repr([value and f"{value:.4g}" for value in values]).encode()
    ).hexdigest()
    if any(journal_folder(name).glob(f"*-{digest[:16]}.jsonl")):
        return None
    began = datetime.fromtimestamp(max(run.liveness.began, 0), timezone.utc)
    run_id = f"{began:%Y%m%d-%H%M%S}-{digest[:16]}"
    started = replace(run.state.started, run_id=run_id, name=name, time=run.liveness.began)
    opening = events.Imported(0.0, run.metric, run.mode, run.is_timed)
    journal_folder(name).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home()) as drafts:  # half a journal would block the whole
        draft = JournalWriter(started, Path(drafts))
        for event in (opening, *record, events.Ended(record[-1].at, run.outcome or "abandoned")):
            draft.append(event)
        draft.close()
        return draft.path.rename(journal_folder(name) / draft.path.name)
