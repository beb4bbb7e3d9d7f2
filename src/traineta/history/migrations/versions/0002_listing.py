"""What ended runs are searched, filtered and sorted by."""

import sqlalchemy as sa
from alembic import op

revision = "a0001"
down_revision = None


def upgrade() -> None:
    op.add_column("traineta_runs", sa.Column("ended", sa.Double))
    op.add_column("traineta_runs", sa.Column("ending", sa.Text))
    op.add_column("traineta_runs", sa.Column("seconds", sa.Double))
    op.add_column("traineta_runs", sa.Column("words", sa.Text))
    columns = ["ended", "is_listed", "ending", "started", "seconds", "words", "job", "run_id"]
    op.create_index("ix_traineta_runs_listing", "traineta_runs", columns)
