"""The history database: its tables, and connections to it at the current schema."""

import contextlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from traineta.history.home import home

REVISION = "0001"

RUNS = sa.Table(
    "traineta_runs",
    sa.MetaData(),
    sa.Column("run_id", sa.String(64), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("outcome", sa.String(16)),
    sa.Column("resumes", sa.String(64), index=True),
    sa.Column("workload", sa.String(64), index=True),  # of a run that has a profile
    sa.Column("checks", sa.Integer, nullable=False),
    sa.Column("is_timed", sa.Boolean, nullable=False),
    sa.Column("journal_bytes", sa.BigInteger, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),  # JSON, but with NaN, which JSON columns refuse
    sa.Index("ix_traineta_runs_name_started", "name", "started"),
)

PEAKS = sa.Table(
    "traineta_peaks",
    RUNS.metadata,
    sa.Column("storage", sa.Text, primary_key=True),
    sa.Column("bandwidth", sa.Double, nullable=False),
)

LEDGER = sa.Table(
    "traineta_ledger",
    RUNS.metadata,
    sa.Column("run_id", sa.String(64), primary_key=True),
    sa.Column("storage", sa.Text, nullable=False),
    sa.Column("bandwidth", sa.Double, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)

_MIGRATING = threading.Lock()  # Alembic keeps its context in a global


class HistoryError(ValueError):
    pass


@contextlib.contextmanager
def connect() -> Iterator[sa.Connection]:
    """Holds nothing open afterwards, so a fork or a deleted file does no harm."""
    given, default = os.environ.get("TRAINETA_DATABASE"), home() / "history.sqlite"
    if not given:
        default.parent.mkdir(parents=True, exist_ok=True)
    try:
        url = given or sa.URL.create("sqlite", database=str(default))
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            if _revision_of(connection) != REVISION:
                _migrate(connection)
            yield connection
    except sa.exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or type(error).__name__).splitlines()[0]
        advice = "check TRAINETA_DATABASE" if given else f"delete {default} to have it rebuilt"
        raise HistoryError(
            f"the history database failed: {cause}; if that lasts, {advice}"
        ) from error


def _revision_of(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("traineta_version"):
        return None
    revision: str | None = connection.scalar(sa.text("SELECT version_num FROM traineta_version"))
    if revision and revision > REVISION:
        raise HistoryError("the history database is from a newer traineta; upgrade to use it")
    return revision


def _migrate(connection: sa.Connection) -> None:
    from alembic import command, config  # slow to load, and seldom needed

    settings = config.Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    settings.set_main_option("script_location", folder.replace("%", "%%"))
    with _MIGRATING:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")  # a sweep's runs all start at once
        command.upgrade(settings, "head")
        connection.commit()
