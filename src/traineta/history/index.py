"""Keeps the database in step with the journals, and finds runs in it."""

import itertools
import json
import os
import time
from collections.abc import Iterable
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
from traineta.history.search import listed_columns, may_be_over
from traineta.history.snapshot import RunSnapshot
from traineta.history.summary import Summary

BATCH, LONG_JOURNAL_BYTES = 200, 2**17

_LATER_RUNS = RUNS.alias()
_WAS_RESUMED = sa.exists().where(_LATER_RUNS.c.resumes == RUNS.c.run_id)


def catch_up(
    connection: sa.Connection,
    paths: Iterable[Path],
    followed: dict[Path, JournalIndexer] | None = None,
) -> None:
    """Indexes those that are new or have grown. One that cannot be read is passed over.

    `followed` keeps the indexers of live runs, so that the next time reads only what is new.
    """
    waiting, indexers = iter(paths), {} if followed is None else followed
    while batch := list(itertools.islice(waiting, BATCH)):
        asked = RUNS.c.run_id.in_([path.stem for path in batch])
        query = sa.select(RUNS.c.run_id, RUNS.c.journal_bytes).where(asked)
        sizes = dict(connection.execute(query).all())
        rows: list[dict[str, Any]] = []
        damaged: list[dict[str, Any]] = []
        for path in batch:
            try:
                if path.stat().st_size != sizes.get(path.stem):
                    row = _row(indexer := indexers.pop(path, None) or JournalIndexer(path))
                    (damaged if indexer.is_damaged else rows).append(row)
                    if followed is not None and not row["outcome"]:
                        followed[path] = indexer
            except Exception:  # no journal may keep the others from being listed
                logger.debug("passed over the journal %s", path, exc_info=True)
        _store(connection, rows)
        for row in damaged:  # its journal may have shrunk
            upsert(connection, RUNS, [row])


def catch_up_on_all(
    connection: sa.Connection, followed: dict[Path, JournalIndexer] | None = None
) -> None:
    """Opens no journal whose end is on record, nor a long one whose run keeps its own row."""
    keeps_its_own = (RUNS.c.alive_until > time.time()) & (RUNS.c.journal_bytes > LONG_JOURNAL_BYTES)
    is_settled = RUNS.c.ended.is_(None) & (RUNS.c.outcome.is_not(None) | keeps_its_own)
    has_ended = RUNS.c.ended.is_not(None) & RUNS.c.ending.not_in(("died", "damaged"))
    files = sa.select(RUNS.c.run_id + ".jsonl")
    query = files.where(has_ended).union_all(files.where(is_settled))
    settled = set(connection.scalars(query).all())
    unsettled = (
        Path(folder, name)
        for folder, _, names in os.walk(journals())
        for name in names
        if name not in settled and name.endswith(".jsonl")
    )
    catch_up(connection, unsettled, followed)
    settle(connection, time.time())


def settle(connection: sa.Connection, now: float) -> None:
    """Fills in the listed columns of runs that have died, or that an earlier version indexed."""
    query = sa.select(RUNS.c.run_id, RUNS.c.snapshot, RUNS.c.journal_bytes)
    rows = [
        {"its_id": run_id, "its_bytes": size, **listed_columns(entry_at(snapshot, now))}
        for run_id, text, size in connection.execute(query.where(RUNS.c.ended.is_(None)))
        if (snapshot := read_json(text, RunSnapshot)) and may_be_over(snapshot, now)
    ]
    is_unchanged = RUNS.c.journal_bytes == sa.bindparam("its_bytes")
    update = RUNS.update().where(RUNS.c.run_id == sa.bindparam("its_id"), is_unchanged)
    settled = sorted((it for it in rows if it["ending"]), key=lambda it: it["its_id"])
    for first in range(0, len(settled), BATCH):
        connection.execute(update, settled[first : first + BATCH])
        connection.commit()


def mark_alive(connection: sa.Connection, indexer: JournalIndexer, until: float) -> None:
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
    return _latest(connection, RUNS.c.run_id == run_id, 1)[0]


def profiles(connection: sa.Connection, workload: str, most: int) -> list[Profile]:
    """A workload's profiles, the latest first. Only a process's last fit knows its whole time."""
    last_fits: dict[str, Summary] = {}
    for run in _latest(connection, RUNS.c.workload == workload, most):
        last_fits.setdefault(run.process or run.run_id, run)
    return [run.profile for run in last_fits.values() if run.profile]


def read_json(text: str, kind: type[stored.Stored]) -> stored.Stored | None:
    """A row's JSON. None if only a later version can read it, so that it hides no other row."""
    try:
        return stored.from_record(json.loads(text), kind)
    except (AttributeError, TypeError, ValueError, msgspec.ValidationError):
        logger.debug("passed over a row of the history", exc_info=True)
        return None


def _row(indexer: JournalIndexer, alive_until: float | None = None) -> dict[str, Any]:
    size, started = indexer.path.stat().st_size, indexer.state.started
    indexer.catch_up()
    run, snapshot = indexer.summary(), indexer.snapshot()
    snapshot = replace(
        snapshot,
        run_id=indexer.path.stem,
        liveness=replace(snapshot.liveness, alive_until=alive_until),
    )
    return {
        "run_id": snapshot.run_id,
        "name": _storable(run.name),
        "started": run.started,
        "outcome": run.outcome,
        "resumes": run.resumes,
        "workload": run.profile.conditions.workload if run.profile else started.workload,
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
    """In one order, so that two writers cannot deadlock. A row is never set back."""
    if rows:
        upsert(connection, RUNS, sorted(rows, key=lambda row: row["run_id"]), "journal_bytes")


def _storable(name: str) -> str:
    """PostgreSQL takes no NUL, and indexes no long text."""
    return name.replace("\0", " ").encode(errors="replace")[:2000].decode(errors="ignore")


def _latest(connection: sa.Connection, which: sa.ColumnElement[bool], most: int) -> list[Summary]:
    query = sa.select(RUNS.c.summary, RUNS.c.job).where(which).order_by(RUNS.c.started.desc())
    rows = connection.execute(query.limit(most))
    return [replace(run, job=job) for text, job in rows if (run := read_json(text, Summary))]
