"""`traineta watch` finds the log of a process or a Slurm job that is already running."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rig import TRAINETA, answer, live_run, refusal, traineta, wait_for

from traineta.logs import running
from traineta.logs.owners import ProcessOwner
from traineta.loops.overrides import Overrides

pytestmark = pytest.mark.slow

SCRIPT = """
import itertools, os, pathlib, sys, time
for epoch in itertools.count(1):
    time.sleep(0.2)
    if "csv" in sys.argv:
        pathlib.Path("runs").mkdir(exist_ok=True)
        with open("runs/log.csv", "a") as log:
            print("epoch,val_loss\\n" * (epoch == 1) + f"{epoch},{1 / epoch}", file=log)
    else:
        print(f"Epoch {epoch} val_loss={1 / epoch:.4f}", flush=True)
    if epoch == 4:
        pathlib.Path(f".under-way-{os.getpid()}").touch()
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
        wait_for(Path(f".under-way-{started[-1].pid}").exists)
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
    assert (last["state"], last["reason"][:20]) == ("ended", "The process has gone")


@pytest.mark.timed
def test_a_process_with_a_tracker_is_followed_by_its_journal():
    with live_run("a", 600) as process:
        assert answer("watch", "--once", "--pid", process.pid)["remaining"]["estimate"] > 30


def test_a_process_that_writes_no_log_is_refused_with_what_to_do(start):
    assert "under traineta run" in refusal("watch", "--once", "--pid", start(COMMAND).pid)
    assert "there is no process" in refusal("watch", "--pid", 2**31 - 1)
    assert "only one" in refusal("watch", "older.log", "--pid", 1)


@pytest.fixture
def no_slurm(tmp_path, monkeypatch):
    """Gives Slurm's commands, where they are installed, no cluster to ask."""
    (tmp_path / "slurm.conf").write_text("NoSuchSetting=1\n")
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))


@pytest.mark.usefixtures("no_slurm")
def test_with_nothing_named_it_offers_a_command_for_each_training(start):
    flag = f"--pid {start(f'{COMMAND} > out').pid}"
    assert f"traineta watch {flag}  # {Path('out').absolute()}" in traineta("watch").stdout
    assert {it["flag"]: it["patience"] for it in answer("watch")["trainings"]}[flag] == 7


def epochs(count, cap):
    return "".join(f"Epoch {n}/{cap} val_loss={1 / n:.3f}\n" for n in range(1, count + 1))


@pytest.fixture
def shell():
    """Starts a script, which may wait at a `read` for a line from the test."""
    started = []

    def shell(script, log):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
        started.append(subprocess.Popen(["bash", "-c", script], **pipes))
        wait_for(lambda: Path(log).exists() and Path(log).stat().st_size)
        return started[-1]

    yield shell
    for process in started:
        process.communicate()


def state_of(run):
    run.poll(to_the_end=True)
    return run.result(time.time()).state


@pytest.mark.parametrize(
    ("text", "last_state"),
    [
        (epochs(4, 9), "ended"),
        (epochs(4, 4), "finished"),
        (epochs(4, 9) + "Traceback (most recent call last):\nMemoryError: no\n", "failed"),
    ],
)
def test_a_shell_runs_while_it_lives_and_then_ends_as_its_log_says(shell, text, last_state):
    Path(".text").write_text(text)
    process = shell("exec > out; cat .text; read", "out")
    run = running.run_of(ProcessOwner(process.pid), Overrides(), to_the_end=True)
    assert state_of(run) == "running"
    process.communicate()
    assert state_of(run) == last_state


def test_a_shell_is_followed_into_the_log_of_its_next_training(shell):
    Path(".first").write_text(epochs(4, 4))
    Path(".second").write_text(epochs(3, 9))
    script = "cat .first > a.log; read; sleep 2.5; cat .second > b.log; read"
    process = shell(script, "a.log")
    command = [*TRAINETA, "watch", "--json", "--pid", str(process.pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        rows = map(json.loads, watch.stdout)
        first = next(rows)
        process.stdin.write(b"\n")
        second = next(row for row in rows if row["max_checks"] == 9)
        process.stdin.write(b"\n")
        *_, last = rows
    assert [row["state"] for row in (first, second, last)] == ["running", "running", "ended"]


@pytest.mark.parametrize("others", ["> out.log", "csv"])
def test_a_process_with_no_log_is_not_given_anothers(start, others):
    silent = start(COMMAND)
    other = start(f"{COMMAND} {others}")
    assert "surely its own" in refusal("watch", "--once", "--pid", silent.pid)
    if others != "csv":
        assert answer("watch", "--once", "--pid", other.pid)["state"] == "running"


def test_of_two_trainings_in_a_folder_the_one_that_names_a_log_has_it(start):
    start(COMMAND)
    named = start(f"{COMMAND} csv --out=runs")
    assert "log.csv" in " ".join(answer("watch", "--once", "--pid", named.pid)["assumptions"])


@pytest.mark.usefixtures("no_slurm")
def test_with_nothing_named_a_console_script_is_found(start):
    Path("fit-model").write_text(f"#!{sys.executable}\n{SCRIPT}")
    Path("fit-model").chmod(0o755)
    flag = f"--pid {start('./fit-model > out').pid}"
    assert flag in [training["flag"] for training in answer("watch")["trainings"]]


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
