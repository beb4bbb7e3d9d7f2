"""The shipped model on real runs that it was not fitted on (see benchmarks/small_runs.py)."""

import gzip
import json
from pathlib import Path

import pytest

from traineta.forecast.fitting import scoring
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.model import shipped

CORPUS = Path(__file__).with_name("runs.jsonl.gz")


@pytest.fixture(scope="module")
def cases():
    return scoring.drawn_cases(read_corpus(CORPUS))


@pytest.fixture(scope="module")
def scores(cases):
    return scoring.score(cases, lambda _: shipped().stop)


def test_it_is_as_accurate_as_when_it_was_fitted(scores):
    assert scores["log_error"] < 0.44
    assert scores["range_loss"] < 2.2


def test_each_side_of_its_range_is_missed_about_as_often_as_it_claims(scores):
    assert 0.01 < scores["below"] < 0.13
    assert 0.01 < scores["above"] < 0.13


def test_the_order_of_a_runs_metrics_does_not_change_its_cases(cases, tmp_path):
    runs = [json.loads(line) for line in gzip.decompress(CORPUS.read_bytes()).splitlines()]
    turned = [run | {"metrics": dict(reversed(run["metrics"].items()))} for run in runs]
    (path := tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, turned)))
    again = scoring.drawn_cases(read_corpus(path))
    assert [(it.case.series.metric, it.last) for it in again] == [
        (it.case.series.metric, it.last) for it in cases
    ]


@pytest.mark.parametrize("baseline", [scoring.at_cap, scoring.at_floor])
def test_it_is_far_closer_than_a_baseline(cases, scores, baseline):
    assert scores["log_error"] < 0.6 * scoring.score(cases, lambda _: baseline)["log_error"]
