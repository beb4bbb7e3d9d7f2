"""What the hooks of `traineta run` add to a Python's start, to floods, and to its training.

    python benchmarks/hooks.py

It takes about three minutes. Starts take turns, with and without. A machine's noise is larger than
the cost in a training, so that is the time within the hooks' own calls and their thread, over that
of the run.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.command.mailbox import Mailbox

STARTS = {
    "nothing": "pass",
    "argparse": "import argparse; argparse.ArgumentParser().parse_args()",
    "argparse with --epochs, and tqdm": "import argparse, tqdm; it = argparse.ArgumentParser(); "
    "it.add_argument('--epochs', default=9); it.parse_args()",
}
REPEATS = 30
FLOOD_REPEATS = 7
TRAINING_REPEATS = 2
FLOODS = {
    "300,000 prints": "for step in range(300_000): print(f'step {step} loss {1 / (step + 1):.4f}')",
    "100,000 hidden bars": "from tqdm import trange\n"
    "for _ in range(100_000):\n    for _ in trange(1, disable=True): pass",
}
STEPS_OF_1_MS = """
import time
def fit(epochs, patience):
    best, wait = 9, 0
    for epoch in range(epochs):
        for step in range(1000):
            until = time.perf_counter() + 0.001
            while time.perf_counter() < until: pass
        loss = 1 / (epoch + 1)
        best, wait = (loss, 0) if loss < best else (best, wait + 1)
        if wait == patience: break
for seed in range(2): fit(10, 3)
print(time.process_time() / time.thread_time() - 1)
"""
# Runs the command that follows, and notes how long it took from its start to its exit.
STOPWATCH = ["bash", "-c", 'TIMEFORMAT=%R; { time "$@"; } 2>seconds', "bash"]


def seconds_of(code, variables):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True)
    return time.perf_counter() - began


def measure_starts(hooked):
    for name, code in STARTS.items():
        pairs = [(seconds_of(code, {}), seconds_of(code, hooked)) for _ in range(REPEATS)]
        bare, added = median(it for it, _ in pairs), median(after - it for it, after in pairs)
        print(f"a start with {name}: {bare * 1e3:.0f} ms, and {added * 1e3:.1f} ms more")


def flood_seconds(code, wrapper):
    """Those of the script's Python, and those of the whole command. Its output goes to a file."""
    began = time.perf_counter()
    with Path("output").open("w") as output:
        command = [*wrapper, *STOPWATCH, sys.executable, "-c", code]
        subprocess.run(command, stdout=output, check=True)
    return float(Path("seconds").read_text()), time.perf_counter() - began


def measure_floods():
    wrappers = [], [sys.executable, "-m", "traineta", "run", "--quiet", "--"]
    for name, code in FLOODS.items():
        pairs = [[flood_seconds(code, it) for it in wrappers] for _ in range(FLOOD_REPEATS)]
        bare_s = min(bare[0] for bare, _ in pairs)
        least = min(wrapped[0] for _, wrapped in pairs) / bare_s
        usual = median(wrapped[0] / bare[0] for bare, wrapped in pairs)
        whole_s = median(wrapped[1] for _, wrapped in pairs)
        print(f"{name}: at best {bare_s:.2f} s bare, and {least:.2f} times that under run")
        print(f"  the median pair: {usual:.2f} times; the whole command: {whole_s:.1f} s")


def measure_frames():
    """The CPU time of the hooks' thread, over the time of a training whose steps take 1 ms."""
    Path("steps.py").write_text(STEPS_OF_1_MS)
    command = [sys.executable, "-m", "traineta", "run", "--quiet", "--", sys.executable, "steps.py"]
    share = float(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"steps of 1 ms: {share:.2%} in looks at the frames")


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


def measure_trainings(mailbox):
    import frameworks
    import torch

    from traineta.hooks import fits, install, reporter, seams, thread, wire

    def attached(adapter, *callback):
        return frameworks.with_timed_hooks(plain(adapter, *callback))

    torch.set_num_threads(1)
    plain, fits._attached = fits._attached, attached
    seams.Hook.attempt = frameworks.timed(seams.Hook.attempt)
    turn = thread.HookThread._take_turn
    thread.HookThread._take_turn = frameworks.timed(turn, time.thread_time)
    ChildFeed(0, 0, time.time(), mailbox, []).listen()
    sender = wire.Wire(mailbox.variables[install.WIRE])
    install.install(lambda: reporter.Reporter(str(mailbox.folder), sender))
    for name in ("a_plain_loop", "keras", "lightning", "transformers", "xgboost", "lightgbm"):
        train, shares = globals().get(f"with_{name}") or getattr(frameworks, f"with_{name}"), []
        for _ in range(TRAINING_REPEATS):
            with contextlib.redirect_stdout(io.StringIO()):
                seconds = frameworks.seconds_of(train, False)
            shares.append(frameworks.inside_s / seconds)
        print(
            f"{name.replace('_', ' ')}: {seconds:.1f} s, of which {median(shares):.2%} in the hooks"
        )


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("PYTHONUNBUFFERED", None)
    with tempfile.TemporaryDirectory() as home:
        os.chdir(home)
        os.environ["TRAINETA_HOME"] = home
        mailbox = Mailbox(has_hooks=True)
        measure_starts(mailbox.variables)
        measure_frames()
        measure_floods()
        measure_trainings(mailbox)
        mailbox.remove()
