"""Takes runs out of the history. Only those whose journals are in this home, or were."""

from pathlib import Path

import sqlalchemy as sa

from traineta.errors import TrainetaError
from traineta.history.database import RUNS
from traineta.history.default_database import rebuild_on_every_machine
from traineta.history.earlier_runs import summary_cache
from traineta.history.home import journal_folder, journals
from traineta.history.index import is_named
from traineta.history.listing import entries, with_id
from traineta.history.snapshot import RunSnapshot


def one_with_id(connection: sa.Connection, run: str, now: float) -> RunSnapshot:
    """The ended run of this home that has this id."""
    found = with_id(connection, run, now)
    if len(found) != 1:
        raise TrainetaError(
            f"{len(found) or 'no'} runs have the id {run}; see traineta ls --all --json"
        )
    if found[0].is_live:
        raise TrainetaError(f"run {run} is still alive; end it first")
    if not _is_ours(found[0].snapshot):
        raise TrainetaError(f"run {run} has its journal in another home; its owner can forget it")
    return found[0].snapshot


def named(connection: sa.Connection, name: str, now: float) -> list[RunSnapshot]:
    """The ended runs of this home that have this name."""
    found = entries(connection, is_named(name), now)
    if snapshots := [it.snapshot for it in found if _is_ours(it.snapshot) and not it.is_live]:
        return snapshots
    raise TrainetaError(f"no ended run of this home is named {name}; see traineta ls --all")


def forget(connection: sa.Connection, snapshots: list[RunSnapshot]) -> list[str]:
    """Deletes these runs and those that they resumed, which would otherwise be listed again."""
    removed, waiting = [], list(snapshots)
    while waiting:
        snapshot = waiting.pop()
        is_it = RUNS.c.run_id == snapshot.run_id
        resumed = connection.scalar(sa.select(RUNS.c.resumes).where(is_it))
        for file in (_journal(snapshot), summary_cache(_journal(snapshot))):
            file.unlink(missing_ok=True)
        if connection.execute(RUNS.delete().where(is_it)).rowcount:
            removed.append(snapshot.run_id)
        earlier = with_id(connection, resumed, snapshot.liveness.began) if resumed else []
        waiting += [
            it.snapshot
            for it in earlier
            if it.state != "finished" and not it.is_live and _is_ours(it.snapshot)
        ]
    connection.commit()
    rebuild_on_every_machine()
    return removed


def _journal(snapshot: RunSnapshot) -> Path:
    """The run's journal. Never the path in its row, since others write to a shared database."""
    return journal_folder(snapshot.name) / f"{Path(snapshot.run_id).name}.jsonl"


def _is_ours(snapshot: RunSnapshot) -> bool:
    return _journal(snapshot).exists() or Path(snapshot.journal).is_relative_to(
        journals().absolute()
    )
