"""The peak bandwidth of each storage, and what live runs take from it. In bytes a second."""

import time

import sqlalchemy as sa

from traineta.history.database import LEDGER, PEAKS, upsert
from traineta.timing.contention import Load

LEAST_SHARE = 0.02  # of the peak; a run that takes less is not counted


def set_peak(connection: sa.Connection, storage: str, peak: float) -> None:
    upsert(connection, PEAKS, [{"storage": storage, "bandwidth": peak}])


def claim(
    connection: sa.Connection, run_id: str, storage: str, bandwidth: float, lasts_s: float
) -> None:
    """Records what a run takes. Unless it is renewed it expires, so a killed run leaves none."""
    now = time.time()
    row = {"run_id": run_id, "storage": storage, "bandwidth": bandwidth, "expires": now + lasts_s}
    upsert(connection, LEDGER, [row])
    connection.execute(LEDGER.delete().where(LEDGER.c.expires < now - 3600))
    connection.commit()


def load_on(connection: sa.Connection, storage: str, but: str = "") -> Load:
    """A storage's peak, and what live runs take of it. `but` is the asking run's own id."""
    peak = connection.scalar(sa.select(PEAKS.c.bandwidth).where(PEAKS.c.storage == storage))
    claims = connection.scalars(
        sa.select(LEDGER.c.bandwidth).where(
            LEDGER.c.storage == storage,
            LEDGER.c.run_id != but,
            LEDGER.c.expires > time.time(),
            LEDGER.c.bandwidth > LEAST_SHARE * (peak or 0),
        )
    ).all()
    return Load(peak, sum(claims), len(claims))
