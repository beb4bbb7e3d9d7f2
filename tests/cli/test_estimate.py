import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from rig import TRAINETA, answer, call, processes_in, refusal, wait_for

pytestmark = pytest.mark.slow


JOB = "--", sys.executable, "train.py"
SLACK = 0.15  # sleeps run long on a busy machine; the benchmark holds the true figures


def starts():
    file = Path(os.environ["STARTS"])
    return file.read_text().split() if file.exists() else []


def has_no_profile(*job):
    return answer("estimate", "--dry-run", *job)["basis"] is None


@pytest.mark.timed
@pytest.mark.parametrize("style", ["begin", "end"])
def test_a_partial_run_then_history_then_scaling(script, tmp_path, home, style):
    job = *JOB, "--style", style, "--epochs", 100
    first = answer("estimate", "--yes", *job, "--data", "./small")
    assert first["basis"] == "partial-run"
    assert first["seconds"]["estimate"] == pytest.approx(40, SLACK)
    assert first["seconds"]["low"] < first["seconds"]["estimate"] < first["seconds"]["high"]
    assert first["suggested_time_s"] > first["seconds"]["high"]
    assert processes_in(tmp_path) == []

    (home / "history.sqlite").unlink()
    again = answer("estimate", *job, "--data", "./small")
    assert again["basis"] == "history"
    assert again["seconds"]["estimate"] == first["seconds"]["estimate"]
    assert again["seconds"]["high"] > first["seconds"]["high"]  # it may be another day by now

    larger = answer("estimate", "--epochs", 50, *job, "--data", "./large")
    assert larger["basis"] == "scaling"
    assert larger["seconds"]["estimate"] == pytest.approx(50, SLACK)

    papers = answer("estimate", "--method", "io-etem", *job, "--data", "./large")
    assert papers["seconds"]["estimate"] == pytest.approx(100, 2 * SLACK)
    assert starts() == ["1"]

    script("train()  # another model")
    assert "--yes" in refusal("estimate", *job, "--data", "./small")


@pytest.mark.timed
def test_a_tracker_in_the_child_tells_the_cap_and_the_stopper(script):
    script("""
        import traineta
        with traineta.Tracker(max_epochs=400, stop=traineta.Patience(5)) as eta:
            for epoch in range(400):
                work()
                eta.report(1 + 1 / (epoch + 1))
    """)
    found = answer("estimate", "--yes", *JOB)
    assert found["seconds_to_cap"]["estimate"] == pytest.approx(160, SLACK)
    assert 8 * 0.4 < found["seconds"]["estimate"] < 80


@pytest.mark.timed
def test_a_silent_job_is_followed_by_its_reads(script):
    found = answer("estimate", "--yes", *JOB, "--style", "no", "--epochs", 200, "--data", "./large")
    assert found["seconds"]["estimate"] == pytest.approx(200, SLACK)


def test_a_job_script_is_run_and_its_secrets_are_kept(script, home):
    Path("job.sbatch").write_text(
        "#!/bin/bash\n#SBATCH -t 30 --gres=gpu:2\nexport TOKEN=hunter2\nN=90\n"
        f"{sys.executable} train.py --epochs $N --password hunter2\n"
    )
    shown = call("estimate", "job.sbatch", "--yes")
    assert "--time=00:0" in shown.stdout
    assert "fits its own limit: >99%" in shown.stdout
    found = answer("estimate", "job.sbatch", "--nodes", 2)
    job = {"time_limit_s": 1800, "nodes": 2, "gpus_per_node": 2, "epochs": 90, "data": None}
    assert (found["basis"], found["job"]) == ("scaling", job)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"hunter2" not in stored + (shown.stdout + shown.stderr).encode()


def test_a_dry_run_runs_nothing_and_needs_no_path(script):
    found = answer("estimate", "--dry-run", "--", "nowhere", "--epochs", 3, "--data", "/absent")
    assert (found["seconds"], found["basis"], found["job"]["data"]) == (None, None, "/absent")


@pytest.mark.parametrize(("reply", "status"), [(b"y\n", 0), (b"\n", 2)])
def test_a_terminal_is_asked_for_consent(script, reply, status):
    ours, theirs = os.openpty()
    os.write(ours, reply)
    command = [*TRAINETA, "estimate", *JOB]
    assert subprocess.run(command, stdin=theirs, stderr=theirs, check=False).returncode == status
    assert b"Go ahead?" in os.read(ours, 4096)
    assert len(starts()) == (status == 0)


@pytest.mark.timed
def test_a_partial_run_goes_on_past_a_pause(script):
    script("train(lambda epoch: time.sleep(1.5 * (epoch == 2)))")
    found = answer("estimate", "--yes", *JOB, "--epochs", 100)
    assert found["seconds"]["estimate"] == pytest.approx(41.5, SLACK)


@pytest.mark.timed
def test_a_short_job_is_timed_whole(script):
    found = answer("estimate", "--yes", *JOB, "--epochs", 2)
    assert found["seconds"]["estimate"] == pytest.approx(0.9, abs=0.3)


@pytest.mark.timed
def test_the_default_of_a_scripts_own_flag_is_its_cap(script):
    script(
        "for epoch in range(arguments.epochs):\n    work()\n    print('epoch', epoch, 'loss', 1)"
    )
    assert answer("estimate", "--yes", *JOB)["seconds"]["estimate"] == pytest.approx(4.8, SLACK)


@pytest.mark.timed
def test_a_job_that_does_not_state_its_epochs_is_run_only_once(script):
    script("for epoch in range(abs(99)):\n    work()\n    print('epoch', epoch, 'loss', 1)")
    Path("train.py").write_text(Path("train.py").read_text().replace(", default=12", ""))
    assert "pass --epochs" in refusal("estimate", "--yes", *JOB)
    assert answer("estimate", "--epochs", 99, *JOB)["seconds"]["estimate"] == pytest.approx(
        40, SLACK
    )
    assert starts() == ["1"]


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("train(lambda epoch: 1 / (epoch - 2))", "exit status 1 (its last line: ZeroDivisionError"),
        ("train(lambda epoch: os.kill(os.getpid(), 9))", "signal 9"),
        ("train(lambda epoch: epoch == 2 and sys.exit())", "ended early"),
        ("train(lambda epoch: epoch == 2 and time.sleep(99))", "hang"),
        ("time.sleep(99)", "too little progress"),
    ],
)
def test_a_job_that_goes_wrong_leaves_an_error_and_nothing_else(script, tmp_path, ending, cause):
    script(ending)
    assert cause in refusal("estimate", "--yes", "--budget", "3s", *JOB)
    assert processes_in(tmp_path) == []
    assert has_no_profile(*JOB)


def test_every_descendant_is_stopped(script, tmp_path):
    script("""
        subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 99"])
        subprocess.run(["sh", "-c", "setsid sleep 99 &"])
        train()
    """)
    answer("estimate", "--yes", *JOB)
    assert processes_in(tmp_path) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_job_does_not_outlive_the_estimate(script, tmp_path, number):
    script("time.sleep(99)")
    with subprocess.Popen([*TRAINETA, "estimate", "--yes", *JOB]) as process:
        wait_for(starts)
        process.send_signal(number)
    wait_for(lambda: not processes_in(tmp_path), 10)
    assert has_no_profile(*JOB)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.sbatch"], "absent.sbatch cannot be read"),
        (["--", "no-such-program"], "no-such-program is not a command"),
        ([*JOB, "--data", "./absent"], "dataset absent does not exist"),
        (["--budget", "soon", *JOB], "--budget"),
        (["train.py"], "-- python train.py"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(script, words, cause):
    assert cause in refusal("estimate", "--yes", *words)
    assert starts() == []


@pytest.mark.parametrize("command", [["estimate"], ["submit"], ["plan", "--deadline", "1h"]])
def test_a_variable_before_the_command_is_not_shown(command):
    assert "s3cret" not in refusal(*command, "--", "HF_TOKEN=s3cret/x.sh", "python", "x.py")
