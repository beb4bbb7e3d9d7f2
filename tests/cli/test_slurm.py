"""Against a real Slurm with two nodes."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rig import TRAINETA, answer, call, journal_paths, python, refusal, wait_for, watched

from traineta.cluster import slurm as commands
from traineta.history import database, index

TRACKED = """
    import traineta
    with traineta.Tracker(max_epochs=arguments.epochs) as eta:
        train(lambda epoch: eta.report(1 / epoch))
"""
PYTHON = f"{sys.executable} train.py"
MONITORED = f"{sys.executable} -m traineta run --"


def job_script(command, *directives):
    lines = ["#!/bin/bash", *(f"#SBATCH {it}" for it in ("--output=out-%a", *directives)), command]
    Path("job.sbatch").write_text("\n".join(lines) + "\n")
    return "job.sbatch"


def output(task="4294967294"):
    return Path(f"out-{task}").read_text() if Path(f"out-{task}").exists() else ""


def runs():
    return answer("ls")["runs"]


def test_a_job_that_fits_says_so_in_its_log_and_its_comment(slurm, script):
    script(TRACKED)
    command = f"TRAINETA_SLURM_COMMENT=1 {PYTHON} --epochs 25"
    job = slurm.ask("sbatch", "--parsable", job_script(command, "--time=5", "--comment=mine"))
    comment = wait_for(lambda: "ends" in (it := slurm.field(job, "k")) and it)
    assert re.fullmatch(r"mine traineta: \d+%, ends about .*, fits the Slurm limit: >99%", comment)
    [run] = runs()
    assert (run["job"], run["nodes"], run["fit_chance"]) == (job, ["n1"], 1)
    wait_for(slurm.is_empty)
    assert "fits the Slurm limit: >99%" in output()
    assert "miss" not in output()
    assert (slurm.field(job, "k"), slurm.field(job, "l")) == ("mine traineta: finished", "5:00")


@pytest.mark.timed
def test_a_job_that_does_not_fit_is_warned_once_before_it_is_killed(slurm, script):
    script(TRACKED)
    job = slurm.ask("sbatch", "--parsable", job_script(f"{PYTHON} --epochs 1000", "--time=1"))
    wait_for(lambda: "probably miss the Slurm limit" in output(), 30)
    assert runs()[0]["fit_chance"] == 0
    assert "will miss" in call("ls").stdout
    wait_for(slurm.is_empty, 150)
    [(epochs, minutes)] = re.findall(r"About (\d+) epochs will fit.*--time=00:(\d\d):00", output())
    assert 120 < int(epochs) <= 150
    assert 400 / 60 < int(minutes) < 20
    assert (slurm.field(job, "T"), runs()[0]["state"]) == ("TIMEOUT", "died")


def test_each_task_of_an_array_speaks_for_itself(slurm, script):
    script(TRACKED)
    command = f"TRAINETA_SLURM_COMMENT=$SLURM_ARRAY_TASK_ID {PYTHON} --epochs 15"
    job = slurm.ask("sbatch", "--parsable", job_script(command, "--time=5", "--array=0-1"))
    wait_for(slurm.is_empty)
    assert [slurm.field(f"{job}_{task}", "k") for task in (0, 1)] == [
        "(null)",
        "traineta: finished",
    ]
    assert {run["job"] for run in runs()[0]["tasks"]} == {f"{job}_0", f"{job}_1"}


@pytest.mark.timed
def test_an_array_with_a_throttle_is_one_job(slurm, script):
    """Six tasks of 6 s, two at a time. Slurm starts a task a second or two after another ends."""
    script()
    path = job_script(f"{MONITORED} {PYTHON} --epochs 15", "--time=5", "--array=1-6%2")
    job = slurm.ask("sbatch", "--parsable", path)
    [listed] = wait_for(lambda: (it := runs()) and it[0]["parts"]["done"] >= 2 and it)
    seen, seen_at = answer("watch", "--slurm-job", job, "--once"), time.time()
    wait_for(slurm.is_empty)
    assert (listed["job"], listed["state"], listed["parts"]["total"]) == (job, "running", 6)
    assert (seen["state"], seen["parts"]["total"]) == ("running", 6)
    assert seen["remaining"]["estimate"] == pytest.approx(time.time() - seen_at, rel=0.5)
    assert listed["remaining"]["estimate"] > 7
    assert [(it["state"], it["parts"]) for it in runs()] == [("finished", {"done": 6, "total": 6})]
    assert "6 of 6 tasks done" in call("ls").stdout
    assert answer("watch", "--slurm-job", job, "--once")["state"] == "finished"
    found = answer("estimate", "--dry-run", path)
    assert found["seconds"]["estimate"] == pytest.approx(3 * found["task_seconds"]["estimate"])
    assert (found["parts"]["total"], found["suggested_time_s"]) == (6, 120)


def test_a_requeued_run_continues_its_record(slurm, script):
    script("""
        import traineta
        saved = pathlib.Path("epoch")
        start = int(saved.read_text()) if saved.exists() else 0
        with traineta.Tracker(max_epochs=12, start_epoch=start, stop=traineta.Patience(5)) as eta:
            for epoch in range(start + 1, 13):
                work()
                eta.report(1 / epoch)
                saved.write_text(str(epoch))
                if epoch == 7:
                    subprocess.run(["scontrol", "requeue", os.environ["SLURM_JOB_ID"]])
                    time.sleep(99)
            print(eta.forecast().reason)
    """)
    slurm.ask("sbatch", job_script(PYTHON, "--time=5"))
    wait_for(slurm.is_empty, 120)
    [run] = runs()
    assert (run["state"], run["done"], len(journal_paths())) == ("finished", 12, 2)
    assert "from 12 epochs" in output()
    with database.connect() as connection:
        assert index.summary(connection, run["id"]).values == [1 / n for n in range(1, 13)]


@pytest.mark.timed
def test_submit_estimates_in_a_short_job_and_asks_for_what_fits(slurm, script):
    job = job_script(f"{sys.executable} -u train.py --epochs $1", "--time=2:00:00", "--array=3-4")
    assert "as a short Slurm job" in refusal("submit", job, 400)
    first = answer("submit", job, 400, "--yes", "--confidence", 0.9)
    assert first["basis"] == "partial-run"
    assert first["seconds"]["estimate"] == pytest.approx(160, 0.15)
    wait_for(lambda: output(3) and output(4))
    assert slurm.field(f"{first['job_id']}_3", "l") == f"{first['suggested_time_s'] // 60}:00"
    assert first["suggested_time_s"] < 600
    assert Path(os.environ["STARTS"]).read_text().split() == ["1", "None", "None"]
    assert answer("estimate", job, 400)["basis"] == "history"
    assert answer("estimate", "--here", "--dry-run", job, 400)["basis"] is None


def test_a_limit_is_lowered_only_on_request(slurm, script):
    script(TRACKED)
    command = f"TRAINETA_SLURM_TIGHTEN=1 {PYTHON} --epochs 25"
    job = slurm.ask("sbatch", "--parsable", job_script(command, "--time=2:00:00"))
    wait_for(slurm.is_empty)
    assert (slurm.field(job, "T"), slurm.field(job, "l")) == ("COMPLETED", "2:00")


@pytest.mark.parametrize("where", ["python", "shell"])
def test_a_limit_is_not_lowered_in_a_loop_over_seeds(slurm, script, where):
    command = f"TRAINETA_SLURM_TIGHTEN=1 {PYTHON} --epochs 25"
    if where == "python":
        script("for seed in (1, 2):" + TRACKED)
    else:
        script(TRACKED)
        command = f"for seed in 1 2; do {command}; done"
    job = slurm.ask("sbatch", "--parsable", job_script(command, "--time=2:00:00"))
    wait_for(slurm.is_empty)
    assert (slurm.field(job, "T"), slurm.field(job, "l")) == ("COMPLETED", "2:00:00")


def test_a_job_with_a_stage_that_was_never_timed_keeps_its_own_limit(slurm, script):
    script("""
        import traineta
        with traineta.Job(parts=["train", "distil"]):
            with traineta.Tracker(max_epochs=arguments.epochs) as eta:
                train(lambda epoch: eta.report(1 / epoch))
    """)
    job = job_script(f"{PYTHON} --epochs 400", "--time=2:00:00")
    plan = answer("plan", "--yes", "--deadline", "1h", job)
    assert (plan["cheapest"], plan["choices"][0]["chance"]) == (None, None)
    submitted = answer("submit", job)
    assert (submitted["uncounted"], submitted["suggested_time_s"]) == ("distil", None)
    assert slurm.field(submitted["job_id"], "l") == "2:00:00"
    assert re.search(r"time +at least .*, with distil not counted", call("estimate", job).stdout)


@pytest.mark.timed
@pytest.mark.framework
def test_two_ranks_on_two_nodes_give_one_forecast_and_name_the_slower(slurm, script):
    script("""
        import torch.distributed as ranks
        rank = int(os.environ["SLURM_PROCID"])
        ranks.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
        for epoch in range(1, arguments.epochs + 1):
            work()
            until = time.time() + 0.3 * rank
            while time.time() < until:
                pass
            ranks.barrier()
            if rank == 0:
                print(f"epoch {epoch} loss 0.5")
    """)
    command = f"srun {MONITORED} {PYTHON} --epochs 25 --data ./small"
    slurm.ask("sbatch", job_script(command, "--time=5", "--nodes=2"))
    [run] = wait_for(lambda: [it for it in runs() if it["done"] > 15])
    assert (run["nodes"], run["slowest_node"]) == (["n1", "n2"], "n2")
    wait_for(slurm.is_empty)
    assert output().count("finished in") == len(journal_paths()) == 1
    megabytes = float(re.findall(r"2 nodes read ([\d.]+) MB/s", output())[-1])
    assert megabytes == pytest.approx(2 * 4 * 2**22 / 0.7 / 1e6, 0.35)
    found = answer("estimate", "job.sbatch")
    assert (found["basis"], found["job"]["nodes"]) == ("history", 2)


def test_plan_leaves_out_what_slurm_would_refuse(slurm, script):
    job = job_script(f"srun {MONITORED} {PYTHON} --epochs 9000 --data ./small", "--time=5")
    found = answer("plan", job, "--deadline", "50m", "--nodes", "2,3", "--yes", "--confidence", 0.7)
    assert [(it["nodes"], it["basis"]) for it in found["choices"]] == [
        (1, "measured"),
        (2, "scaled"),
    ]
    assert (found["cheapest"]["nodes"], found["cheapest"]["wait_s"] < 60) == (2, True)
    assert "On 3 nodes" in found["notes"][0]


def test_a_partial_job_that_fails_says_why_and_submits_nothing(slurm, script):
    script("1 / 0")
    assert "ZeroDivisionError" in refusal("submit", job_script(PYTHON), "--yes")
    assert "partition" in refusal("submit", job_script(PYTHON, "--partition=absent"), "--yes")
    wait_for(slurm.is_empty)


SAVING = "train(lambda epoch: pathlib.Path('best.pt').write_text(f'epoch {epoch}'))"


def kept_checkpoint(notices):
    [copy] = re.findall(r"changed: \S+/best.pt \(earlier version: (.*)\)", notices)
    return Path(copy).read_text()


def test_a_partial_job_has_a_scratch_layer_and_one_with_srun_has_copies(slurm, script, layers):
    script(SAVING)
    Path("best.pt").write_text("trained")
    answer("estimate", "--yes", job_script(f"{PYTHON} --epochs 2"))
    assert Path("best.pt").read_text() == "trained"

    job = job_script(f"srun {PYTHON} --epochs 2 --tasks")
    assert "first copied" in refusal("estimate", job)
    assert kept_checkpoint(call("estimate", "--yes", job).stderr) == "trained"


def test_a_partial_job_that_is_interrupted_still_names_what_changed(slurm, script):
    script(SAVING.replace("train(", "arguments.style = 'silent'\ntrain("))
    Path("best.pt").write_text("trained")
    command = [*TRAINETA, "submit", "--yes", job_script(f"srun {PYTHON} --epochs 900")]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: Path("best.pt").read_text() != "trained")
        process.terminate()
        assert kept_checkpoint(process.stderr.read()) == "trained"
    wait_for(slurm.is_empty)


@pytest.mark.timed
def test_a_controller_that_hangs_holds_up_no_training(slurm, script, monkeypatch):
    script(TRACKED)
    monkeypatch.setattr(commands, "TIMEOUT_S", 1)
    slurm.controller.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(commands.SlurmError, match="no answer"):
            commands.require_controller()
        began = time.monotonic()
        done = in_a_job(monkeypatch, "1")
    finally:
        slurm.controller.send_signal(signal.SIGCONT)
    assert (done.returncode, watched(journal_paths()[0])["state"]) == (0, "finished")
    assert time.monotonic() - began < 9


def test_a_refused_update_gives_one_warning(slurm, script, monkeypatch):
    script(TRACKED)
    done = in_a_job(monkeypatch, "99999")
    assert (done.returncode, done.stderr.count("RuntimeWarning")) == (0, 1)
    assert "Invalid job id" in done.stderr


def test_with_no_slurm_submit_says_so(script, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert "scontrol is not on PATH" in refusal("submit", job_script(PYTHON))


def in_a_job(monkeypatch, job):
    monkeypatch.setenv("SLURM_JOB_ID", job)
    monkeypatch.setenv("TRAINETA_SLURM_COMMENT", "1")
    return python("import sys; sys.argv += ['--epochs=4']; exec(open('train.py').read())")
