"""What a live run does with the database that TRAINETA_DATABASE names. It does so in threads."""

import contextlib
import importlib
import time
from pathlib import Path

from traineta.history import database, index
from traineta.history.earlier_runs import latest_journals
from traineta.history.indexer import JournalIndexer
from traineta.history.liveness import VOUCHED_S
from traineta.history.summary import Summary

# What SQLAlchemy, Alembic and the drivers would import on first use, and so in one of our threads.
_LOADED_LATE = (
    "alembic.command",
    "alembic.config",
    "alembic.context",
    "alembic.op",
    "encodings.idna",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    "sqlite3",
    "psycopg",
    "psycopg.types.hstore",
    "psycopg.types.json",
)
for _name in _LOADED_LATE:
    with contextlib.suppress(ImportError):  # a driver that is missing is named when it is used
        importlib.import_module(_name)


def read_summaries(name: str, most: int, but: str) -> list[Summary]:
    """The earlier runs of a workload, the latest first, whichever home they ran in."""
    with database.connect() as connection:
        index.catch_up(connection, latest_journals(name, most, but))
        return [run for run in index.named(connection, name, most) if run.run_id != but]


class SharedRow:
    """A live run's row, for those who cannot see its journal."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._indexer: JournalIndexer | None = None

    def update(self) -> None:
        """Brings the row up to date, and says for how long the run may be taken to be alive."""
        with database.connect() as connection, contextlib.suppress(FileNotFoundError):
            if self._indexer is None:
                self._indexer = JournalIndexer(self._journal)
            index.mark_alive(connection, self._indexer, time.time() + VOUCHED_S)
