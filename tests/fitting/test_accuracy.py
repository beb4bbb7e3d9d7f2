"""The shipped model on real runs that it was not fitted on (see benchmarks/small_runs.py)."""

from pathlib import Path

import pytest

from traineta.fitting import scoring
from traineta.fitting.corpus import read_corpus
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


@pytest.mark.parametrize("baseline", [scoring.at_cap, scoring.at_floor])
def test_it_is_far_closer_than_a_baseline(cases, scores, baseline):
    assert scores["log_error"] < 0.6 * scoring.score(cases, lambda _: baseline)["log_error"]
