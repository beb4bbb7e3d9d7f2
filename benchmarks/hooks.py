"""What the hooks of `traineta run` add to a Python's start, and to its training.

    python benchmarks/hooks.py

Starts take turns, with and without. A machine's noise is larger than the cost in a training, so
that is the time within the hooks' own calls and their thread, over that of the run.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

from traineta.process.child import with_hooks

STARTS = {
    "nothing": "pass",
    "argparse": "import argparse; argparse.ArgumentParser().parse_args()",
    "argparse with --epochs, and tqdm": "import argparse, tqdm; it = argparse.ArgumentParser(); "
    "it.add_argument('--epochs', default=9); it.parse_args()",
}
REPEATS = 40


def seconds_of(code, variables):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True)
    return time.perf_counter() - began


def measure_starts(folder):
    hooked = with_hooks() | {"TRAINETA_MONITOR": folder}
    for name, code in STARTS.items():
        pairs = [(seconds_of(code, {}), seconds_of(code, hooked)) for _ in range(REPEATS)]
        bare, added = median(it for it, _ in pairs), median(after - it for it, after in pairs)
        print(f"a start with {name}: {bare * 1e3:.0f} ms, and {added * 1e3:.1f} ms more")


def with_a_plain_loop(_):
    import frameworks
    import torch
    from tqdm import tqdm

    model, (training, held_out) = frameworks.Network(), frameworks.loaders()
    updates = torch.optim.Adam(model.parameters())
    for _ in (outer := tqdm(range(frameworks.EPOCHS))):
        for batch in (inner := tqdm(training, leave=False)):
            updates.zero_grad()
            (loss := model(*batch)["loss"]).backward()
            updates.step()
            inner.set_postfix(loss=loss.item(), refresh=False)
        with torch.no_grad():
            value = sum(model(*batch)["loss"].item() for batch in tqdm(held_out, leave=False))
        outer.set_postfix(val_loss=value)


def measure_trainings(folder):
    import frameworks
    import torch

    from traineta.portable.hooks import fits, install, reporter, seams

    def attached(adapter, *callback):
        return frameworks.with_timed_hooks(plain(adapter, *callback))

    torch.set_num_threads(1)
    plain, fits._attached = fits._attached, attached
    seams.Hook.attempt = frameworks.timed(seams.Hook.attempt)
    reporter.Reporter.printed = frameworks.timed(reporter.Reporter.printed)
    reporter._append = frameworks.timed(reporter._append, time.thread_time)
    install.install(lambda: reporter.Reporter(folder))
    for name in ("a_plain_loop", "keras", "lightning", "transformers", "xgboost", "lightgbm"):
        train, shares = globals().get(f"with_{name}") or getattr(frameworks, f"with_{name}"), []
        for _ in range(3):
            with contextlib.redirect_stdout(io.StringIO()):
                seconds = frameworks.seconds_of(train, False)
            shares.append(frameworks.inside_s / seconds)
        print(
            f"{name.replace('_', ' ')}: {seconds:.1f} s, of which {median(shares):.2%} in the hooks"
        )


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        measure_starts(home)
        measure_trainings(home)
