"""One PostgreSQL, shared by the released version, this one and a later one."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import sqlalchemy as sa
from rig import TRAINETA, answer, live_run, python, wait_for

from traineta.history import database

RELEASED = "6880d76"
TRAINING = """
import traineta
with traineta.Tracker(max_epochs=30, stop=traineta.Patience(2), name="shared") as eta:
    print(eta.forecast().reason)
    for value in (5, 4, 3, 3.5, 3.6):
        eta.report(value)
"""
PRINTING = """
import time
for epoch in range(1, 6):
    time.sleep(0.2)
    print(f"Epoch {epoch}/5 val_loss={1 / epoch}")
"""


@pytest.fixture(autouse=True)
def _shared(postgres, monkeypatch, tmp_path):
    monkeypatch.setenv("TRAINETA_DATABASE", postgres.new_database())
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def released(tmp_path):
    """The variables of a user who still has the released version, and a home of their own."""
    archive = subprocess.run(
        ["git", "archive", RELEASED, "src"], cwd=Path(__file__).parents[2], capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "released")
    return {"PYTHONPATH": str(tmp_path / "released/src"), "TRAINETA_HOME": str(tmp_path / "theirs")}


def test_the_released_version_and_this_one_read_what_the_other_writes(released):
    def theirs(*words):
        command = [*TRAINETA, words[0], "--json", *words[1:]]
        return json.loads(subprocess.check_output(command, env=os.environ | released))

    Path("printing.py").write_text(PRINTING)
    Path("tracked.py").write_text(TRAINING)
    assert python(TRAINING).returncode == 0
    for script in ("printing.py", "tracked.py"):
        subprocess.run([*TRAINETA, "run", "--quiet", "--", sys.executable, script], check=True)
    with live_run("live", 9000):
        wait_for(lambda: answer("ls")["total"] == 4)
        ours = {run["id"]: run["state"] for run in answer("ls")["runs"]}
        assert {run["id"]: run["state"] for run in theirs("ls")["runs"]} == ours
    done = python(TRAINING, env=released)
    assert ("earlier run" in done.stdout, "Warning" in done.stderr) == (True, False)
    assert (
        theirs("estimate", "--dry-run", "--", sys.executable, "printing.py")["basis"] == "history"
    )
    assert answer("ls")["total"] == 5


def test_what_a_later_version_adds_locks_nobody_out():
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


def test_a_lock_that_is_never_released_is_not_waited_on_for_good(monkeypatch):
    monkeypatch.setattr(database, "LOCK_TIMEOUT_S", 1)
    with database.connect() as holder:
        holder.exec_driver_sql("LOCK TABLE traineta_runs")
        with pytest.raises(database.HistoryError, match="lock timeout"), database.connect() as ours:
            ours.execute(sa.select(database.RUNS))
