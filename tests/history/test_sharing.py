"""One database for many runs and many homes."""

import subprocess
import sys
import time
from dataclasses import replace

import pytest
from rig import answer, live_run, python, refusal, wait_for
from servers import free_port

from traineta.forecast.state.place import Place
from traineta.history import database, ledger
from traineta.history.listing import list_runs

pytestmark = pytest.mark.slow


SWEEP = """
import os, sys, time, warnings, traineta.history.shared
from traineta import Tracker

warnings.simplefilter("ignore")
for number in range(200):
    if os.fork() == 0:
        with Tracker(max_epochs=3, name=f"run {number}", display=False) as eta:
            eta.report(3)
            sys.stdin.read()
            eta.report(2)
            eta.report(number)
        os._exit(0)
print(flush=True)
sys.exit(any([os.wait()[1] for _ in range(200)]))
"""


@pytest.fixture
def shared(postgres, monkeypatch):
    monkeypatch.setenv("TRAINETA_DATABASE", postgres.new_database())
    return postgres


def sweep_loses_nothing(half_way):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SWEEP], **pipes) as sweep:
        sweep.stdout.readline()
        sweep.stdin.close()
        half_way()
    runs = answer("ls", "--all")["runs"]
    assert sweep.returncode == 0
    assert {run["name"] for run in runs} == {f"run {number}" for number in range(200)}
    assert [(run["state"], run["done"]) for run in runs] == [("finished", 3)] * 200


@pytest.mark.usefixtures("either_database")
def test_200_runs_at_once_lose_nothing():
    sweep_loses_nothing(lambda: None)


def test_nor_when_postgresql_is_restarted_half_way(shared):
    sweep_loses_nothing(lambda: (time.sleep(1), shared.stop(), time.sleep(1), shared.start()))


@pytest.mark.timed
def test_a_live_run_is_seen_from_another_home_until_its_word_runs_out(shared, tmp_path):
    with live_run("theirs", 9000, TRAINETA_HOME=str(tmp_path / "theirs")):
        [run] = wait_for(lambda: answer("ls")["runs"])
        assert run["remaining"]["estimate"] == pytest.approx(900, 0.3)
    assert "another home" in refusal("rm", run["id"])
    with database.connect() as connection:
        liveness = list_runs(connection, time.time(), None).runs[0].snapshot.liveness
    afar = replace(liveness, place=Place("another host"))
    assert [afar.life_at(liveness.heard + it) for it in (5, 60)] == ["running", "died"]


@pytest.mark.usefixtures("either_database")
def test_the_ledger_sums_live_claims():
    with database.connect() as connection:
        for peak in (50.0, 100.0):
            ledger.set_peak(connection, "nfs", peak)
        for run, bandwidth, lasts_s in [("a", 9, 60), ("a", 30, 60), ("b", 20, 60), ("c", 40, -1)]:
            ledger.claim(connection, run, "nfs", bandwidth, lasts_s)
        assert vars(ledger.load_on(connection, "nfs")) == {
            "peak": 100,
            "taken": 50,
            "other_runs": 2,
        }


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://lab:s3cret@127.0.0.1:{port}/postgres",
        "postgres://lab:s3cret@127.0.0.1:{closed}/history",
        "postgresql://lab:s3cret",
        "postgresql://lab:a@s3cret@127.0.0.1:{closed}/history",
        "postgresql+psycopg2://lab:s3cret@127.0.0.1:{closed}/history",
        "mysql://lab:s3cret@127.0.0.1/history",
        "lab:s3cret",
    ],
)
def test_a_wrong_url_shows_no_password_and_harms_no_run(postgres, monkeypatch, url):
    monkeypatch.setenv("TRAINETA_DATABASE", url.format(port=postgres.port, closed=free_port()))
    done = python("import traineta\nwith traineta.Tracker() as eta: eta.report(1)")
    assert (done.returncode, done.stderr.count("RuntimeWarning")) == (0, 1)
    assert "TRAINETA_DATABASE" in (said := refusal("ls"))
    assert "s3cret" not in said + done.stderr
    monkeypatch.setenv("TRAINETA_DATABASE", postgres.new_database())
    assert answer("ls")["total"] == 1
