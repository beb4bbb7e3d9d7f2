"""The index of runs, and the bandwidth ledger."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "traineta_runs",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("started", sa.Double, nullable=False, index=True),
        sa.Column("outcome", sa.Text, index=True),
        sa.Column("resumes", sa.Text, index=True),
        sa.Column("workload", sa.Text, index=True),
        sa.Column("job", sa.Text),
        sa.Column("checks", sa.Integer, nullable=False),
        sa.Column("is_timed", sa.Boolean, nullable=False),
        sa.Column("is_listed", sa.Boolean, nullable=False),
        sa.Column("journal_bytes", sa.BigInteger, nullable=False),
        sa.Column("vouched", sa.Double),
        sa.Column("card", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
    )
    op.create_index("ix_traineta_runs_name_started", "traineta_runs", ["name", "started"])
    op.create_table(
        "traineta_peaks",
        sa.Column("storage", sa.Text, primary_key=True),
        sa.Column("bandwidth", sa.Double, nullable=False),
    )
    op.create_table(
        "traineta_ledger",
        sa.Column("run_id", sa.Text, primary_key=True),
        sa.Column("storage", sa.Text, nullable=False),
        sa.Column("bandwidth", sa.Double, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
