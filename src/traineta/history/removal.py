"""Takes runs out of the history. Only those whose journals are in this home, or were."""

from pathlib import Path

import sqlalchemy as sa

from traineta.errors import TrainetaError
from traineta.history.database import RUNS
from traineta.history.default_database import rebuild_on_every_machine
from traineta.history.earlier_runs import summary_cache
from traineta.history.entry import Entry
from traineta.history.home import journal_folder, journals
from traineta.history.index import is_named
from traineta.history.listing import entries, with_id
from traineta.history.snapshot import RunSnapshot


def one_with_id(connection: sa.Connection, run: str, now: float) -> RunSnapshot:
    """The ended run of this home that has this id."""
    matches = with_id(connection, run, now)
    if len(matches) != 1:
        count = len(matches) or "no"
        raise TrainetaError(f"{count} runs have the id {run}; see traineta ls --all --json")
    [entry] = matches
    if entry.is_live:
        raise TrainetaError(f"run {run} is still alive; end it first")
    if not _is_of_this_home(entry.snapshot):
        raise TrainetaError(f"run {run} has its journal in another home; its owner can forget it")
    return entry.snapshot


def named(connection: sa.Connection, name: str, now: float) -> list[RunSnapshot]:
    """The ended runs of this home that have this name."""
    matches = entries(connection, is_named(name), now)
    snapshots = [entry.snapshot for entry in matches if _may_be_removed(entry)]
    if not snapshots:
        raise TrainetaError(f"no ended run of this home is named {name}; see traineta ls --all")
    return snapshots


def forget(connection: sa.Connection, snapshots: list[RunSnapshot]) -> list[str]:
    """Deletes these runs and those that they resumed, which would otherwise be listed again.

    Returns the ids of all that it has deleted.
    """
    removed_ids = []
    waiting = list(snapshots)
    while waiting:
        snapshot = waiting.pop()
        is_its_row = RUNS.c.run_id == snapshot.run_id
        resumed_id = connection.scalar(sa.select(RUNS.c.resumes).where(is_its_row))
        journal = _journal(snapshot)
        journal.unlink(missing_ok=True)
        summary_cache(journal).unlink(missing_ok=True)
        if connection.execute(RUNS.delete().where(is_its_row)).rowcount:
            removed_ids.append(snapshot.run_id)
        if resumed_id:
            for earlier in with_id(connection, resumed_id, snapshot.liveness.began):
                if earlier.state != "finished" and _may_be_removed(earlier):
                    waiting.append(earlier.snapshot)
    connection.commit()
    rebuild_on_every_machine()
    return removed_ids


def _journal(snapshot: RunSnapshot) -> Path:
    """The run's journal. Never the path in its row, since others write to a shared database."""
    return journal_folder(snapshot.name) / f"{Path(snapshot.run_id).name}.jsonl"


def _may_be_removed(entry: Entry) -> bool:
    return not entry.is_live and _is_of_this_home(entry.snapshot)


def _is_of_this_home(snapshot: RunSnapshot) -> bool:
    """Whether the run's journal is in this home, or was."""
    if _journal(snapshot).exists():
        return True
    return Path(snapshot.journal).is_relative_to(journals().absolute())
