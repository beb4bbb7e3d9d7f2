"""Each scorer of `benchmarks/scorers`, on a small made-up corpus whose answer is known."""

import gzip
import json
import math
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

SCORERS = Path(__file__).parents[2] / "benchmarks" / "scorers"


@pytest.fixture(autouse=True)
def scorers_on_path(monkeypatch):
    monkeypatch.syspath_prepend(SCORERS)


@pytest.fixture
def output_of(monkeypatch, capsys):
    """Runs a scorer as its command would, and gives what it prints."""

    def run(name, corpus):
        monkeypatch.setattr(sys, "argv", [name, str(corpus)])
        import_module(name).main()
        return capsys.readouterr().out

    return run


def row(output, name):
    """The figures of the first row of that name."""
    line = next(line for line in output.splitlines() if line.startswith(name))
    return [float(cell) for cell in line.removeprefix(name).split()]


def near(figures):
    return pytest.approx(figures, abs=1e-3)


def corpus_of(folder, records):
    path = folder / "corpus.jsonl"
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def run_of(repo, losses, **keys):
    return {"repo": repo, "metrics": {"loss": losses}, "modes": {"loss": "min"}, **keys}


def case_folder(corpus, name, about):
    folder = corpus / name
    folder.mkdir()
    (folder / "about.json").write_text(json.dumps(about))
    return folder


def test_the_pace_counts_each_project_once(output_of, tmp_path):
    even = run_of("a/even", [1] * 10, seconds=list(range(10, 101, 10)))
    slow_start = run_of("b/slow", [1] * 10, seconds=list(range(100, 191, 10)))
    untimed = run_of("c/untimed", [1] * 10)
    output = output_of("pace", corpus_of(tmp_path, [even, even, even, slow_start, untimed]))
    assert "4 runs of 2 projects" in output

    # The first check's 90 s more are spread over the checks done, or fade by 0.7 with each.
    done = np.arange(1, 10)
    weight_of_first = 0.3 * 0.7 ** (done - 1) / (1 - 0.7**done)
    assert row(output, "mean so far")[1] == near(np.log(1 + 9 / done).mean() / 2)
    assert row(output, "tqdm's average")[1] == near(np.log(1 + 9 * weight_of_first).mean() / 2)
    assert 0 < row(output, "traineta")[1] < row(output, "tqdm's average")[1]


def test_folds_that_are_all_alike_are_forecast_by_their_mean(output_of, tmp_path):
    losses = [100 - check for check in range(10)]
    runs = [run_of("a/five", losses)] * 5 + [run_of("b/four", losses)] * 4
    output = output_of("folds", corpus_of(tmp_path, runs))
    assert "jobs of 1 projects" in output
    assert row(output, "mean fold so far") == [0] * 5
    assert row(output, "traineta")[1] < 0.1


def test_a_fold_that_outlasts_the_mean_has_one_check_left():
    forecasts = import_module("folds").by_mean_fold([2, 4, 2])
    assert [estimate / 60 for _, estimate, _ in forecasts] == [4, 3, 3, 3, 3, 2]


def test_sweeps_of_even_trials_miss_by_the_running_trials_age(output_of, tmp_path, monkeypatch):
    monkeypatch.setattr("sweeps.ROUNDS", 3)
    trials = [
        {"start": start, "end": start + 10, "state": "complete", "params": {}}
        for start in range(0, 250, 10)
    ]
    studies = [{"repo": f"{owner}/sweep", "trials": trials} for owner in "abcdefgh"]
    output = output_of("sweeps", corpus_of(tmp_path, studies))
    assert "8 studies of 8 projects" in output

    # Each moment is 5 s into a trial, with a mean of 120 s left.
    truth = np.arange(5, 240, 10)
    known = [5 / 120, np.log(1 + 5 / truth).mean(), 1, 0, 50 / 120]
    assert row(output, "Optuna's bar") == near(known)
    assert row(output, "mean so far") == near(known)
    assert row(output, "traineta")[0] < known[0]


def test_timed_logs_are_scored_on_their_cuts_alone(output_of, tmp_path):
    lines = [
        f"2026-03-01 10:{epoch:02}:00 Epoch {epoch}/20 val_loss={1 / epoch:.4f}\n"
        for epoch in range(1, 21)
    ]
    cuts = [
        {"bytes": 5, "truth": 1200, "own_eta": None, "step_mean": 1200},
        {"bytes": len("".join(lines[:10])), "truth": 600, "own_eta": 1800, "step_mean": 900},
    ]
    folder = case_folder(tmp_path, "net", {"restore_as": "a.log", "companions": [], "cuts": cuts})
    (folder / "log.gz").write_bytes(gzip.compress("".join(lines).encode()))
    output = output_of("timed_logs", tmp_path)
    assert "net, cut 1: no time is given" in output
    assert row(output, "traineta")[:4] == pytest.approx([0.5, 0.5, 0, 0], abs=0.02)
    assert row(output, "mean step") == near([1, 0.5, 0, math.log(1.5) / 2, 0.5, 0, 0])
    assert row(output, "own ETA") == near([1, 0, 1, math.log(3), 1, 0, 0])


def test_console_logs_are_sorted_by_what_is_wrong(output_of, tmp_path):
    text = "".join(f"Epoch {epoch}/9 val_loss={1 / epoch:.4f}\n" for epoch in range(1, 5))
    cases = {
        "a": (text, {"checks": 4, "last": [0.1, 0.25], "patience": 3, "timed": False}),
        "b": (text, {"checks": 4, "max_checks": 8}),
        "c": (text, {"checks": 5}),
        "d": ("Nothing trains here.\n", {"checks": 1}),
    }
    for name, (log, labels) in cases.items():
        about = {"path": "a.log", "flags": ["--patience", "3"], "expected": labels}
        (case_folder(tmp_path, name, about) / "a.log").write_text(log)
    output = output_of("console_logs", tmp_path)
    assert "in part  b: max_checks 9 for 8" in output
    assert "4 logs: 1 right, 1 in part, 1 misread, 1 refused" in output


def test_a_short_run_sends_one_message_and_a_nan_is_a_divergence(output_of, tmp_path):
    seconds = list(range(1, 21))
    losses = [1 / check for check in seconds]
    curves = losses, losses[:10] + [None] * 10, losses[:5] + [None] * 10 + losses[15:]
    runs = [run_of("a/net", curve, seconds=seconds) for curve in curves]
    output = output_of("notifications", corpus_of(tmp_path, runs))
    assert "median 1, 95% at most 1, most 1" in output
    assert "2 of 3 runs, of which 1 recover" in output


@pytest.mark.parametrize("name", ["pace", "folds", "sweeps", "notifications"])
def test_an_empty_corpus_is_refused(output_of, tmp_path, name):
    with pytest.raises(SystemExit, match=r"corpus\.jsonl has "):
        output_of(name, corpus_of(tmp_path, []))
