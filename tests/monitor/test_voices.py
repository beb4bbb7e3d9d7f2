"""However a training's text reaches its monitor, each line counts once, and in time."""

import subprocess
import sys
from pathlib import Path

import pytest
from rig import TRAINETA, journal_paths, stops_by_check

from traineta.forecast.state import events
from traineta.history import journal

pytestmark = pytest.mark.slow

EPOCHS, EPOCH_S = 6, 0.15
VALUES = [round(1 / epoch, 3) for epoch in range(1, EPOCHS + 1)]
TRAINING = f"""
import sys, time
for epoch, value in enumerate({VALUES}, start=1):
    for batch in range(150):
        print("a batch", "of", "some", "size", "is", "done")
    sys.stderr.write("\\rstill busy")
    time.sleep({EPOCH_S})
    print("Epoch", f"{{epoch}}/{EPOCHS}", "val_loss", value)
"""
LAUNCHER = """
import subprocess, sys
child = subprocess.Popen([sys.executable, "train.py"], stdout=subprocess.PIPE, text=True)
for line in child.stdout:
    print("[worker 0]", line, end="")
"""
IN_SH = f"e=0; for v in {' '.join(map(str, VALUES))}; do sleep {EPOCH_S}; e=$((e + 1)); "
IN_SH += f'echo "Epoch $e/{EPOCHS} val_loss $v"; done'
PYTHON = sys.executable
COMMANDS = {
    "a Python": [PYTHON, "train.py"],
    "a shell around it": ["sh", "-c", f"echo begun; {PYTHON} train.py; echo done"],
    "tee, and a prefix": ["sh", "-c", f"{PYTHON} train.py 2>&1 | tee log | sed 's/^/12:00 | /'"],
    "a log of its own": ["sh", "-c", f"{PYTHON} train.py >log 2>&1"],
    "a launcher that prints it again": [PYTHON, "-c", LAUNCHER],
    "that launcher before tee": ["sh", "-c", '"$0" -c "$1" | tee log', PYTHON, LAUNCHER],
    "no Python": ["sh", "-c", IN_SH],
    "a Python that starts another program": [
        PYTHON,
        "-c",
        f"import os; print('lr 0.1'); os.system({IN_SH!r})",
    ],
    "a stream that is opened anew": [
        PYTHON,
        "-c",
        f"import os, sys; sys.stdout = os.fdopen(1, 'w', 1){TRAINING}".replace("sys.stderr.w", "#"),
    ],
}


@pytest.fixture(autouse=True)
def _with_a_training(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(TRAINING)


def run(command, place, *options):
    with Path("output").open("a") as file:
        output = {"file": file, "pipe": subprocess.PIPE, "nowhere": subprocess.DEVNULL}[place]
        command = [*TRAINETA, "run", *options, "--", *command]
        subprocess.run(command, stdout=output, stderr=subprocess.STDOUT, check=True)
    return journal_paths()[-1]


@pytest.mark.timed
@pytest.mark.parametrize("place", ["file", "pipe"])
@pytest.mark.parametrize("name", COMMANDS)
def test_each_epoch_counts_once_at_its_own_time(name, place):
    Path("output").write_text("Epoch 7/9 val_loss 9.9\n")
    path = run(COMMANDS[name], place)
    state, _ = stops_by_check(path)
    assert (state.checks.values, state.fits, state.unit.done) == (VALUES, 1, EPOCHS)
    ends = [mark.at for mark in state.timeline.marks]
    assert ends[-1] - ends[-4] > 2 * EPOCH_S


@pytest.mark.parametrize("name", ["a Python", "no Python"])
def test_output_that_is_thrown_away_is_still_read(name):
    assert stops_by_check(run(COMMANDS[name], "nowhere"))[0].checks.values == VALUES


@pytest.mark.timed
@pytest.mark.parametrize("place", ["file", "pipe"])
def test_a_shells_word_of_each_fold_is_heard_among_the_echoes(place):
    # A busy machine takes as long to start the monitor as one of these trainings lasts.
    script = "until [ -e rows.jsonl ]; do sleep 0.1; done; "
    script += f'for fold in 1 2 3; do echo "Fold $fold/3"; {PYTHON} train.py; done'
    path = run(["sh", "-c", script], place, "--json-file", "rows.jsonl")
    state, _ = stops_by_check(path)
    checks = [event for event in journal.read(path)[1] if isinstance(event, events.Checked)]
    (group,) = state.job.groups  # one training may pass between two looks, and is then done before
    assert (group.done_before + len(group.parts), state.fits) == (3, 3)
    assert [check.value for check in checks] == 3 * VALUES


def test_a_neighbour_that_writes_to_the_same_file_is_passed_over():
    Path("train.py").write_text(
        TRAINING.replace("    time.sleep", "    epoch > 2 and neighbour()\n    time.sleep").replace(
            "for epoch",
            "def neighbour():\n    open('output', 'a').write('\\nEpoch 40/50 val_loss 7.0\\n')\n"
            "for epoch",
        )
    )
    assert stops_by_check(run([PYTHON, "train.py"], "file"))[0].checks.values == VALUES
