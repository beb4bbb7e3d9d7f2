"""Real shell scripts under `run`, `estimate` and `plan`, on their first run."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from rig import answer, recorded_events, traineta

from traineta.forecast.state import events

pytestmark = pytest.mark.slow

PYTHON = shlex.quote(sys.executable)
TRAIN = f"{PYTHON} train.py --epochs 6"
TRAINING = """
import sys, time
epochs = int(sys.argv[2])
for epoch in range(1, epochs + 1):
    time.sleep(0.4)
    print(f"Epoch {epoch}/{epochs} val_loss {1 / epoch:.3f}", flush=True)
    if time.time() < 0: break  # so that its flags, and not its loop, tell of its stop rule
"""
OTHER_WORK = """
import time
for batch in range(1, 6):
    time.sleep(0.3)
    print(f"batch {batch}/5 acc 0.9", flush=True)
"""
REPEATS = """
import time
for repeat in range(4):
    best, waited = 9, 0
    for epoch in range(1, 31):
        time.sleep(0.5)
        loss = 1 / min(epoch, 6) + 0.01 * max(epoch - 6, 0)
        print(f"Epoch {epoch}/30 val_loss {loss:.3f}", flush=True)
        if loss < best:
            best, waited = loss, 0
        else:
            waited += 1
            if waited >= 3:
                break
"""
JOB = """
import time, traineta
with traineta.Job(parts=4) as job:
    for _ in job.each(range(4)):
        time.sleep(0.8)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(TRAINING)
    Path("finetune.py").write_text(TRAINING)
    Path("prepare.py").write_text(OTHER_WORK)
    Path("test.py").write_text(OTHER_WORK)


def rows_of(script):
    """The rows of a run that have a time, and its last row."""
    # A busy machine takes seconds to start the monitor, which is as long as these trainings.
    Path("job.sh").write_text(f"until [ -e rows.jsonl ]; do sleep 0.1; done\n{script}")
    done = traineta("run", "--json-file", "rows.jsonl", "--", "sh", "job.sh")
    assert done.returncode == 0, done.stderr
    *rows, last = map(json.loads, Path("rows.jsonl").read_text().splitlines())
    return [row for row in rows if row["remaining"] and row["checks"]], last


def in_part(rows, done):
    return [row for row in rows if row["parts"]["done"] == done]


@pytest.mark.timed
def test_a_loop_is_counted_from_its_first_training_and_other_work_is_no_part():
    loop = f"for s in 1 2 3; do {TRAIN} --seed $s > $s.log; done"
    rows, last = rows_of(f"{PYTHON} prepare.py; {loop}; {PYTHON} test.py")
    assert {(row["parts"]["total"], row["uncounted"]) for row in rows} == {(3, None)}
    halfway = next(row for row in in_part(rows, 0) if row["checks"] == 3)
    assert halfway["remaining"]["estimate"] == pytest.approx(15 * 0.4, rel=0.35)
    assert last["parts"] == {"done": 3, "total": 3}


def test_another_program_is_counted_but_not_timed_and_has_its_own_flags():
    rows, _ = rows_of(f"{TRAIN} --patience 2\n{PYTHON} finetune.py --epochs 7")
    first = in_part(rows, 0)[-1]
    second = in_part(rows, 1)[-1]
    assert (first["uncounted"], first["max_checks"], first["patience"]) == ("1 later fit", 6, 2)
    assert (second["uncounted"], second["max_checks"], second["patience"]) == (None, 7, None)


def test_a_loop_that_cannot_be_read_never_claims_the_whole():
    Path("seeds").write_text("1 2")
    rows, last = rows_of(f"for s in $(cat seeds); do {TRAIN} --seed $s; done")
    assert {row["uncounted"] for row in rows} == {"later fits"}
    assert last["parts"]["done"] == 2


def test_the_branch_that_is_not_taken_is_not_waited_for():
    rows, _ = rows_of(f"if grep -q sys train.py; then {TRAIN} a; else {TRAIN} b; fi")
    assert rows[-1]["uncounted"] is None


@pytest.mark.timed
def test_trainings_side_by_side_are_timed_as_such():
    rows, last = rows_of(f"for s in 1 2; do {TRAIN} a$s & {TRAIN} b$s & wait; done")
    halfway = next(row for row in in_part(rows, 0) if row["checks"] == 3)
    assert halfway["remaining"]["estimate"] == pytest.approx(9 * 0.4, rel=0.35)
    assert last["parts"] == {"done": 4, "total": 4}


def test_programs_that_take_turns_make_rounds():
    rows, _ = rows_of(f"for s in 1 2; do {TRAIN}; {PYTHON} finetune.py --epochs 3; done")
    assert rows[0]["uncounted"] == "2 later fits"
    assert (rows[-1]["uncounted"], rows[-1]["parts"]["total"]) == (None, 2)


def test_a_job_within_each_command_counts_for_its_fits():
    Path("train.py").write_text(JOB)
    _, last = rows_of(f"for s in 1 2; do {PYTHON} train.py; done")
    assert last["parts"] == {"done": 8, "total": 8}


def test_no_word_of_a_command_is_stored(home):
    rows_of(f"for s in 1 2; do {TRAIN} --token hunter$s; done")
    planned = [event for event in recorded_events() if isinstance(event, events.PartsPlanned)]
    assert (planned[0].told_by, planned[0].count) == ("shell", 2)
    assert not any(b"hunter" in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.timed
def test_an_estimate_counts_each_training_with_its_start_up():
    Path("train.py").write_text(f"import time; time.sleep(2)\n{TRAINING}")
    Path("job.sh").write_text(f"for s in 1 2 3 4 5; do {PYTHON} train.py --epochs 20; done")
    found = answer("estimate", "--yes", "--", "sh", "job.sh")
    assert found["seconds"]["estimate"] == pytest.approx(5 * (2 + 20 * 0.4), rel=0.12)
    assert found["uncounted"] is None


def test_an_estimate_leaves_another_program_out_until_a_whole_run_has_timed_it():
    Path("job.sh").write_text(f"{PYTHON} train.py --epochs 25\n{PYTHON} finetune.py --epochs 9")
    found = answer("estimate", "--yes", "--", "sh", "job.sh")
    assert (found["uncounted"], found["suggested_time_s"]) == ("1 later fit", None)
    assert "at least" in traineta("estimate", "--", "sh", "job.sh").stdout
    plan = answer("plan", "--deadline", "1h", "--nodes", 1, "--", "sh", "job.sh")
    assert (plan["cheapest"], plan["choices"][0]["chance"]) == (None, None)
    assert traineta("run", "--", "sh", "job.sh").returncode == 0
    found = answer("estimate", "--", "sh", "job.sh")
    assert found["uncounted"] is None
    assert found["seconds"]["estimate"] > (25 + 9) * 0.4


def test_a_sweep_that_is_not_seen_to_run_is_left_out_of_an_estimate():
    found = answer(
        "estimate", "--yes", "--", sys.executable, "train.py", "--epochs", 25, "-m", "seed=1,2"
    )
    assert (found["uncounted"], found["suggested_time_s"]) == ("later runs of its sweep", None)


@pytest.mark.timed
def test_an_estimate_of_repeats_waits_for_the_first_to_stop():
    Path("train.py").write_text(REPEATS)
    found = answer("estimate", "--yes", "--", sys.executable, "train.py")
    assert found["seconds"]["estimate"] == pytest.approx(4 * 9 * 0.5, rel=0.25)
    assert found["seconds_to_cap"]["estimate"] == pytest.approx(4 * 30 * 0.5, rel=0.25)
