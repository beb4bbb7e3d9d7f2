"""Repeats I/O-ETEM's experiments: real PyTorch jobs, on a throttled device, each run to its end.

    python benchmarks/io_experiment.py [--only NAME ...] [--prints STYLE ...]

Needs Linux, root (for the rig alone) and half an hour. Prints the mean absolute error, over three
repeats, of the default, of the paper's method, and of its baseline: first epoch times epochs.
Each repeat has a history of its own, and its job prints its progress in another way.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
from io_rig import slow_storage
from io_training import IMAGES_PER_FILE, SIDE

from traineta.forecast import methods
from traineta.forecast.replay import replay
from traineta.history import journal
from traineta.history.home import journals

HERE = Path(__file__).absolute().parent
TRAINETA = sys.executable, "-m", "traineta"
PEAK, SLOW_PEAK = 40e6, 16e6
FILES = {"base": 260, "large": 624}  # 64 MB, and 2.4 times that
STYLES = "begin", "end", "bar"  # of printing progress: a repeat for each
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Trial:
    def __init__(self, rig, prints, home):
        self.prints = prints
        self.rig, self.first_epoch_file = rig, home / "first-epoch"
        os.environ.update(TRAINETA_HOME=str(home), FIRST_EPOCH_FILE=str(self.first_epoch_file))
        rig.throttle(PEAK)

    def job(self, data="base", epochs=10, depth=1, cache="off"):
        flags = {"data": self.rig.folder / data, "epochs": epochs, "depth": depth, "cache": cache}
        words = [f"--{name}={value}" for name, value in flags.items()]
        return sys.executable, HERE / "io_training.py", *words, f"--prints={self.prints}"

    def traineta(self, *words):
        return json.loads(subprocess.check_output(self.rig.inside(*TRAINETA, *words)))

    def estimates(self, job, basis):
        self.rig.evict()
        ours = self.traineta("estimate", "--json", "--yes", "--", *job)
        assert ours["basis"] == basis, ours
        papers = self.traineta("estimate", "--json", "--method", "io-etem", "--", *job)
        baseline = float(self.first_epoch_file.read_text()) * ours["job"]["epochs"]
        return np.array([ours["seconds"]["estimate"], papers["seconds"]["estimate"], baseline])

    def truth(self, job):
        self.rig.evict()
        began = time.monotonic()
        subprocess.run(self.rig.inside(*job), check=True, **QUIET)
        return time.monotonic() - began

    def errors(self, **settings):
        job = self.job(**settings)
        return self.estimates(job, "partial-run") / self.truth(job) - 1

    @contextlib.contextmanager
    def rival(self, share, is_known):
        file = self.rig.folder / "rival.bin"
        command = sys.executable, HERE / "io_rig.py", file, share * PEAK
        monitor = (*TRAINETA, "run", "--data", file, "--") * is_known
        with subprocess.Popen(self.rig.inside(*monitor, *command), **QUIET) as process:
            try:
                time.sleep(7 * is_known)
                yield
            finally:
                process.terminate()


def models(trial):
    for depth in (1, 2, 3, 4, 5):
        yield "five sizes of model", trial.errors(depth=depth)


def more_data(trial):
    trial.estimates(trial.job(), "partial-run")
    estimates, truth = trial.estimates(job := trial.job("large"), "scaling"), trial.truth(job)
    estimates[2] = float(trial.first_epoch_file.read_text()) * 10  # the baseline needs a new run
    yield "2.4 times the data, no new run", estimates / truth - 1


def slow(trial):
    trial.rig.throttle(SLOW_PEAK)
    yield "slow storage", trial.errors(epochs=8)


def warming(trial):
    trial.rig.throttle(SLOW_PEAK)
    for depth, epochs in ((3, 10), (4, 5), (5, 30)):  # another depth, for a partial run of its own
        errors = trial.errors(cache="on", epochs=epochs, depth=depth)
        yield f"warming cache, {epochs} epochs", errors


def contention(trial):
    trial.traineta("storage", trial.rig.folder, "--measure", "--json")
    alone = trial.estimates(job := trial.job(epochs=8), "partial-run")
    for share in (0.3, 0.5, 0.7):
        with trial.rival(share, is_known=True):
            estimates = np.append(trial.estimates(job, "history")[:2], alone[2])
            yield f"{share:.0%} contention", estimates / trial.truth(job) - 1


def compute(trial):
    trial.rig.throttle(10 * PEAK)
    yield "compute-bound job", trial.errors(depth=12)


def mid_run(trial):
    """The error of the time left, one epoch after a rival that no ledger knows has started."""
    trial.rig.evict()
    command = trial.rig.inside(*TRAINETA, "run", "--", *trial.job(epochs=14))
    with subprocess.Popen(command, **QUIET) as process:
        time.sleep(12)
        relay, rival_came = psutil.Process(process.pid), time.time()
        ours = [relay, *(it for it in relay.children() if it.cmdline() == relay.cmdline())]
        with trial.rival(0.5, is_known=False):
            busy_s = sum(sum(it.cpu_times()[:2]) for it in ours)
            time.sleep(20)
            share = (sum(sum(it.cpu_times()[:2]) for it in ours) - busy_s) / 20
            megabytes = sum(it.memory_full_info().pss for it in ours) / 1e6
            print(f"  monitor: {share:.2%} of a core, {megabytes:.0f} MB")
            process.wait()
    [path] = journals().glob("*/*.jsonl")
    epoch_s = FILES["base"] * IMAGES_PER_FILE * 3 * SIDE**2 / (PEAK / 2)
    asked_at, errors = rival_came - journal.read(path)[0].time + epoch_s, []
    for method in map(methods.recorded_method, ("auto", "io-etem")):
        statuses = list(replay(*journal.read(path), method))
        status = [status for status in statuses if status.elapsed_s <= asked_at][-1]
        left_s = statuses[-1].elapsed_s - status.elapsed_s
        errors.append(status.forecast.remaining.estimate / left_s - 1)
    baseline = float(trial.first_epoch_file.read_text()) * 14 - status.elapsed_s
    yield "a rival starts mid-run", np.array([*errors, baseline / left_s - 1])


SCENARIOS = {
    it.__name__: it for it in (models, more_data, slow, warming, contention, compute, mid_run)
}


def fill(folder):
    random = np.random.default_rng(0)
    for name, files in FILES.items():
        (folder / name).mkdir()
        for number in range(files):
            pixels = random.bytes(IMAGES_PER_FILE * 3 * SIDE**2)
            (folder / name / f"{number}.bin").write_bytes(pixels)
    (folder / "rival.bin").write_bytes(random.bytes(2**26))
    subprocess.run(["sync", "--file-system", folder], check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--prints", nargs="+", choices=STYLES, default=STYLES)
    arguments = parser.parse_args()
    print(f"{'':32}{'default':>9}{'io-etem':>9}{'baseline':>9}   the default's bias and errors")
    with slow_storage(2**29) as rig:
        fill(rig.folder)
        for name in arguments.only:
            rows = defaultdict(list)
            for prints in arguments.prints:
                with tempfile.TemporaryDirectory() as home:
                    trial = Trial(rig, prints, Path(home))
                    for label, errors in SCENARIOS[name](trial):
                        rows[label].append(errors)
            for label, errors in rows.items():
                means = "".join(f"{mean:9.1%}" for mean in np.abs(errors).mean(axis=0))
                each = " ".join(f"{row[0]:+.1%}" for row in errors)
                print(f"{label:32}{means}   {np.mean(errors, axis=0)[0]:+.1%}   {each}", flush=True)


if __name__ == "__main__":
    main()
