"""A home on a FUSE mount, which stands for NFS. A temporary folder stands for each machine."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import tiers
from rig import answer, refusal, reports, tracker

from traineta.forecast.timing.contention import Load
from traineta.history import database, ledger

pytestmark = pytest.mark.server


@pytest.fixture
def on(home, tmp_path, monkeypatch):
    """Mounts the home, and gives a function that moves to the machine of a name."""
    if not shutil.which("bindfs"):
        tiers.missing("bindfs")
    for folder in (home, tmp_path / "server"):
        folder.mkdir()
    if subprocess.run(["bindfs", "--no-allow-other", tmp_path / "server", home]).returncode:
        pytest.skip("needs the right to mount with FUSE")

    def move(machine):
        (tmp_path / machine).mkdir(exist_ok=True)
        monkeypatch.setenv("TMPDIR", str(tmp_path / machine))
        monkeypatch.setattr(tempfile, "tempdir", None)

    move("login")
    yield move
    subprocess.run(["fusermount", "-uz", home], check=True)


def test_each_machine_indexes_the_same_runs_and_none_keeps_sqlite_in_the_home(on, home, clock):
    for name in ("kept", "forgotten"):
        with tracker(clock, max_epochs=3, name=name, record=True) as eta:
            reports(eta, clock, [3, 2, 1])
    assert answer("ls")["total"] == 2
    on("node")
    answer("rm", "--name", "forgotten")
    on("login")
    [outdated] = Path(tempfile.gettempdir()).rglob("*.sqlite")
    os.utime(outdated, (0, 0))
    assert [run["name"] for run in answer("ls")["runs"]] == ["kept"]
    assert not list(home.rglob("*.sqlite*"))
    assert not outdated.exists()


def test_peaks_and_claims_pass_between_machines(on, home):
    with database.connect() as connection:
        ledger.set_peak(connection, "nfs", 100.0)
    on("node")
    with database.connect() as connection:
        for run, lasts_s in [("live", 60), ("killed", -1), ("long gone", -9999)]:
            ledger.claim(connection, run, "nfs", 30.0, lasts_s)
    (home / "ledger" / "torn.json").write_text('{"run_id": ')
    on("another node")
    with database.connect() as connection:
        assert ledger.load_on(connection, "nfs") == Load(100, 30, 1)
    assert len(list((home / "ledger").iterdir())) == 3


@pytest.mark.usefixtures("on")
def test_a_peak_in_the_database_of_a_released_home_still_counts(home, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setenv("TRAINETA_DATABASE", f"sqlite:///{home}/history.sqlite")
        answer("storage", home, "--peak", 7)
    assert answer("storage", home)["peak_bytes_per_s"] == 7e6


@pytest.mark.usefixtures("on")
def test_the_index_lies_in_no_folder_that_others_can_write_to():
    answer("ls")
    next(Path(tempfile.gettempdir()).glob("traineta-*")).chmod(0o777)
    assert "is not yours alone" in refusal("ls")
