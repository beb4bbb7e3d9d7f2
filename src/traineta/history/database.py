"""The history database: its tables, and connections to it at the current schema.

- `traineta_runs` has a row for each journal, with the columns to search and sort by. Its `card` is
  the JSON of a `RunSnapshot`, for lists. Its `summary` is that of a `Summary`, for later runs: the
  curve, paces and profile. `stored.py` has the keys of both.
- `traineta_peaks` has a row for each storage, with its peak `bandwidth` in bytes a second.
- `traineta_ledger` has a row for each live run that reads data: its `storage`, the `bandwidth` that
  it takes, and when that `expires`, in POSIX seconds.
- `traineta_version` is Alembic's, and holds the revision.

The first use migrates the tables. A client refuses a later revision, and ignores JSON keys and rows
that it cannot read.
"""

import contextlib
import functools
import importlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from traineta.errors import TrainetaError
from traineta.history.default_database import default_file
from traineta.history.home import make_file
from traineta.redaction import HIDDEN

REVISION = "0002"  # the latest in migrations/versions
_VERSION_TABLE = "traineta_version"
LOCK_TIMEOUT_S = 20

RUNS = sa.Table(
    "traineta_runs",
    sa.MetaData(),
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("started", sa.Double, nullable=False, index=True),
    sa.Column("outcome", sa.Text, index=True),
    sa.Column("resumes", sa.Text, index=True),
    sa.Column("workload", sa.Text, index=True),  # of a run that has a profile
    sa.Column("job", sa.Text),
    sa.Column("checks", sa.Integer, nullable=False),
    sa.Column("is_timed", sa.Boolean, nullable=False),
    sa.Column("is_listed", sa.Boolean, nullable=False),
    sa.Column("journal_bytes", sa.BigInteger, nullable=False),
    sa.Column("vouched", sa.Double, key="alive_until"),
    # These two are JSON, but with NaN, which JSON columns refuse.
    sa.Column("card", sa.Text, nullable=False, key="snapshot"),
    sa.Column("summary", sa.Text, nullable=False),
    # See `search.listed_columns`.
    sa.Column("ended", sa.Double),
    sa.Column("ending", sa.Text),
    sa.Column("seconds", sa.Double),
    sa.Column("words", sa.Text),
    sa.Index("ix_traineta_runs_name_started", "name", "started"),
    # This index holds all that a listing asks of a row, since rows are long.
    sa.Index(
        "ix_traineta_runs_listing",
        *("ended", "is_listed", "ending", "started", "seconds", "words", "job", "run_id"),
    ),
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
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("storage", sa.Text, nullable=False),
    sa.Column("bandwidth", sa.Double, nullable=False),
    sa.Column("expires", sa.Double, nullable=False),
)

_DRIVERS = {
    "sqlite": ("sqlite", {"timeout": LOCK_TIMEOUT_S}),
    "postgresql": ("postgresql+psycopg", {"connect_timeout": 5, "tcp_user_timeout": 20_000}),
}
_MIGRATING = threading.Lock()  # Alembic keeps its context in a global
_MIGRATION_LOCK = 0x7472_6574  # PostgreSQL's, among processes


class HistoryError(TrainetaError):
    """The history database cannot be used."""


@contextlib.contextmanager
def connect() -> Iterator[sa.Connection]:
    """A connection to the history. Nothing stays open, so a fork or a deleted file does no harm."""
    setting = os.environ.get("TRAINETA_DATABASE")
    if setting:
        url = _parsed_url(setting)
        if _names_a_new_file(url):
            # If this fails, SQLite says what is wrong.
            with contextlib.suppress(OSError):
                make_file(Path(str(url.database)))
    else:
        url = sa.URL.create("sqlite", database=str(default_file()))
    try:
        with _engine(url).connect() as connection:
            _prepare(connection)
            yield connection
    except sa.exc.SQLAlchemyError as error:
        cause = _cause_of(error, url)
        if not setting and ("not a database" in cause or "malformed" in cause):
            file = Path(url.database or "")
            file.replace(file.with_suffix(".damaged"))
            advice = f"{file} is set aside, and will be rebuilt from the journals"
        else:
            advice = _advice_on(cause, url, is_default=not setting)
        raise HistoryError(f"the history database failed: {cause}; {advice}") from None


def upsert(
    connection: sa.Connection, table: sa.Table, rows: list[dict[str, Any]], rising: str = ""
) -> None:
    """Inserts or replaces rows, and commits. A row stays if its column `rising` would fall."""
    dialect = importlib.import_module(f"sqlalchemy.dialects.{connection.dialect.name}")
    insert = dialect.insert(table)
    statement = insert.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_=dict(insert.excluded),
        where=table.c[rising] <= insert.excluded[rising] if rising else None,
    )
    connection.execute(statement, rows)
    connection.commit()


def _prepare(connection: sa.Connection) -> None:
    """Bounds a new connection's waits, and brings the tables up to date."""
    if connection.dialect.name == "postgresql":
        # By itself, PostgreSQL would wait for a lock for good.
        connection.exec_driver_sql(f"SET lock_timeout = '{LOCK_TIMEOUT_S}s'")
        connection.commit()
    if not _is_up_to_date(connection):
        _migrate(connection)


def _cause_of(error: sa.exc.SQLAlchemyError, url: sa.URL) -> str:
    """The first line of the driver's message, with any password hidden."""
    message = str(getattr(error, "orig", None) or type(error).__name__)
    cause = message.splitlines()[0]
    for password in _passwords(url):
        cause = cause.replace(password, HIDDEN)
    return cause


def _advice_on(cause: str, url: sa.URL, is_default: bool) -> str:
    if "must be owner" in cause or "permission denied" in cause:
        return "have the tables' owner run traineta ls once, and grant you the use of them"
    if is_default:
        return f"it is {url.database}"
    return "if that lasts, check TRAINETA_DATABASE"


def _parsed_url(setting: str) -> sa.URL:
    """The URL in TRAINETA_DATABASE. No error shows its text, which holds a password."""
    form = "postgresql://user:password@host/database, with any @ in the password as %40"
    try:
        url = sa.make_url(setting.strip().replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        url = None
    if url is None or url.get_backend_name() not in _DRIVERS or _has_a_stray_at(url):
        raise HistoryError(f"TRAINETA_DATABASE is no SQLite or PostgreSQL URL; write it {form}")
    return url


def _has_a_stray_at(url: sa.URL) -> bool:
    """Whether the end of a password may have been taken for the host, which errors name."""
    if url.get_backend_name() == "sqlite":
        return False
    return "@" in "".join([url.host or "", url.database or "", *url.query])


def _passwords(url: sa.URL) -> list[str]:
    passwords = [url.password]
    for name, value in url.query.items():
        values = [value] if isinstance(value, str) else value
        if "password" in name or "secret" in name:
            passwords += values
    return [password for password in passwords if password]


def _names_a_new_file(url: sa.URL) -> bool:
    if url.get_backend_name() != "sqlite" or "uri" in url.query:
        return False
    if url.database in (None, "", ":memory:"):
        return False
    file = Path(str(url.database))
    return file.parent.is_dir() and not file.exists()


@functools.lru_cache(maxsize=4)
def _engine(url: sa.URL) -> sa.Engine:
    """An engine that keeps no connection open. What the URL says comes before our defaults."""
    driver, defaults = _DRIVERS[url.get_backend_name()]
    if "+" not in url.drivername:
        url = url.set(drivername=driver)
    settings = {name: value for name, value in defaults.items() if name not in url.query}
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=settings)
    except ImportError as error:
        remedy = "run pip install '.[postgres]' in traineta's folder"
        missing = error.name or "a driver"
        raise HistoryError(f"TRAINETA_DATABASE needs {missing}; {remedy}") from None


def _is_up_to_date(connection: sa.Connection) -> bool:
    """Whether the tables are at today's revision. Raises for a later one."""
    revision = _revision(connection)
    if revision > REVISION:
        name = connection.engine.url.database
        raise HistoryError(f"the history database {name} is from a newer traineta; upgrade")
    return revision == REVISION


def _revision(connection: sa.Connection) -> str:
    """The revision of the tables; empty if there are none."""
    if not sa.inspect(connection).has_table(_VERSION_TABLE):
        return ""
    return connection.scalar(sa.text(f"SELECT version_num FROM {_VERSION_TABLE}")) or ""


def _migrate(connection: sa.Connection) -> None:
    """Brings the tables up to date, under a lock, since a sweep's runs all start at once."""
    from alembic import command, config  # slow to load, and seldom needed

    folder = Path(__file__).with_name("migrations")
    settings = config.Config(attributes={"connection": connection, "version_table": _VERSION_TABLE})
    settings.set_main_option("script_location", str(folder).replace("%", "%%"))
    with _MIGRATING:
        _lock_out_other_migrations(connection)
        command.upgrade(settings, "head")
        connection.commit()
        if connection.dialect.name != "sqlite":
            connection.exec_driver_sql(f"SELECT pg_advisory_unlock({_MIGRATION_LOCK})")


def _lock_out_other_migrations(connection: sa.Connection) -> None:
    """Waits for any other process's migration, and begins a transaction."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        return
    connection.commit()
    connection.exec_driver_sql(f"SELECT pg_advisory_lock({_MIGRATION_LOCK})")
    # Only a new transaction sees the tables that another has just made.
    connection.commit()
    connection.begin()
