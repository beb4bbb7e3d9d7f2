"""The time and memory of commands on very large logs, and on the journal of a run of a month.

    python benchmarks/large_logs.py [--scale 1]

It takes about three minutes, and needs 300 MB of disk. --scale multiplies the size of every file.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

import traineta
from traineta.loops.text.reader import TextReader

BATCHES = 2000
MONTH_S = 30 * 86_400
MONTH_CHECKS = 4320
STEP_S = 5.0
VALIDATION_BATCHES = 2
# Repeated, each makes a line on which a careless pattern would backtrack.
AWKWARD_SIGNS = ("1", " ", "a", "1.", "1/", "[1", "a:", "a=", "a ", "1:", "%|", "━", "損", "\x1b[")
AWKWARD_WORDS = ("epoch ", "epoch 1 ", "val_loss=", "val loss 1.5 ", "patience ", "time 1 ")
AWKWARD = (*AWKWARD_SIGNS, *AWKWARD_WORDS, "1s ", "'s ", "it/s", "[1] a-b:")
# A child's peak memory starts at its parent's, so a small process stands between.
WITH_PEAK_MEMORY = """import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def measure(label, *words):
    """Prints the seconds and the peak memory of a command of traineta's, and gives its output."""
    command = [sys.executable, "-c", WITH_PEAK_MEMORY, sys.executable, "-m", "traineta", *words]
    began = time.perf_counter()
    *output, peak_kb = subprocess.check_output(command).splitlines()
    seconds = time.perf_counter() - began
    print(f"{label:44}{seconds:6.1f} s{int(peak_kb) / 1e3:6.0f} MB", flush=True)
    return b"\n".join(output)


def write_row(file, check):
    if check == 1:
        file.write(b"epoch,loss,val_loss,lr,time\n")
    file.write(f"{check},{2 / check:.8g},{1 / check:.8g},0.001,{check / 2}\n".encode())


def write_events(file, check):
    """Scalars alone, which is the slowest kind: four at each of ten steps, and then a check."""
    steps = range(10 * check - 9, 10 * check + 1)
    scalars = itertools.product(steps, ("train/loss", "train/acc", "lr", "grad_norm"))
    for step, tag in [*scalars, (steps[-1], "val/loss")]:
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=1 / step)])
        event = Event(wall_time=1.7e9 + step, step=step, summary=summary)
        RecordWriter(file).write(event.SerializeToString())


def write_bars(file, epoch):
    drawings = "".join(
        f"\rEpoch {epoch}: {100 * n // BATCHES:3}%|{'█' * (20 * n // BATCHES):20}| {n}/{BATCHES} "
        f"[{n // 600:02}:{n // 10 % 60:02}<01:00, 10.00it/s, loss=0.{n % 1000:03}]"
        for n in range(BATCHES + 1)
    )
    file.write(f"{drawings}\nEpoch {epoch}/99999 val_loss={1 / epoch:.6f}\n".encode())


def write_lines(file, epoch):
    lines = "".join(
        f"2026-03-01 10:00:00 INFO Epoch {epoch} [{n}/{BATCHES}] loss 0.{n:04}\n"
        for n in range(BATCHES)
    )
    file.write(f"{lines}Epoch {epoch}/99999 val_loss={1 / epoch:.6f}\n".encode())


def write_steps(file, check):
    """A run that counts only its steps, with a few other lines among them."""
    lines = "".join(
        f"step {n}/99999999 | loss {2 + 1 / n:.4f} | lr 3.0e-04 | {100 + n % 17:.2f} ms\n"
        + "Loading the next shard\n" * (n % 50 == 0)
        for n in range(BATCHES * (check - 1) + 1, BATCHES * check + 1)
    )
    file.write(f"{lines}val loss {1 / check:.6f}\n".encode())


# What a log holds, its file's name, what writes it up to the next check, and its megabytes.
LOGS = (
    ("rows", "log.csv", write_row, 0.01),
    ("rows", "log.csv", write_row, 50),
    ("TensorBoard events", "events.out.tfevents.1", write_events, 20),
    ("bars", "train.log", write_bars, 300),
    ("a line for each batch", "train.log", write_lines, 50),
    ("steps with no epochs", "train.log", write_steps, 50),
)


def measure_log(kind, name, write, megabytes):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        checks = 0
        with path.open("wb") as file:
            while file.tell() < megabytes * 1e6:
                checks += 1
                write(file, checks)
        label = f"watch, {megabytes:g} MB of {kind}"
        facts = json.loads(measure(label, "watch", path, "--once", "--json", "--patience=50"))
    if facts["checks"] != checks:
        sys.exit(f"{facts['checks']:,} checks were read, of {checks:,}")


def measure_month(scale, home):
    """Records a run, of which only the clock is false, and then reads it in each way."""
    now = 0.0
    noise = np.random.default_rng(0)
    steps = round(MONTH_S / STEP_S / MONTH_CHECKS) - VALIDATION_BATCHES
    checks = round(MONTH_CHECKS * scale)
    rule = traineta.Patience(MONTH_CHECKS // 4)
    eta = traineta.Tracker(max_epochs=2 * checks, stop=rule, display=False, clock=lambda: now)
    for check in range(1, checks + 1):
        for _ in eta.train(range(steps)):
            now += STEP_S * noise.uniform(1, 1.02)
        for _ in eta.validate(range(VALIDATION_BATCHES)):
            now += STEP_S * noise.uniform(1, 1.02)
        eta.report(check**-0.3 + noise.normal(0, 0.001), lr=0.001, train_loss=check**-0.4)
        time.sleep(0.001)  # a real run leaves time for its journal to be written
    began = time.perf_counter()
    eta.close()
    closing_s = time.perf_counter() - began
    [journal] = home.rglob("*.jsonl")
    print(f"\nA run of {now / 86_400:.0f} days and {checks:,} checks closes in {closing_s:.2f} s.")
    measure("its first ls", "ls", "--all")
    measure("its watch", "watch", "--once", journal)
    measure("its report", "report", journal)


def seconds_to_read(line):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        TextReader().read(line)
        times.append(time.perf_counter() - began)
    return min(times)


def measure_awkward_lines():
    short_s, long_s = np.transpose(
        [
            [seconds_to_read(start + piece * (size // len(piece))) for size in (1000, 4000)]
            for start, piece in itertools.product(("", "Epoch 1 best val loss 1.5 "), AWKWARD)
        ]
    )
    print(
        f"\nOf {len(long_s)} awkward lines of 4,000 letters, the slowest takes "
        f"{long_s.max() * 1e3:.0f} ms, and none more than {max(long_s / short_s):.1f} times "
        "as long as at 1,000."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0)
    scale = parser.parse_args().scale
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRAINETA_HOME"] = home
        os.chdir(home)
        for kind, name, write, megabytes in LOGS:
            measure_log(kind, name, write, megabytes * scale)
        measure_month(scale, Path(home))
    measure_awkward_lines()


if __name__ == "__main__":
    main()
