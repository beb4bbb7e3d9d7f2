"""Nothing of ours that runs in a thread may import, and nothing that may hang runs outside one."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
import tiers
from rig import answer, journal_paths, python, recorded_events, steps, tracker, wait_for

from traineta.forecast.state.events import Checked, Trained
from traineta.portable import background

AUDITED = """
import sys, threading, time

class Audit:
    imported = []

    @classmethod
    def find_spec(cls, name, *_):
        if threading.current_thread() is not threading.main_thread():
            cls.imported.append(name)

sys.meta_path.insert(0, Audit)
import traineta

with traineta.Tracker(max_epochs=99, stop=traineta.Patience(3), name="a") as eta:
    for epoch in range(4):
        time.sleep(float(sys.argv[1]))
        eta.report(1 / (epoch + 1))
    reason = eta.forecast().reason
loaded = [name for name in ("sqlalchemy", "alembic") if name in sys.modules]
print(Audit.imported, "earlier run" in reason, loaded)
"""


@pytest.fixture
def audited(tmp_path):
    """Runs the script on a terminal, and gives its last line."""
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "a.bin").write_bytes(b"a")
    (tmp_path / "train.py").write_text(AUDITED)

    def run(epoch_s=0.1, **environment):
        ours, theirs = os.openpty()
        command = [sys.executable, "train.py", str(epoch_s), "--data", "./data"]
        environment = os.environ | {"TERM": "xterm-256color"} | environment
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=theirs, text=True
        )
        os.close(theirs)
        os.close(ours)
        return done.stdout.strip()

    return run


def test_no_thread_imports_and_no_database_code_is_loaded(audited):
    assert audited() == "[] False []"
    assert audited() == "[] True []"


def test_nor_where_slurm_kubeflow_and_the_journal_all_fail(audited, home):
    home.write_text("a file in the way")
    closed = {"KUBEFLOW_TRAINER_SERVER_URL": "https://localhost:1", "SLURM_JOB_ID": "1"}
    closed |= {"KUBEFLOW_TRAINER_SERVER_TOKEN": str(home), "TRAINETA_SLURM_COMMENT": "1"}
    assert audited(PATH="", **closed) == "[] False []"


def test_a_database_that_is_named_is_loaded_before_any_thread_needs_it(
    audited, either_database, tmp_path
):
    url = os.environ.get("TRAINETA_DATABASE", f"sqlite:///{tmp_path}/shared.sqlite")
    assert audited(0.6, TRAINETA_DATABASE=url) == "[] False ['sqlalchemy', 'alembic']"
    assert audited(TRAINETA_DATABASE=url) == "[] True ['sqlalchemy', 'alembic']"


@pytest.fixture
def disk(home, tmp_path):
    """The process that serves the home. Stopping it stalls every call on that file system."""
    if not shutil.which("bindfs"):
        tiers.missing("bindfs")
    for folder in (home, tmp_path / "server"):
        folder.mkdir()
    with subprocess.Popen(
        ["bindfs", "-f", "--no-allow-other", tmp_path / "server", home]
    ) as server:
        wait_for(home.is_mount, 10)
        yield server
        server.send_signal(signal.SIGCONT)
        subprocess.run(["fusermount", "-uz", home], check=True)
        server.kill()


@pytest.mark.server
@pytest.mark.parametrize("stalls_after", [0, 3])
def test_no_step_waits_for_a_stalled_disk_and_its_lines_arrive_later(disk, clock, stalls_after):
    began = time.monotonic()
    if stalls_after == 0:
        disk.send_signal(signal.SIGSTOP)
    with tracker(clock, max_epochs=200, record=True) as eta:
        for epoch in range(200):
            if epoch == stalls_after:
                disk.send_signal(signal.SIGSTOP)
            steps(eta, clock, 3, 1)
            eta.report(epoch)
        took_s = time.monotonic() - began
        disk.send_signal(signal.SIGCONT)
    assert took_s < 3
    assert [it.value for it in recorded_events() if isinstance(it, Checked)] == list(range(200))


@pytest.mark.server
@pytest.mark.usefixtures("guard_on")
def test_what_waits_for_a_stalled_disk_is_bounded(disk, clock, monkeypatch):
    monkeypatch.setattr(background, "LARGEST_BACKLOG", 10_000)
    monkeypatch.setattr(background, "LONGEST_WAIT_S", 0.1)
    eta = tracker(clock, max_steps=1000, record=True)
    disk.send_signal(signal.SIGSTOP)
    began = time.monotonic()
    with pytest.warns(RuntimeWarning, match="write its journal") as heard:
        steps(eta, clock, 1000, 5)
    assert (len(heard), eta.forecast().fraction, time.monotonic() - began < 3) == (1, 1, True)
    disk.send_signal(signal.SIGCONT)
    wait_for(lambda: journal_paths() and any(isinstance(it, Trained) for it in recorded_events()))


def test_a_home_that_is_deleted_costs_a_warning_and_nothing_of_the_run():
    code = """
        import os, shutil, traineta
        with traineta.Tracker(max_epochs=4) as eta:
            eta.report(4), eta.report(3)
            shutil.rmtree(os.environ["TRAINETA_HOME"])
            eta.report(2), eta.report(1)
    """
    assert python(code).stderr.count("was deleted, and is written again") == 1
    assert [(run["state"], run["done"]) for run in answer("ls")["runs"]] == [("finished", 4)]
