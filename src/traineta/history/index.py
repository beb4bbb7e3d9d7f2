"""Keeps the database in step with the journals, and finds runs in it."""

import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa

from traineta.errors import logger
from traineta.forecast.state.profile import Profile
from traineta.forecast.stopping.prior_runs import LEAST_CHECKS
from traineta.history import stored
from traineta.history.database import RUNS, upsert
from traineta.history.entry import entry_at
from traineta.history.home import journals
from traineta.history.indexer import JournalIndexer
from traineta.history.search import SETTLES_AFTER_S, listed_columns, may_be_over
from traineta.history.snapshot import RunSnapshot
from traineta.history.summary import Summary

BATCH = 200
LONG_JOURNAL_BYTES = 2**17

_LATER_RUNS = RUNS.alias()
_WAS_RESUMED = sa.exists().where(_LATER_RUNS.c.resumes == RUNS.c.run_id)


def catch_up(
    connection: sa.Connection,
    paths: Iterable[Path],
    followed: dict[Path, JournalIndexer] | None = None,
) -> None:
    """Indexes the journals that are new or have grown. One that cannot be read is passed over.

    `followed` keeps the indexers of live runs, so that the next time reads only what is new.
    """
    waiting = iter(paths)
    while batch := list(itertools.islice(waiting, BATCH)):
        _index_batch(connection, batch, followed)


def _index_batch(
    connection: sa.Connection, paths: list[Path], followed: dict[Path, JournalIndexer] | None
) -> None:
    is_in_batch = RUNS.c.run_id.in_([path.stem for path in paths])
    query = sa.select(RUNS.c.run_id, RUNS.c.journal_bytes).where(is_in_batch)
    indexed_sizes = dict(connection.execute(query).all())
    sound_rows = []
    damaged_rows = []
    read_paths = []
    for path in paths:
        try:
            if path.stat().st_size == indexed_sizes.get(path.stem):
                continue
            indexer = followed.pop(path) if followed and path in followed else JournalIndexer(path)
            row = _row(indexer)
        except Exception:  # no journal may keep the others from being listed
            logger.debug("passed over the journal %s", path, exc_info=True)
            continue
        read_paths.append(path)
        if indexer.is_damaged:
            damaged_rows.append(row)
        else:
            sound_rows.append(row)
        if followed is not None and not row["outcome"]:
            followed[path] = indexer
    _store(connection, sound_rows)
    # A damaged journal may have shrunk, so its row may be set back.
    for row in damaged_rows:
        upsert(connection, RUNS, [row])
    _drop_removed(connection, read_paths)


def _drop_removed(connection: sa.Connection, paths: list[Path]) -> None:
    """Deletes the rows just stored of journals that `rm` has deleted since they were read."""
    removed_ids = [path.stem for path in paths if not path.exists()]
    if removed_ids:
        connection.execute(RUNS.delete().where(RUNS.c.run_id.in_(removed_ids)))
        connection.commit()


def catch_up_on_all(
    connection: sa.Connection, followed: dict[Path, JournalIndexer] | None = None
) -> None:
    """Brings the index up to date with all journals in the home.

    It opens no journal whose end is on record, nor a long one whose run keeps its own row.
    """
    catch_up(connection, _journals_in(journals(), _settled_file_names(connection)), followed)
    settle(connection, time.time())


def _journals_in(folder: Path, passed_over: set[str]) -> Iterator[Path]:
    """The journals in and below a folder, but for those with one of these file names."""
    try:
        # Only the names are read, since a folder may hold a hundred thousand.
        names = [name for name in os.listdir(folder) if name not in passed_over]  # noqa: PTH208
    except OSError:
        return
    for name in names:
        if name.endswith(".jsonl"):
            yield folder / name
        elif "." not in name and not (folder / name).is_symlink():
            yield from _journals_in(folder / name, passed_over)


def _settled_file_names(connection: sa.Connection) -> set[str]:
    """The names of the journals that need not be opened."""
    keeps_its_row = (RUNS.c.alive_until > time.time()) & (RUNS.c.journal_bytes > LONG_JOURNAL_BYTES)
    is_current = RUNS.c.ended.is_(None) & (RUNS.c.outcome.is_not(None) | keeps_its_row)
    has_ended = RUNS.c.ended.is_not(None) & RUNS.c.ending.not_in(("died", "damaged"))
    # One long text is fetched far sooner than as many rows.
    ids = sa.select(sa.func.aggregate_strings(RUNS.c.run_id, ".jsonl/"))
    texts = connection.scalars(ids.where(has_ended).union_all(ids.where(is_current)))
    return set("".join(f"{text}.jsonl/" for text in texts if text).split("/"))


def settle(connection: sa.Connection, now: float) -> None:
    """Fills in the listed columns of runs that have died, or that an earlier version indexed."""
    query = sa.select(RUNS.c.run_id, RUNS.c.snapshot, RUNS.c.journal_bytes)
    may_settle = RUNS.c.outcome.is_not(None) | (RUNS.c.started + SETTLES_AFTER_S < now)
    rows = []
    for run_id, text, size in connection.execute(query.where(RUNS.c.ended.is_(None), may_settle)):
        snapshot = read_json(text, RunSnapshot)
        if not (snapshot and may_be_over(snapshot, now)):
            continue
        columns = listed_columns(entry_at(snapshot, now))
        if columns["ending"]:
            rows.append({"its_id": run_id, "its_bytes": size, **columns})
    # Writers take rows in one order, so that two cannot deadlock.
    rows.sort(key=lambda row: row["its_id"])
    is_unchanged = RUNS.c.journal_bytes == sa.bindparam("its_bytes")
    update = RUNS.update().where(RUNS.c.run_id == sa.bindparam("its_id"), is_unchanged)
    for first in range(0, len(rows), BATCH):
        connection.execute(update, rows[first : first + BATCH])
        connection.commit()


def mark_alive(connection: sa.Connection, indexer: JournalIndexer, until: float) -> None:
    """Updates a live run's row, and says until when it may be taken to be alive."""
    _store(connection, [_row(indexer, until)])


def is_named(name: str) -> sa.ColumnElement[bool]:
    """The condition that a run has that name."""
    return RUNS.c.name == _storable(name)


def with_curves(connection: sa.Connection, most: int) -> list[Summary]:
    """The runs that have a curve, the latest first, without those that a later one resumed."""
    return _latest(connection, (RUNS.c.checks >= LEAST_CHECKS) & ~_WAS_RESUMED, most)


def named(connection: sa.Connection, name: str, most: int) -> list[Summary]:
    """The runs of a workload, the latest first."""
    return _latest(connection, is_named(name), most)


def summary(connection: sa.Connection, run_id: str) -> Summary:
    """The summary of a run that is in the index."""
    return _latest(connection, RUNS.c.run_id == run_id, 1)[0]


def profiles(connection: sa.Connection, workload: str, most: int) -> list[Profile]:
    """A workload's profiles, the latest first. Only a process's last fit knows its whole time."""
    last_fits: dict[str, Summary] = {}
    for run in _latest(connection, RUNS.c.workload == workload, most):
        last_fits.setdefault(run.process or run.run_id, run)
    return [run.profile for run in last_fits.values() if run.profile]


def read_json(text: str, kind: type[stored.Stored]) -> stored.Stored | None:
    """The value in a row's JSON. None if it cannot be read, so that it hides no other row."""
    try:
        return stored.from_record(json.loads(text), kind)
    except (AttributeError, TypeError, ValueError, msgspec.ValidationError):
        logger.debug("passed over a row of the history", exc_info=True)
        return None


def _row(indexer: JournalIndexer, alive_until: float | None = None) -> dict[str, Any]:
    """A run's row, once its indexer has caught up."""
    # The size is read first, so that what is written meanwhile is indexed the next time.
    size = indexer.path.stat().st_size
    started = indexer.catch_up().started
    run = indexer.summary()
    snapshot = indexer.snapshot()
    liveness = replace(snapshot.liveness, alive_until=alive_until)
    snapshot = replace(snapshot, run_id=indexer.path.stem, liveness=liveness)
    return {
        "run_id": snapshot.run_id,
        "name": _storable(run.name),
        "started": run.started,
        "outcome": run.outcome,
        "resumes": run.resumes,
        "workload": run.workload,
        "job": snapshot.liveness.place.slurm_job,
        "checks": sum(value is not None for value in run.values),
        "is_timed": bool(run.seconds_per_phase),
        "is_listed": not (started.place.is_monitored or started.parent),
        "journal_bytes": size,
        "alive_until": alive_until,
        "snapshot": json.dumps(stored.to_record(snapshot)),
        "summary": json.dumps(stored.to_record(run)),
        **listed_columns(entry_at(snapshot, time.time())),
    }


def _store(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    """Writes rows in one order, so that two writers cannot deadlock. A row is never set back."""
    if rows:
        upsert(connection, RUNS, sorted(rows, key=lambda row: row["run_id"]), "journal_bytes")


def _storable(name: str) -> str:
    """A name in a form that PostgreSQL takes. It refuses NUL, and indexes no long text."""
    return name.replace("\0", " ").encode(errors="replace")[:2000].decode(errors="ignore")


def _latest(connection: sa.Connection, which: sa.ColumnElement[bool], most: int) -> list[Summary]:
    """The summaries of the runs that meet a condition, the latest first."""
    query = sa.select(RUNS.c.summary, RUNS.c.job).where(which).order_by(RUNS.c.started.desc())
    runs = []
    for text, slurm_job in connection.execute(query.limit(most)):
        run = read_json(text, Summary)
        if run:
            runs.append(replace(run, job=slurm_job))
    return runs
