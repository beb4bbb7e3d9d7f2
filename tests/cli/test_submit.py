"""What `submit` asks of a real Slurm, on a site with two clusters, short partitions and QOS."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import servers
import tiers
from rig import TRAINETA, answer, recorded_events, refusal, wait_for

from traineta.cluster import slurm as commands
from traineta.cluster import submission
from traineta.cluster.directives import read_request
from traineta.cluster.limits import allowed_limit
from traineta.forecast.state.events import Allocated

NEAR = """
MessageTimeout=3
PartitionName=short Nodes=ALL MaxTime=3 Default=YES
PartitionName=medium Nodes=ALL MaxTime=20
PartitionName=unseen Nodes=ALL MaxTime=9 Hidden=YES
"""
FAR = "PartitionName=medium Nodes=ALL MaxTime=40\nPartitionName=remote Nodes=ALL MaxTime=7\n"
TRAINING = """
import os, sys, time, traineta
epochs = int(sys.argv[2])
with traineta.Tracker(max_epochs=epochs) as eta:
    for epoch in range(epochs):
        time.sleep(0.25)
        eta.report(1 / (epoch + 1))
sys.exit(7 if os.path.exists("fails") else 0)
"""


@pytest.fixture(scope="module")
def clusters():
    if not (servers.program("slurmdbd") and servers.program("mariadbd")):
        tiers.missing("slurmdbd and MariaDB")
    with servers.two_clusters(NEAR, FAR) as both:
        yield both


@pytest.fixture
def near(clusters, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", clusters[0].environment["SLURM_CONF"])
    monkeypatch.setenv("SBATCH_ACCOUNT", "lab")
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(TRAINING)
    yield clusters[0]
    for cluster in clusters:
        cluster.cancel_all()


def job_script(*directives, epochs=20):
    """It sets what it needs itself, as a script with --export=NONE must."""
    ours = [name for name in ("TRAINETA_HOME", "PYTHONPATH") if name in os.environ]
    exports = [f"export {name}={os.environ[name]}" for name in ours]
    lines = [f"#SBATCH {it}" for it in ("--output=out", *directives)]
    command = f"{sys.executable} train.py --epochs {epochs}"
    Path("job.sbatch").write_text("\n".join(["#!/bin/sh", *lines, *exports, command, ""]))
    return "job.sbatch"


def limit_for(minutes, *directives):
    path = job_script(*directives)
    return allowed_limit(read_request(Path(path).read_text()), [path], minutes * 60)


@pytest.mark.parametrize(
    ("directives", "variables", "minutes", "set_by"),
    [
        ([], {}, 3, "the partition short"),
        (["-p main"], {}, 30, ""),
        (["--part medium"], {}, 20, "the partition medium"),
        (["-p short,medium"], {}, 20, "the partition medium"),
        (["-p unseen"], {}, 9, "the partition unseen"),
        (["-p main"], {"SBATCH_PARTITION": "medium"}, 20, "the partition medium"),
        (["-p medium", "--qos=brief"], {}, 5, "the QOS brief"),
        (["-p main"], {"SBATCH_QOS": "brief"}, 5, "the QOS brief"),
        (["-p short", "-q ample"], {}, 30, "the QOS ample"),
        (["-p medium", "hetjob", "-p unseen"], {}, 9, "the partition unseen"),
        (["-M far -p remote"], {}, 7, "the partition remote"),
        (["--cluster=all", "-p remote"], {}, 7, "the partition remote"),
        (["-p medium"], {"SLURM_CLUSTERS": "far"}, 30, "the partition medium"),
    ],
)
def test_the_limit_is_one_that_slurm_allows(
    near, monkeypatch, directives, variables, minutes, set_by
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    limit = limit_for(30, *directives)
    assert (limit.seconds, limit.bound.set_by) == (minutes * 60, set_by)


def test_of_several_clusters_a_job_goes_to_one_that_it_fits(near):
    limit = limit_for(30, "-M near,far", "-p medium")
    with submission.submit([*limit.options, "job.sbatch"]) as queued:
        assert queued.cluster == "far"
        wait_for(lambda: queued.state() == "running")
        queued.cancel()
        wait_for(lambda: queued.state() is None)


def test_a_job_too_long_for_its_partition_gets_the_most_and_is_told(near):
    job = job_script("--time=9:00:00", "--time-min=1:00:00", "--signal=B:USR1@600", epochs=4000)
    found = answer("submit", job, "--yes")
    assert "The partial run had 2 min" in found["reason"]
    assert "the partition short allows at most 3 min" in found["reason"]
    assert (found["suggested_time_s"], near.field(found["job_id"], "l")) == (180, "3:00")
    assert wait_for(lambda: near.field(found["job_id"], "T") != "PENDING", 10)
    plan = answer("plan", job, "--deadline", "9h", "--nodes", 1)
    assert plan["choices"] == []
    assert "more time than the partition short allows" in plan["notes"][0]


def test_a_job_for_another_cluster_is_timed_there_and_keeps_its_switches_and_signal(
    near, clusters, monkeypatch
):
    monkeypatch.setenv("SBATCH_SIGNAL", "B:USR1@600")
    job = job_script("-M far", "-p medium", "--export=NONE", "--time-min=30", "--time=40")
    found, far = answer("submit", job, "--yes", "--comment"), clusters[1]
    assert "allows 11 min for its --signal" in found["reason"]
    assert (found["basis"], far.field(found["job_id"], "l")) == ("partial-run", "13:00")
    wait_for(far.is_empty)
    assert {it.signal_lead_s for it in recorded_events() if isinstance(it, Allocated)} == {660}
    assert far.field(found["job_id"], "k") == "traineta: finished"


def test_with_wait_the_id_comes_at_once_and_then_the_status_of_the_job(near):
    job = job_script("--wait", "-p main", "hetjob", "-p main -N 1", epochs=12)
    assert "--nodes would apply to every part" in refusal("submit", job, "--nodes", 2)
    answer("estimate", job, "--yes")
    Path("fails").touch()
    with subprocess.Popen([*TRAINETA, "submit", "--json", job], stdout=subprocess.PIPE) as process:
        number = json.loads(process.stdout.readline())["job_id"]
        assert process.poll() is None
        wait_for(lambda: "RUNNING" in near.field(number, "T"))
        assert len(near.field(number, "N").split()) == 2
        hosts = commands.query_allocation(number).hosts
        assert set(hosts) == set(near.field(number, "N").split())
    assert process.returncode == 7


def test_a_submission_that_is_not_confirmed_gets_no_advice_to_try_again(near):
    near.controller.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(commands.SlurmError) as caught, submission.submit([job_script()]):
            pass
    finally:
        near.controller.send_signal(signal.SIGCONT)
    assert "may have taken it; see squeue" in str(caught.value)
    assert "again" not in str(caught.value)


@pytest.mark.parametrize("where", ["script", "command line"])
def test_a_lowered_limit_allows_for_the_signal_and_passes_the_least_time(near, monkeypatch, where):
    monkeypatch.setenv("TRAINETA_SLURM_TIGHTEN", "1")
    options = ["--signal=B:USR1@600", "--time-min=60", "--time=120", "--partition=main"]
    words = [job_script(*options, epochs=90)]
    if where == "command line":
        words = [*options, job_script(epochs=90)]
    job = near.ask("sbatch", "--parsable", *words)
    wait_for(lambda: near.field(job, "l") not in ("2:00:00", "1:00:00"))  # backfill may cut it
    assert (near.field(job, "T"), near.field(job, "l")) == ("RUNNING", "13:00")


def test_the_chance_of_fitting_counts_to_the_signal(near):
    near.ask("sbatch", job_script("-p main", "--time=12", "--signal=USR1@600", epochs=400))
    [run] = wait_for(lambda: [it for it in answer("ls")["runs"] if it["fit_chance"] is not None])
    assert run["fit_chance"] < 0.1
    wait_for(lambda: "probably miss the Slurm limit" in Path("out").read_text(), 30)
    assert "ask for --time=00:1" in Path("out").read_text()
    assert "--time=00:12" not in Path("out").read_text()


def test_a_switch_that_cannot_reach_the_job_is_refused(near):
    job = job_script("--export-file=variables")
    assert "put TRAINETA_SLURM_COMMENT=1 in it" in refusal("submit", job, "--comment")
