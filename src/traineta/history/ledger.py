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
        for table in (PEAKS, LEDGER):
            if rows := _rows_in_files(table):
                upsert(connection, table, rows)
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
    upsert(connection, table, [row])
    if is_per_machine():
        name = hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16]
        write_file(_folder(table) / f"{name}.json", json.dumps(row).encode())


def _folder(table: sa.Table) -> Path:
    return home() / table.name.removeprefix("traineta_")


def _rows_in_files(table: sa.Table) -> list[dict[str, Any]]:
    """The rows that any machine has written. It deletes the files of those long expired."""
    rows, now = [], time.time()
    for file in _folder(table).glob("*.json"):
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):  # gone, or damaged
            written = json.loads(file.read_bytes())
            row = {it.name: it.type.python_type(written[it.name]) for it in table.columns}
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
        with contextlib.closing(sqlite3.connect(uri, uri=True)) as earlier:
            row = earlier.execute(query, [storage]).fetchone()
    except sqlite3.Error:
        return None
    return float(row[0]) if row else None
