"""Estimates for jobs on one, two and three nodes of a real Slurm, and what tight limits gain.

    python benchmarks/slurm_experiment.py [--no-queue] [--repeats N]

Needs Linux, Slurm's daemons, root (for the rig alone) and a quarter of an hour. The nodes share one
machine, and each has a throttle of its own on one device. The job is io_training.py under DDP.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from io_experiment import HERE, TRAINETA, fill
from io_rig import slow_storage

sys.path.append(str(HERE.parent / "tests"))
from servers import slurm

NODE_PEAK, EPOCHS = 14e6, 14
GENEROUS = "--time=1:00:00"
BATCH = [(2, 60), (3, 4), *[(1, 3)] * 6]  # the nodes and epochs of each job, as they are submitted

SCRIPT = """#!/bin/bash
#SBATCH {limit} --output=/dev/null
date +%s.%N > began-$SLURM_JOB_ID
srun {traineta} run -- {python} {job} --data {data} --epochs $1 --depth 1 --cache off \
    --prints end
date +%s.%N > ended-$SLURM_JOB_ID
"""


def traineta(*words):
    return json.loads(subprocess.check_output([*TRAINETA, *map(str, words), "--json"]))


def wait_until_empty(cluster):
    while not cluster.is_empty():
        time.sleep(1)


def stamp(kind, job):
    return float(Path(f"{kind}-{job}").read_text())


def errors(cluster):
    """A real run would join the history, so every estimate is made first."""
    found = {}
    for nodes, flags in ((1, ()), (2, ()), (3, ()), (2, ["--fresh"]), (3, ["--fresh"])):
        answer = traineta("estimate", "job.sbatch", EPOCHS, "--nodes", nodes, "--yes", *flags)
        found[nodes, answer["basis"]] = answer["seconds"]["estimate"]
    truth = {}
    for nodes in (1, 2, 3):
        job = cluster.ask("sbatch", "--parsable", f"--nodes={nodes}", "job.sbatch", EPOCHS)
        wait_until_empty(cluster)
        truth[nodes] = stamp("ended", job) - stamp("began", job)
    return {key: seconds / truth[key[0]] - 1 for key, seconds in found.items()}


def queue(cluster, label, submit):
    jobs = [(submit(nodes, epochs), time.time()) for nodes, epochs in BATCH]
    wait_until_empty(cluster)
    waits = [stamp("began", job) - submitted for job, submitted in jobs]
    killed = sum(not Path(f"ended-{job}").exists() for job, _ in jobs)
    print(f"{label:20} mean wait {fmean(waits):4.0f} s, {killed} of {len(jobs)} killed", flush=True)


@contextlib.contextmanager
def three_nodes():
    with contextlib.ExitStack() as undo:
        rig, nodes = undo.enter_context(slow_storage(2**29)), {}
        fill(rig.folder)
        rig.evict()
        for name in ("n1", "n2", "n3"):
            nodes[name] = node = replace(rig, group=rig.group.with_name(rig.group.name + name))
            node.group.mkdir()
            undo.callback(node.group.rmdir)
            node.throttle(NODE_PEAK)
        cluster = undo.enter_context(slurm(3, 1, lambda name, *it: nodes[name].inside(*it)))
        os.chdir(undo.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(cluster.environment, FIRST_EPOCH_FILE=os.devnull)
        parts = {"traineta": " ".join(TRAINETA), "python": sys.executable, "limit": GENEROUS}
        script = SCRIPT.format(job=HERE / "io_training.py", data=rig.folder / "base", **parts)
        Path("job.sbatch").write_text(script)
        yield cluster


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--no-queue", action="store_true", help="leave out the gain of tight limits"
    )
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    with three_nodes() as cluster:
        rounds = []
        for repeat in range(arguments.repeats):
            os.environ["TRAINETA_HOME"] = str(Path(f"home-{repeat}").absolute())
            rounds.append(errors(cluster))
        for nodes, basis in sorted(rounds[0]):
            each = " ".join(f"{found[nodes, basis]:+.1%}" for found in rounds)
            print(f"{nodes} nodes, {basis:12} {each}", flush=True)
        if arguments.no_queue:
            return

        def generous(nodes, epochs):
            return cluster.ask("sbatch", "--parsable", f"--nodes={nodes}", "job.sbatch", epochs)

        def tight(nodes, epochs):
            return traineta("submit", "job.sbatch", epochs, "--nodes", nodes)["job_id"]

        queue(cluster, "traineta's limits", tight)
        queue(cluster, "limits of an hour", generous)


if __name__ == "__main__":
    main()
