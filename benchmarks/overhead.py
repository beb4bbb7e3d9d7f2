"""What traineta costs a run: per step, in memory, at its start, and per forecast.

    python benchmarks/overhead.py

It takes about a minute.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import numpy as np
import psutil
from rich.progress import Progress
from tqdm import tqdm

import traineta

STEPS = 1_000_000
REPEATS = 7


def tqdm_update():
    with open(os.devnull, "w") as nowhere, tqdm(total=STEPS, file=nowhere) as bar:  # noqa: PTH123
        began = time.perf_counter()
        for _ in range(STEPS):
            bar.update()
        return time.perf_counter() - began


def rich_advance():
    with Progress(disable=True) as progress:
        task, began = progress.add_task("", total=STEPS), time.perf_counter()
        for _ in range(STEPS // 20):
            progress.advance(task)
        return 20 * (time.perf_counter() - began)


def memory():
    """With a step every millisecond on its clock, and a forecast whenever a display would."""
    plan = {"max_steps": 10**7, "clock": lambda: step / 1000, "on_forecast": id, "display": False}
    step = 0
    with traineta.Tracker(**plan) as eta:
        for end in (10**5, 10**6, 10**7):
            for step in range(step + 1, end + 1):  # noqa: B007, B020
                eta.step()
            print(
                f"memory after {end:>11,} steps{psutil.Process().memory_info().rss / 1e6:15.1f} MB"
            )
    print()


def tracked(wraps_loader):
    """With the default display and recording."""
    with contextlib.redirect_stderr(io.StringIO()), traineta.Tracker(max_steps=STEPS) as eta:
        began = time.perf_counter()
        if wraps_loader:
            for _ in eta.train(range(STEPS)):
                pass
        else:
            for _ in range(STEPS):
                eta.step()
        return time.perf_counter() - began


def seconds_of(statement):
    code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", code]))


def help_s():
    began = time.perf_counter()
    subprocess.check_output([sys.executable, "-m", "traineta", "--help"])
    return time.perf_counter() - began


def forecast_after(checks, name):
    """Each is made after a new check, so that none comes from a cache."""
    noise = np.random.default_rng().normal(0, checks**-1.5, checks + 40)
    losses = np.arange(1, checks + 41) ** -0.5 + noise
    plan = {"max_epochs": 10**7, "stop": traineta.Patience(50), "clock": lambda: float(check)}
    check, times = 0, []
    with traineta.Tracker(**plan, display=False, name=name, record=bool(name)) as eta:
        eta.forecast()
        for check, loss in enumerate(losses):
            eta.report(loss, lr=0.1, train_loss=loss)
            if check >= checks:
                began = time.perf_counter()
                eta.forecast()
                times.append(time.perf_counter() - began)
    return median(times)


def compare(unit, scale, contenders, repeats=REPEATS):
    """In turns, so that a change in the machine's speed hits all alike."""
    rounds = [[measure() for measure in contenders.values()] for _ in range(repeats)]
    medians = np.median(rounds, axis=0)
    for name, seconds in zip(contenders, medians, strict=True):
        print(f"{name:36} {seconds * scale:8.2f} {unit} {seconds / medians[0]:6.2f} x")
    print()


def main():
    steps = {"eta.step()": lambda: tracked(False), "eta.train()": lambda: tracked(True)}
    compare(
        "ns", 1e9 / STEPS, {"tqdm.update()": tqdm_update, "rich's advance()": rich_advance, **steps}
    )
    memory()
    statements = "import numpy", "import traineta", "from traineta import Tracker"
    starts = {it: lambda it=it: seconds_of(it) for it in statements}
    compare("ms", 1e3, starts | {"traineta --help": help_s}, repeats=11)
    for _ in range(8):
        forecast_after(100, "repeated")
    forecasts = {
        "forecast at 100 checks": lambda: forecast_after(100, None),
        "forecast at 100,000 checks": lambda: forecast_after(100_000, None),
        "forecast at 100, 8 earlier runs": lambda: forecast_after(100, "repeated"),
    }
    compare("ms", 1e3, forecasts, repeats=3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRAINETA_HOME"] = home
        main()
