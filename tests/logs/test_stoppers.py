"""A framework's own count of patience, where a replay of the values would give another."""

import json

import pytest
from rig import watched

RECENT, NEWEST = "compile: false\nend2end: null\n", "compile: false\ndistill_model: null\n"


def yolo_run(folder, settings, fitnesses, times=None):
    """With a patience of 3. The oldest versions log no times."""
    (folder / "args.yaml").write_text(f"epochs: 50\nimgsz: 640\npatience: 3\n{settings}")
    rows = [[epoch, fitness, fitness] for epoch, fitness in enumerate(fitnesses, 1)]
    rows.insert(0, ["epoch", "metrics/accuracy_top1", "metrics/accuracy_top5"])
    for row, time in zip(rows, ["time", *times] if times else [], strict=False):
        row.append(time)
    (folder / "results.csv").write_text("".join(",".join(map(str, it)) + "\n" for it in rows))
    return watched(folder)


@pytest.mark.parametrize(("settings", "state"), [("", "running"), (RECENT, "finished")])
def test_a_tie_is_a_gain_in_older_yolos(tmp_path, settings, state):
    assert yolo_run(tmp_path, settings, [0.5, 1, 1, 1, 1])["state"] == state


def test_a_yolo_that_goes_on_with_ties_keeps_its_rule(tmp_path):
    facts = yolo_run(tmp_path, "", [0.5, *[1] * 9])
    assert (facts["state"], facts["patience"]) == ("running", 3)
    assert 13 <= facts["stop"]["low"] < 50


@pytest.mark.parametrize(
    ("settings", "times", "state"),
    [
        (RECENT, [60, 120, 180, 240], "finished"),
        (RECENT, [60, 120, 60, 120], "running"),
        (NEWEST, [60, 120, 60, 120], "finished"),
        ("resume: false\n", None, "finished"),
        ("resume: weights/last.pt\n", None, "running"),
    ],
)
def test_a_resume_restarts_the_count_but_in_the_newest_yolos(tmp_path, settings, times, state):
    assert yolo_run(tmp_path, settings, [0.9, 0.8, 0.7, 0.6], times)["state"] == state


@pytest.mark.parametrize(
    ("counter", "given", "state"),
    [
        (1, {}, "running"),
        (1, {"patience": 3}, "running"),
        (3, {}, "finished"),
        (0, {}, "finished"),
        (1, {"min_delta": 0.01}, "finished"),
    ],
)
def test_the_counter_that_transformers_saved_is_read(tmp_path, counter, given, state):
    stopper = {
        "args": {"early_stopping_patience": 3},
        "attributes": {"early_stopping_patience_counter": counter},
    }
    saved = {
        "best_metric": 1,
        "max_steps": 900,
        "log_history": [{"step": 30 * n, "eval_loss": n} for n in range(1, 5)],
        "stateful_callbacks": {"EarlyStoppingCallback": stopper},
    }
    (tmp_path / "trainer_state.json").write_text(json.dumps(saved))
    assert watched(tmp_path, **given)["state"] == state
