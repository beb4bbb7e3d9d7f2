"""What ended runs are searched, filtered and sorted by.

Release fe5ae4f added the same to revision 0001, by a second series of migrations whose one step
was `a0001`. Such a database only loses the version table of that series.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("DROP TABLE IF EXISTS traineta_additions")
    columns = sa.inspect(op.get_bind()).get_columns("traineta_runs")
    if any(column["name"] == "ended" for column in columns):
        return
    op.add_column("traineta_runs", sa.Column("ended", sa.Double))
    op.add_column("traineta_runs", sa.Column("ending", sa.Text))
    op.add_column("traineta_runs", sa.Column("seconds", sa.Double))
    op.add_column("traineta_runs", sa.Column("words", sa.Text))
    indexed = ["ended", "is_listed", "ending", "started", "seconds", "words", "job", "run_id"]
    op.create_index("ix_traineta_runs_listing", "traineta_runs", indexed)
