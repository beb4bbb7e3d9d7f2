"""The databases that released versions have made, and what a later one may put into ours."""

import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from rig import TRAINETA, answer, python

from traineta.history import database

TRAINING = """
import traineta
with traineta.Tracker(max_epochs=30, stop=traineta.Patience(2), name="shared") as eta:
    print(eta.forecast().reason)
    for value in (5, 4, 3, 3.5, 3.6):
        eta.report(value)
"""


@pytest.fixture
def _shared(postgres, monkeypatch):
    monkeypatch.setenv("TRAINETA_DATABASE", postgres.new_database())


def variables_of(release, folder):
    """The variables of a user who has that release, and a home of their own."""
    archive = subprocess.run(
        ["git", "archive", release, "src"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder / "released")
    return {"PYTHONPATH": str(folder / "released/src"), "TRAINETA_HOME": str(folder / "theirs")}


@pytest.mark.usefixtures("_shared")
@pytest.mark.parametrize("release", ["6880d76", "fe5ae4f"], ids=["without a0001", "with a0001"])
def test_a_released_versions_database_is_taken_up_and_then_refused_by_it(release, tmp_path):
    released = variables_of(release, tmp_path)
    assert python(TRAINING, env=released).returncode == 0
    their_ls = [*TRAINETA, "ls", "--json"]
    [theirs] = json.loads(subprocess.check_output(their_ls, env=os.environ | released))["runs"]

    [ours] = answer("ls")["runs"]
    assert (ours["id"], ours["state"], ours["done"]) == (theirs["id"], "finished", 5)
    with database.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "traineta_version"})
        assert context.get_current_revision() == database.REVISION
        assert compare_metadata(context, database.RUNS.metadata) == []
        assert connection.scalar(sa.select(database.RUNS.c.ending)) == "finished"
    assert "earlier run" in python(TRAINING).stdout

    refused = subprocess.run(their_ls, env=os.environ | released, capture_output=True, text=True)
    assert "is from a newer traineta" in refused.stderr


@pytest.mark.usefixtures("_shared")
def test_a_row_that_only_a_later_version_can_read_hides_no_other():
    for _ in range(2):
        python(TRAINING)
    first, second = (run["id"] for run in answer("ls")["runs"])
    columns = database.RUNS.c.snapshot, database.RUNS.c.summary
    with database.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE traineta_later (run_id text)")
        connection.exec_driver_sql("ALTER TABLE traineta_runs ADD COLUMN later text")
        for run, more in [(first, {"later": 1}), (second, {"outcome": "later"})]:
            is_it = database.RUNS.c.run_id == run
            texts = connection.execute(sa.select(database.RUNS).where(is_it)).one()._mapping
            changed = {it: json.dumps(json.loads(texts[it]) | more) for it in columns}
            connection.execute(database.RUNS.update().where(is_it).values(changed))
        connection.commit()
    done = python(TRAINING)
    assert ("earlier run" in done.stdout, "Warning" in done.stderr) == (True, False)
    listed = [run["id"] for run in answer("ls")["runs"]]
    assert (len(listed), first in listed) == (2, True)


@pytest.mark.usefixtures("_shared")
def test_a_lock_that_is_never_released_is_not_waited_on_for_good(monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_S", 1)
    with database.connect() as holder:
        holder.exec_driver_sql("LOCK TABLE traineta_runs")
        with pytest.raises(database.HistoryError, match="lock timeout"), database.connect() as ours:
            ours.execute(sa.select(database.RUNS))
