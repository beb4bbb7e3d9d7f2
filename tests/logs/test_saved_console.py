"""Output that was saved to a file, as `traineta watch` reads it."""

import json
import random
import shlex
import time
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from loops.outputs import OUTPUTS, VALUES, in_spanish, nanogpt, spacy
from rig import printed, watched

from traineta import TrainetaError
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides

each_output = pytest.mark.parametrize("output", OUTPUTS, ids=lambda it: it.__name__)


@pytest.fixture
def log(tmp_path):
    def log(lines, name="train.log"):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return tmp_path / name

    return log


@each_output
def test_the_checks_the_cap_and_the_pace_are_read(output, log):
    values, cap = OUTPUTS[output]
    run = latest_run(log(output()), Overrides(), to_the_end=True)
    facts = run.to_dict(run.result(time.time()))
    assert (run.state.checks.values, facts["max_checks"], facts["state"]) == (
        values,
        cap,
        "running",
    )
    if cap:
        assert facts["remaining"]["estimate"] == pytest.approx(150, abs=11)
    assert (facts["speed"] is None) == (output is spacy)


@each_output
def test_a_pipe_gives_the_same_checks(output):
    assert printed(enumerate(output())).checks.values == OUTPUTS[output][0]


@pytest.mark.parametrize(("last_step", "epochs"), [(200, 1), (500, 2)])
def test_a_command_that_exits_early_in_an_epoch_has_not_done_that_epoch(last_step, epochs):
    lines = [
        f"Epoch {epoch}/2, step {step}/542, loss = 0.5"
        for epoch, last in ((1, 500), (2, last_step))
        for step in range(50, last + 1, 50)
    ]
    assert printed(enumerate(lines), exits_at=len(lines)).progress.epochs == epochs


@each_output
def test_a_log_that_is_cut_at_any_byte_and_grows_gives_the_same_checks(output, log):
    whole = (path := log(output())).read_bytes()
    run = None
    for size in (*sorted(random.Random(0).sample(range(len(whole)), 12)), len(whole)):
        path.write_bytes(whole[:size])
        if run:
            run.poll(to_the_end=size % 2 == 0)
        elif size > len(whole) * 0.7:
            run = latest_run(path, Overrides(), to_the_end=False)
    assert run.state.checks.values == OUTPUTS[output][0]


@given(st.lists(st.sampled_from([line for output in OUTPUTS for line in output()]), max_size=40))
def test_any_mixture_of_such_lines_leaves_a_state_that_holds_together(lines):
    state = printed(((None, line) for line in lines), patience=3)
    assert 0 <= len(state.checks.values) <= min(state.progress.checks, len(lines))


def test_prose_is_never_a_table_and_the_last_check_is_shown(log):
    facts = watched(log(f"Epoch {n}/100 | Train Loss: 0.41 | Val Loss: 0.52" for n in range(1, 9)))
    assert (facts["checks"], facts["max_checks"], facts["metric"]) == (8, 100, "Val Loss")
    assert facts["assumptions"][1] == "Check 8 was read as Val Loss = 0.52."


def test_other_spellings_of_accents_and_spaces_make_no_difference(log):
    lines = (unicodedata.normalize("NFD", it).replace(" ", "\xa0") for it in in_spanish())
    assert watched(log(lines))["checks"] == 5


def test_our_own_lines_in_a_log_are_passed_over(log):
    ours = "[traineta] a/train: 8% | epoch 7 of ~12 (cap 12) | 3.39 s/epoch | patience 3"
    facts = watched(log(["Epoch 1/9 val_loss=3", ours, "Epoch 2/9 val_loss=2", ours]))
    assert (facts["checks"], facts["max_checks"]) == (2, 9)


def test_a_crash_before_the_first_epoch_has_failed(log):
    lines = "Traceback (most recent call last):", "    for x in val_loader:", "KeyError: 3"
    facts = watched(log(lines))
    assert (facts["state"], facts["checks"], facts["metric"]) == ("failed", 0, None)


@pytest.mark.parametrize(
    ("lines", "cap"),
    [
        (["Epoch 3, Progress 40%", "Epoch 3/50 loss 0.4"], 50),
        (["Train: [2/50] loss 0.5", "EPOCH 2 is done", "Train: [3/50] loss 0.4", "EPOCH 3"], 50),
        (["Epoch 1", "Train: [0/391] loss 0.5", "Train: [10/391] loss 0.4"], None),
        (["Number of epochs: 10", "Warmup epochs: 2", "Epoch 1 loss 0.4"], 10),
    ],
)
def test_the_cap_in_its_many_spellings(lines, cap):
    assert printed(enumerate(lines)).plan.max_epochs == cap


@pytest.mark.parametrize(
    ("line", "patience"),
    [
        ("EarlyStopping counter: 1 out of 7", 7),
        ("No improvement (1/7)", 7),
        ("{'epochs': 90, 'lr_patience': 2, 'patience': 7}", 7),
        ("EARLY_STOPPING_PATIENCE: 7, PATIENCE: 2", 7),
        ("Scheduler: ReduceLROnPlateau(patience=2)", None),
        ("Namespace(decay_epochs=90, patience_epochs=10)", None),
        ("Namespace(early_stopping=False, patience=7)", None),
    ],
)
def test_the_patience_is_the_stoppers_and_not_a_schedulers(log, line, patience):
    epochs = [f"Epoch {n}/90 val_loss {value}" for n, value in enumerate(VALUES[:4], 1)]
    assert watched(log([*epochs, line]))["patience"] == patience


def test_a_run_with_no_validation_is_forecast_to_its_cap(log):
    facts = watched(log(line for line in nanogpt() if "val loss" not in line))
    assert (facts["last"], facts["remaining"]["estimate"]) == (None, pytest.approx(151, abs=2))


def test_a_test_after_the_training_is_no_check(log):
    facts = watched(log([*(f"Epoch {n}/3 loss 0.4" for n in (1, 2, 3)), "Test accuracy: 0.91"]))
    assert (facts["state"], facts["checks"], facts["last"]) == ("finished", 3, None)


def test_when_unsure_it_gives_flags_that_work_when_pasted(log):
    path = log(f"Epoch {n}/9 | Val F1: 0.{n} | Val AUC: 0.{9 - n}" for n in (1, 2, 3))
    with pytest.raises(TrainetaError, match="several validation values") as refused:
        watched(path)
    flags = shlex.split(str(refused.value).rpartition("pass ")[2])
    assert [watched(path, metric=name)["last"] for name in flags[1::3]] == [0.3, 0.6]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("README.md", ["# Results", "Epoch 1/9 val_loss=0.5", "Epoch 2/9 val_loss=0.4"]),
        ("train.py", ["for epoch in range(1, 10):", "    val_loss = 0.5  # Epoch 1/9"]),
        (
            "notes.txt",
            ["Train for 10 epochs. The validation loss is 0.3, and step 2 is to test it."],
        ),
        (
            "access.log",
            [f'::1 - - [01/Mar/2026:10:00:0{n}] "GET /val/{n} HTTP/1.1" 200 5' for n in range(9)],
        ),
        (
            "pip.log",
            ["Downloading a.whl", "   ━━━━━━━━ 5/5 MB 9.1 MB/s eta 0:00:00", "Installed a"],
        ),
    ],
)
def test_what_is_no_training_log_is_refused(log, name, lines):
    with pytest.raises(TrainetaError, match=name):
        watched(log(lines, name))


@pytest.mark.parametrize("counter", ["iter", "iteration"])
def test_beside_a_data_time_the_time_is_one_iterations(log, counter):
    rows = []
    for n, value in enumerate(VALUES, start=1):
        steps = range(80 * n - 60, 80 * n + 1, 20)
        rows += [{counter: step, "loss": 1, "time": 0.5, "data_time": 0.1} for step in steps]
        if counter == "iter":
            rows.append({"mAP": value, "time": 0.2, "data_time": 0.1, "step": n})
        else:
            rows[-1]["mAP"] = value
    facts = watched(log(map(json.dumps, rows), "metrics.json"), metric="mAP")
    assert (facts["checks"], facts["speed"]) == (5, pytest.approx(1 / 40))
