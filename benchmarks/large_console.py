"""`traineta watch --once` on console output of up to 1 GB, and on lines that are built to be slow.

python benchmarks/large_console.py
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from traineta.loops.text.reader import TextReader

BATCHES = 2000
AWKWARD = (
    *(
        "1",
        " ",
        "a",
        "1.",
        "1/",
        "[1",
        "a:",
        "a=",
        "a ",
        "1s ",
        "1:",
        "%|",
        "━",
        "損",
        "\x1b[",
        "'s ",
    ),
    *(
        "epoch ",
        "epoch 1 ",
        "val_loss=",
        "val loss 1.5 ",
        "patience ",
        "time 1 ",
        "it/s",
        "[1] a-b:",
    ),
)


def epoch_of_bars(epoch):
    drawings = (
        f"\rEpoch {epoch}: {100 * n // BATCHES:3}%|{'█' * (20 * n // BATCHES):20}| {n}/{BATCHES} "
        f"[{n // 600:02}:{n // 10 % 60:02}<01:00, 10.00it/s, loss=0.{n % 1000:03}]"
        for n in range(BATCHES + 1)
    )
    return f"{''.join(drawings)}\nEpoch {epoch}/99999 val_loss={1 / epoch:.6f}\n"


def epoch_of_lines(epoch):
    steps = (
        f"2026-03-01 10:00:00 INFO Epoch {epoch} [{n}/{BATCHES}] loss 0.{n:04}\n"
        for n in range(BATCHES)
    )
    return f"{''.join(steps)}Epoch {epoch}/99999 val_loss={1 / epoch:.6f}\n"


def steps(check):
    """A run that counts only its steps, with a few other lines among them."""
    lines = (
        f"step {n}/99999999 | loss {2 + 1 / n:.4f} | lr 3.0e-04 | {100 + n % 17:.2f} ms\n"
        + "Loading the next shard\n" * (n % 50 == 0)
        for n in range(BATCHES * (check - 1) + 1, BATCHES * check + 1)
    )
    return f"{''.join(lines)}val loss {1 / check:.6f}\n"


def measure(path, make, megabytes):
    with path.open("w", encoding="utf-8") as log:
        epochs = 0
        while log.tell() < megabytes * 1e6:
            log.write(make(epochs := epochs + 1))
    began = time.perf_counter()
    command = [sys.executable, "-m", "traineta", "watch", "--once", "--json", path]
    watch = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    answer, usage = watch.stdout.read(), os.wait4(watch.pid, 0)[2]
    seconds = time.perf_counter() - began
    assert f'"checks": {epochs},' in answer, answer
    print(
        f"{make.__name__}, {megabytes} MB: {seconds:.1f} s, "
        f"{megabytes / seconds:.1f} MB/s, {usage.ru_maxrss / 1e3:.0f} MB"
    )


def seconds_to_read(text):
    times = []
    for _ in range(3):
        began = time.perf_counter()
        TextReader().read(text)
        times.append(time.perf_counter() - began)
    return min(times)


def measure_awkward_lines():
    lines = [
        (f"{start}{it * (size // len(it))}", start, it, size)
        for it in AWKWARD
        for start in ("", "Epoch 1 best val loss 1.5 ")
        for size in (1000, 4000)
    ]
    times = {(start, it, size): seconds_to_read(text) for text, start, it, size in lines}
    growth, worst = max(
        (times[start, it, 4000] / times[start, it, 1000], it) for start, it, _ in times
    )
    print(
        f"four times as long a line takes up to {growth:.1f} times as long, for {worst!r} repeated"
    )
    print(
        f"the slowest line of 4,000 letters takes {max(times.values()) * 1e3:.0f} ms, "
        f"for {max(times, key=times.get)[1]!r}"
    )


if __name__ == "__main__":
    measure_awkward_lines()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TRAINETA_HOME"] = folder
        for make, sizes in (
            (epoch_of_bars, (10, 100, 1000)),
            (epoch_of_lines, (20, 200)),
            (steps, (20, 200)),
        ):
            for size in sizes:
                measure(Path(folder, "train.log"), make, size)
