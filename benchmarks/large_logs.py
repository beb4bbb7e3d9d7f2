"""The time and memory of `traineta watch --once`, on a usual log and on very large ones.

python benchmarks/large_logs.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def table(folder, rows):
    with (folder / "log.csv").open("w") as file:
        file.write("epoch,loss,val_loss,lr,time\n")
        file.writelines(
            f"{n},{2 / n:.8g},{1 / n:.8g},0.001,{n * 0.5}\n" for n in range(1, rows + 1)
        )


def events(folder, megabytes):
    """Scalars alone, which is the slowest kind: four at each step, and a check at every tenth."""
    with (folder / "events.out.tfevents.1").open("wb") as file:
        writer, step = RecordWriter(file), 0
        while file.tell() < megabytes * 1e6:
            step += 1
            for tag in ("train/loss", "train/acc", "lr", "grad_norm", "val/loss")[
                : 4 + (step % 10 == 0)
            ]:
                summary = Summary(value=[Summary.Value(tag=tag, simple_value=1 / step)])
                writer.write(
                    Event(wall_time=1.7e9 + step, step=step, summary=summary).SerializeToString()
                )


def measure(label, write, size):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), size)
        command = (
            sys.executable,
            "-m",
            "traineta",
            "watch",
            folder,
            "--once",
            "--json",
            "--patience=50",
        )
        began = time.perf_counter()
        facts, peak_kb = subprocess.check_output(
            [sys.executable, "-c", MEASURE, *command]
        ).splitlines()
        seconds, checks = time.perf_counter() - began, json.loads(facts)["checks"]
        print(
            f"{size:>9,} {label:14}{seconds:7.2f} s{int(peak_kb) / 1e3:6.0f} MB{checks:>11,} checks"
        )


if __name__ == "__main__":
    for rows in (300, 250_000, 500_000, 1_000_000):
        measure("rows", table, rows)
    for megabytes in (1, 50, 100, 200):
        measure("MB of events", events, megabytes)
