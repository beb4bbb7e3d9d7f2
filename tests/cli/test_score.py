import json
import math
from dataclasses import replace

import numpy as np
import pytest
from rig import answer, call, learning_curve, refusal, reports, stop_check, tracker

from traineta import Patience
from traineta.forecast import model
from traineta.forecast.fitting.comparison import compare
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.fitting.scoring import drawn_cases
from traineta.forecast.stopping.network import Ensemble
from traineta.history.own_corpus import read_runs


def record(clock, values, rule, cap=100, name="net"):
    with tracker(clock, max_epochs=cap, stop=rule, record=True, name=name) as eta:
        reports(eta, clock, values[: stop_check(rule, values)] if rule else values)


def write_corpus(path, owners):
    run = {"metrics": {"loss": learning_curve(60, best_at=20)}, "modes": {"loss": "min"}}
    path.write_text("".join(f"{json.dumps(run | {'repo': f'{it}/net'})}\n" for it in owners))
    return path


def test_the_baselines_have_their_known_scores_under_a_runs_own_rule(clock):
    record(clock, [9, 8, 7, 6, 5, 4, 3, 3, 3, 3, 3, 3], Patience(5))
    found, left = answer("score"), np.arange(12, 0, -1)
    assert (found["runs"], found["cases"], found["own_rules"]) == (1, 1, True)
    assert found["baselines"]["cap"] == pytest.approx(
        {
            "error": 88 * 12 / left.sum(),
            "log_error": np.log((left + 88) / left).mean(),
            "below": 1,
            "above": 0,
            "range_loss": 880 * 12 / left.sum(),
        }
    )
    assert found["baselines"]["countdown"]["above"] == pytest.approx(7 / 12)
    assert (list(found["methods"]), found["with_history"]) == (["auto"], {})
    assert set(found) == {"runs", "cases", "own_rules", "baselines", "methods", "with_history"}


def test_it_scores_the_forecasts_that_the_runs_were_given(clock):
    rule, means = Patience(4), []
    for best_at in (8, 7, 6):
        values = [abs(check - best_at) + 1.0 for check in range(1, best_at + 5)]
        misses = []
        with tracker(clock, max_epochs=50, stop=rule, record=True, name="net") as eta:
            for done, value in enumerate(values):
                left = eta.forecast().stop.estimate - done
                misses.append(abs(math.log(left / (len(values) - done))))
                reports(eta, clock, [value])
        means.append(np.mean(misses))
    found = compare(*read_runs(None), ["auto"])
    assert found.with_history["auto"]["log_error"] == pytest.approx(np.mean(means))


def test_the_table_has_a_row_to_each_method(clock):
    for seed in range(2):
        record(clock, learning_curve(100, seed, best_at=15), Patience(5))
    done = call("score", "--method", "dong-luo", "--method", "auto")
    heading, table, _ = done.stdout.split("\n\n")
    assert "2 runs, under the rules they had" in heading
    names = [line.rsplit(maxsplit=5)[0] for line in table.splitlines()[1:]]
    assert names == ["cap", "countdown", "dong-luo", "auto", "auto + history"]


def test_runs_with_too_few_earlier_ones_are_left_out_of_every_row(clock):
    record(clock, [3] * 10, Patience(9))
    record(clock, [9, 8, 7, 6, 5, 4, 3, 3, 3, 3, 3, 3], Patience(5))
    found = answer("score", "--earlier-runs", "1")
    assert found["runs"] == 1
    assert found["baselines"]["countdown"]["above"] == pytest.approx(7 / 12)
    assert found["methods"]["auto"] != found["with_history"]["auto"]
    assert "lower --earlier-runs" in refusal("score", "--earlier-runs", "2")


def test_a_forecaster_is_told_the_planned_learning_rate_of_each_check(tmp_path):
    plan = [0.1] * 20 + [0.01] * 20
    run = {"repo": "a/b", "metrics": {"loss": [1] * 40}, "modes": {"loss": "min"}, "lr_plan": plan}
    (tmp_path / "runs.jsonl").write_text(json.dumps(run))
    cases = drawn_cases(read_corpus(tmp_path / "runs.jsonl"))
    plans = {next(finished.queries()).lr_plan for finished in cases}
    assert plans == {tuple(plan), (0.1,) * 10 + (0.01,) * 10}


def test_runs_with_no_rule_stand_under_random_ones(clock, monkeypatch):
    monkeypatch.setattr("traineta.forecast.fitting.scoring.LEAST_CASES", 10)
    record(clock, learning_curve(30), None, cap=30)
    found = compare(*read_runs(None), ["auto"])
    assert (found.runs, found.own_rules, found.cases > 1) == (1, False, True)


def test_each_run_is_scored_by_the_model_of_its_fold(tmp_path, monkeypatch):
    monkeypatch.setattr("traineta.forecast.fitting.scoring.LEAST_CASES", 10)
    shipped = model.shipped()
    *layers, biases = shipped.stop.hazard.layers
    hasty = replace(shipped.stop, hazard=Ensemble((*layers, biases + 1000)))
    for fold in range(3):
        model.save(shipped if fold else replace(shipped, stop=hasty), tmp_path / f"{fold}.npz")
    name = str(tmp_path / "{fold}.npz")
    found = compare(*read_runs(write_corpus(tmp_path / "runs.jsonl", ["own"])), [name, "auto"])
    assert found.methods[name] == found.baselines["countdown"] != found.methods["auto"]


def test_with_nothing_to_score_it_says_what_is_needed(tmp_path):
    assert "the history in" in refusal("score")
    assert "cannot be read" in refusal("score", tmp_path / "missing.jsonl")
    assert "has no run of 10 checks" in refusal("score", write_corpus(tmp_path / "empty", []))
    assert "there is no file 'best'" in refusal("score", "--method", "best")
