"""The peak bandwidth of each storage, and what live runs take from it. In bytes a second.

Where each machine has a database of its own, the rows also pass between them as files in the home.
"""

import contextlib
import hashlib
import json
import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from traineta.forecast.timing.contention import Load
from traineta.history.database import LEDGER, PEAKS, upsert
from traineta.history.default_database import file_in_home, is_per_machine
from traineta.history.home import home, write_file

LEAST_SHARE = 0.02  # of the peak; a run that takes less is not counted
KEPT_AFTER_EXPIRY_S = 3600


def set_peak(connection: sa.Connection, storage: str, peak: float) -> None:
    """Records the most that a storage can deliver."""
    _write(connection, PEAKS, storage, {"storage": storage, "bandwidth": peak})


def claim(
    connection: sa.Connection, run_id: str, storage: str, bandwidth: float, lasts_s: float
) -> None:
    """Records what a run takes. Unless it is renewed it expires, so a killed run leaves none."""
    now = time.time()
    row = {"run_id": run_id, "storage": storage, "bandwidth": bandwidth, "expires": now + lasts_s}
    _write(connection, LEDGER, run_id, row)
    connection.execute(LEDGER.delete().where(LEDGER.c.expires < now - KEPT_AFTER_EXPIRY_S))
    connection.commit()


def load_on(connection: sa.Connection, storage: str, but: str = "") -> Load:
    """A storage's peak, and what live runs take of it. `but` is the asking run's own id."""
    if is_per_machine():
        _copy_rows_from_files(connection)
    peak = connection.scalar(sa.select(PEAKS.c.bandwidth).where(PEAKS.c.storage == storage))
    if peak is None and is_per_machine():
        peak = _peak_in_home_database(storage)
    claims = connection.scalars(
        sa.select(LEDGER.c.bandwidth).where(
            LEDGER.c.storage == storage,
            LEDGER.c.run_id != but,
            LEDGER.c.expires > time.time(),
            LEDGER.c.bandwidth > LEAST_SHARE * (peak or 0),
        )
    ).all()
    return Load(peak, sum(claims), len(claims))


def _write(connection: sa.Connection, table: sa.Table, key: str, row: dict[str, Any]) -> None:
    """Writes a row, and its file where other machines need one."""
    upsert(connection, table, [row])
    if is_per_machine():
        name = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
        write_file(_folder(table) / f"{name}.json", json.dumps(row).encode())


def _folder(table: sa.Table) -> Path:
    return home() / table.name.removeprefix("traineta_")


def _copy_rows_from_files(connection: sa.Connection) -> None:
    for table in (PEAKS, LEDGER):
        rows = _rows_in_files(table)
        if rows:
            upsert(connection, table, rows)


def _rows_in_files(table: sa.Table) -> list[dict[str, Any]]:
    """The rows that any machine has written. It deletes the files of those long expired."""
    types = {column.name: column.type.python_type for column in table.columns}
    now = time.time()
    rows = []
    for file in _folder(table).glob("*.json"):
        # The file may be gone, or damaged.
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
            record = json.loads(file.read_bytes())
            row = {name: kind(record[name]) for name, kind in types.items()}
            if row.get("expires", now) < now - KEPT_AFTER_EXPIRY_S:
                file.unlink()
            else:
                rows.append(row)
    return rows


def _peak_in_home_database(storage: str) -> float | None:
    """A peak that was set while the database lay in the home. It is read with no lock."""
    uri = f"{file_in_home().absolute().as_uri()}?mode=ro&immutable=1"
    query = "SELECT bandwidth FROM traineta_peaks WHERE storage = ?"
    try:
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as connection:
            row = connection.execute(query, [storage]).fetchone()
    except sqlite3.Error:
        return None
    return float(row[0]) if row else None
