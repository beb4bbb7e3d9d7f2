"""What a journal has gained since it was indexed: a lagging index is no sign of death."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from traineta.forecast.state import events
from traineta.history import stored
from traineta.history.snapshot import RunSnapshot

MOST_BYTES = 2**18
_PROGRESS_TAGS = {stored.TAGS[kind] for kind in get_args(events.SignOfProgress)}


@dataclass(frozen=True)
class Unread:
    """The latest of a journal's unread lines. Times are seconds since the run's start."""

    heard_at: float
    progressed_at: float | None
    ended: events.Ended | None


def unread_of(snapshot: RunSnapshot) -> Unread | None:
    """None if there is nothing new, or if the journal cannot be read from here."""
    heard_at = None
    progressed_at = None
    ended = None
    for line in reversed(_last_unread_lines(snapshot)):
        try:
            record = json.loads(line)
            tag = record[stored.EVENT_KEY]
            at = float(record["at"])
            if tag == stored.TAGS[events.Ended]:
                ended = stored.from_record(record, events.Ended)
        except (KeyError, TypeError, ValueError):  # it is torn, or was entered in its middle
            continue
        if heard_at is None:
            heard_at = at
        if tag in _PROGRESS_TAGS:
            progressed_at = at
            break
    return None if heard_at is None else Unread(heard_at, progressed_at, ended)


def _last_unread_lines(snapshot: RunSnapshot) -> list[bytes]:
    path = Path(snapshot.journal)
    # Others write to a shared database, so the path may be that of anything.
    if snapshot.read_bytes is None or path.name != f"{snapshot.run_id}.jsonl":
        return []
    try:
        size = path.stat().st_size
        if size <= snapshot.read_bytes or not path.is_file():
            return []
        with path.open("rb") as journal:
            journal.seek(max(snapshot.read_bytes, size - MOST_BYTES))
            return journal.read(MOST_BYTES).splitlines()
    except (OSError, ValueError):
        return []
