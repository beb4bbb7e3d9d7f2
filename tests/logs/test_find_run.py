"""`traineta watch` finds the log of a process or a Slurm job that is already running."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from rig import TRAINETA, answer, live_run, refusal, traineta, wait_for

pytestmark = pytest.mark.slow

SCRIPT = """
import itertools, pathlib, sys, time
for epoch in itertools.count(1):
    time.sleep(0.2)
    if "csv" in sys.argv:
        pathlib.Path("runs").mkdir(exist_ok=True)
        with open("runs/log.csv", "a") as log:
            print("epoch,val_loss\\n" * (epoch == 1) + f"{epoch},{1 / epoch}", file=log)
    else:
        print(f"Epoch {epoch} val_loss={1 / epoch:.4f}", flush=True)
    pathlib.Path("epoch").write_text(str(epoch))
"""
COMMAND = f"{sys.executable} train.py --epochs 5000 --patience 7"


@pytest.fixture(autouse=True)
def _script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(SCRIPT)
    Path("older.log").write_text("Epoch 1/9 val_loss=3\nEpoch 2/9 val_loss=2\n")
    subprocess.run(["touch", "-d", "1 hour ago", "older.log"], check=True)


@pytest.fixture
def start():
    started = []

    def start(line):
        started.append(subprocess.Popen(["bash", "-c", f"exec {line}"], stdout=subprocess.DEVNULL))
        wait_for(lambda: Path("epoch").exists() and int(Path("epoch").read_text() or 0) > 3)
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("rest", ["> out", "> >(tee out)", "csv"])
def test_a_process_is_followed_by_its_own_flags_until_it_dies(start, rest):
    process = start(f"{COMMAND} {rest}")
    command = [*TRAINETA, "watch", "--json", "--pid", str(process.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        first = json.loads(watch.stdout.readline())
        process.kill()
        last = json.loads(watch.stdout.readlines()[-1])
    assert (first["state"], first["max_checks"], first["patience"]) == ("running", 5000, 7)
    assert ("log.csv" if rest == "csv" else "/out ") in " ".join(first["assumptions"])
    assert (last["state"], last["reason"][:20]) == ("failed", "The process has gone")


@pytest.mark.timed
def test_a_process_with_a_tracker_is_followed_by_its_journal():
    with live_run("a", 600) as process:
        assert answer("watch", "--once", "--pid", process.pid)["remaining"]["estimate"] > 30


def test_a_process_that_writes_no_log_is_refused_with_what_to_do(start):
    assert "under traineta run" in refusal("watch", "--once", "--pid", start(COMMAND).pid)
    assert "there is no process" in refusal("watch", "--pid", 2**31 - 1)
    assert "only one" in refusal("watch", "older.log", "--pid", 1)


def test_with_nothing_named_it_offers_a_command_for_each_training(start):
    flag = f"--pid {start(f'{COMMAND} > out').pid}"
    assert f"traineta watch {flag}  # {Path('out').absolute()}" in traineta("watch").stdout
    assert {it["flag"]: it["patience"] for it in answer("watch")["trainings"]}[flag] == 7


def test_a_slurm_job_is_followed_with_its_limit_until_slurm_ends_it(slurm):
    Path("job.sh").write_text(f"#!/bin/sh\n#SBATCH --time=2 --output=log-%j.txt\n{COMMAND}\n")
    job = slurm.ask("sbatch", "--parsable", "job.sh").strip()
    command = [*TRAINETA, "watch", "--json", "--slurm-job", job, "--patience", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        timed = next(it for it in map(json.loads, watch.stdout) if it["fit_chance"] is not None)
        assert f"--slurm-job {job}" in traineta("watch").stdout
        slurm.ask("scancel", job)
        last = json.loads(watch.stdout.readlines()[-1])
    assert (timed["max_checks"], timed["fit_chance"] < 0.5, last["state"]) == (5000, True, "failed")
    assert "Invalid job id" in refusal("watch", "--slurm-job", 987654)
