"""What a watcher asks of a real Slurm, and what it makes of the answers."""

import time
from pathlib import Path

import pytest
from rig import answer, refusal, wait_for

from traineta.cluster import arrays
from traineta.cluster import slurm as commands
from traineta.cluster.arrays import Array
from traineta.cluster.job_records import JobRecord
from traineta.logs import slurm_array
from traineta.logs.owners import SlurmOwner
from traineta.logs.sources import part_table
from traineta.loops.overrides import Overrides

pytestmark = pytest.mark.slow

TRAINING = 'for n in 1 2 3; do echo "Epoch $n/{cap} val_loss=0.$((9 - n))"; done; sleep 600'


def submit(slurm, command, *flags):
    return slurm.ask("sbatch", "--parsable", *flags, "--wrap", command)


def wait_for_logs(count):
    wait_for(lambda: sum("3/" in path.read_text() for path in Path().glob("*.out")) >= count)


def test_a_long_list_of_waiting_tasks_is_counted_whole(slurm):
    tasks = ",".join(str(number**2) for number in range(30))
    array = Array(submit(slurm, "true", "--hold", f"--array={tasks}%3", "--job-name=a|b c"))
    assert (array.name, array.waiting, array.throttle, array.tasks) == ("a|b c", 30, 3, {})


def test_a_job_that_is_stopped_or_held_after_a_requeue_has_not_ended(slurm):
    job = submit(slurm, "sleep 600")
    wait_for(lambda: slurm.field(job, "T") == "RUNNING")
    slurm.ask("scancel", "--signal=STOP", job)
    wait_for(lambda: slurm.field(job, "T") == "STOPPED")
    assert SlurmOwner(job).ending() is None
    slurm.ask("scancel", "--signal=CONT", job)
    slurm.ask("scontrol", "requeuehold", "State=SpecialExit", job)
    wait_for(lambda: slurm.field(job, "T") == "SPECIAL_EXIT")
    assert (SlurmOwner(job).ending(), SlurmOwner(job).began) == (None, 0)


@pytest.mark.parametrize("state", ["SIGNALING", "STAGE_OUT", "REQUEUE_HOLD", "COMPLETING"])
def test_a_passing_state_is_no_end(state):
    record = JobRecord({"JobState": state, "StartTime": "100", "EndTime": "200"})
    assert (record.has_ended, record.ended) == (False, None)


def test_each_job_is_given_its_own_output_whatever_its_name(slurm):
    names = ["[a]-%N-%t-%J.out", "[a]-%N-%t-%J.out", "%5j-%n-%s-%%.out"]
    jobs = [
        submit(slurm, TRAINING.format(cap=cap), f"--output={name}")
        for cap, name in enumerate(names, start=10)
    ]
    silent = submit(slurm, "sleep 600", "--output=/dev/null")
    wait_for_logs(3)
    wait_for(lambda: slurm.field(silent, "T") == "RUNNING")
    for path in Path().glob("*.out"):
        path.touch()
    caps = [answer("watch", "--once", "--slurm-job", job)["max_checks"] for job in jobs]
    assert caps == [10, 11, 12]
    assert "surely its own" in refusal("watch", "--once", "--slurm-job", silent)


def test_an_array_costs_one_call_a_minute(slurm, monkeypatch):
    job = submit(slurm, TRAINING.format(cap=9), "--array=1-3", "--output=%3a.out")
    wait_for_logs(3)
    array = Array(job)
    asked = []
    ask = commands.ask
    monkeypatch.setattr(commands, "ask", lambda *words: asked.append(words[0]) or ask(*words))
    monkeypatch.setattr(slurm_array, "READ_EVERY_S", 0)
    monkeypatch.setattr(part_table, "BUSY_SHARE", float("inf"))
    run = slurm_array.array_run(array, Overrides())
    run.poll(to_the_end=True)
    assert (asked, run.result(time.time()).state) == ([], "running")
    assert {task.path.name for task in run.source._runs.values()} == {f"00{n}.out" for n in "123"}
    assert [SlurmOwner(f"{job}_{n}").files()[0].name for n in "13"] == ["001.out", "003.out"]

    slurm.ask("scancel", job)
    wait_for(lambda: not slurm.field(job, "T").replace("CANCELLED", "").strip())
    asked.clear()
    array._asked_at -= arrays.ASKED_EVERY_S
    run.poll(to_the_end=True)
    run.poll(to_the_end=True)
    assert (asked, run.result(time.time()).state) == (["scontrol"], "failed")


def test_an_array_that_slurm_has_forgotten_is_not_said_to_be_done(slurm):
    job = submit(slurm, "sleep 600", "--array=1-3")
    wait_for(lambda: len(Array(job).tasks) == 3)
    array = Array(job)
    # Slurm answers for an id that it never gave as it does for one that it has forgotten.
    array.job = "999999"
    array._asked_at -= arrays.ASKED_EVERY_S
    run = slurm_array.array_run(array, Overrides())
    result = run.result(time.time())
    assert result.state == "ended"
    for said in (result.status.forecast.reason, run.outlook(result, time.time()).ending):
        assert "has kept no end for 3 of its tasks" in said
        assert "done" not in said
