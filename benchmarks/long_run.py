"""What a run of a month costs to close, list, watch and report on. Only its clock is false.

python benchmarks/long_run.py [CHECKS ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import traineta

MONTH_S, STEP_S, VALIDATION_BATCHES = 30 * 86_400, 5.0, 2


def train(checks):
    """Prints how long the closing took."""
    now, noise = 0.0, np.random.default_rng(0)
    steps = round(MONTH_S / STEP_S / checks) - VALIDATION_BATCHES
    plan = {"max_epochs": 2 * checks, "stop": traineta.Patience(checks // 4), "name": "month"}
    eta = traineta.Tracker(**plan, display=False, clock=lambda: now)
    for check in range(1, checks + 1):
        for _ in eta.train(range(steps)):
            now += STEP_S * noise.uniform(1, 1.02)
        for _ in eta.validate(range(VALIDATION_BATCHES)):
            now += STEP_S * noise.uniform(1, 1.02)
        eta.report(check**-0.3 + noise.normal(0, 0.001), lr=0.001, train_loss=check**-0.4)
        time.sleep(0.001)  # a real run leaves time for its journal to be written
    began = time.perf_counter()
    eta.close()
    print(time.perf_counter() - began)


def measure(command, home):
    """Its output, its seconds, and its peak memory in MB."""
    began, variables = time.perf_counter(), os.environ | {"TRAINETA_HOME": str(home)}
    with subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.PIPE, env=variables, cwd=home
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return output, time.perf_counter() - began, usage.ru_maxrss / 1e3


def main(checks, home):
    closing_s, _, megabytes = measure([Path(__file__).absolute(), "--train", checks], home)
    [journal] = home.rglob("*.jsonl")
    print(f"{checks:,} checks, in a journal of {journal.stat().st_size / 1e6:.0f} MB")
    print(f"  {'closing':14}{float(closing_s):6.2f} s {megabytes:5.0f} MB")
    commands = {
        "first ls": ["ls", "--all"],
        "watch --once": ["watch", "--once", journal],
        "report": ["report", journal],
    }
    for name, command in commands.items():
        _, seconds, megabytes = measure(["-m", "traineta", *command], home)
        print(f"  {name:14}{seconds:6.2f} s {megabytes:5.0f} MB", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--train"]:
        train(int(sys.argv[2]))
    else:
        for count in map(int, sys.argv[1:] or (4320, 43_200)):
            with tempfile.TemporaryDirectory() as folder:
                main(count, Path(folder))
