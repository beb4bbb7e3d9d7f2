"""Keeps the database in step with the journals, and finds runs in it."""

import json
from collections.abc import Iterable
from pathlib import Path

import msgspec
import sqlalchemy as sa

from traineta.history.database import RUNS
from traineta.history.journal import JournalError
from traineta.history.summary import Summary, summarise
from traineta.run.profile import Profile

LEAST_CHECKS = 3


def catch_up(connection: sa.Connection, journals: Iterable[Path]) -> None:
    """Indexes those that are new or have grown. One that cannot be read is passed over."""
    for path in journals:
        this_run = RUNS.c.run_id == path.stem
        try:
            size = path.stat().st_size
            if size == connection.scalar(sa.select(RUNS.c.journal_bytes).where(this_run)):
                continue
            summary = summarise(path)
        except (JournalError, OSError):
            continue
        row = {
            column: getattr(summary, column) for column in ("name", "started", "outcome", "resumes")
        }
        row["checks"] = sum(value is not None for value in summary.values)
        row["is_timed"] = bool(summary.seconds_per_leg)
        row["summary"] = json.dumps(summary, default=vars)
        row["workload"] = summary.profile and summary.profile.conditions.workload
        connection.execute(RUNS.delete().where(this_run))
        connection.execute(RUNS.insert(), {"run_id": path.stem, "journal_bytes": size, **row})
        connection.commit()


def with_curves(connection: sa.Connection, name: str | None, most: int) -> list[Summary]:
    """The latest first. A run that was resumed is left out, since its sequel holds it all."""
    sequel = RUNS.alias()
    has_sequel = sa.exists().where(sequel.c.resumes == RUNS.c.run_id)
    named = sa.true() if name is None else RUNS.c.name == name
    return _latest(connection, named & (RUNS.c.checks >= LEAST_CHECKS) & ~has_sequel, most)


def with_paces(connection: sa.Connection, name: str, most: int) -> list[Summary]:
    return _latest(connection, (RUNS.c.name == name) & RUNS.c.is_timed, most)


def profiles(connection: sa.Connection, workload: str, most: int) -> list[Profile]:
    """The latest first."""
    runs = _latest(connection, RUNS.c.workload == workload, most)
    return [run.profile for run in runs if run.profile]


def _latest(connection: sa.Connection, which: sa.ColumnElement[bool], most: int) -> list[Summary]:
    query = sa.select(RUNS.c.summary).where(which).order_by(RUNS.c.started.desc()).limit(most)
    return [msgspec.convert(json.loads(text), Summary) for text in connection.scalars(query)]
