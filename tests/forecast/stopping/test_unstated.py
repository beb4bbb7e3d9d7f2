"""The rule that earlier runs show by where they ended."""

import pytest
from rig import learning_curve, reports, stop_check, tracker

from traineta import Patience
from traineta.forecast.stopping.unstated import FinishedRun, infer_rule


def ended_by(rule, seed=0, cap=100):
    values = learning_curve(100, seed, best_at=10)
    values = values if rule.mode == "min" else [-it for it in values]
    return FinishedRun(values[: stop_check(rule, values)], cap)


@pytest.mark.parametrize("rule", [Patience(1), Patience(7), Patience(7, mode="max")])
def test_one_run_that_ended_short_of_its_cap_is_enough(rule):
    assert infer_rule([ended_by(rule)]) == rule


def test_with_no_cap_or_with_a_least_gain_it_takes_two():
    assert infer_rule([ended_by(Patience(7), cap=None)]) is None
    assert infer_rule([ended_by(Patience(7), seed, None) for seed in (0, 2)]) == Patience(7)
    rule = Patience(4, 0.01)
    assert infer_rule([ended_by(rule, seed) for seed in (1, 2)]) == rule


def test_a_changed_patience_is_learnt_once_the_latest_two_agree():
    runs = [ended_by(Patience(patience), seed) for seed, patience in enumerate([9, 9, 5, 5])]
    assert [infer_rule(runs[first:]) for first in (0, 1, 2)] == [Patience(9), None, Patience(5)]


@pytest.mark.parametrize(
    "runs",
    [
        [FinishedRun([3, 2, 4, 5], 4)],
        [FinishedRun([3, 2, 1], 9)],
        [FinishedRun([3, 4, 5, 6, 2, 4], 9, "min")],
        [FinishedRun([3, 4, 5, 6], 4), FinishedRun([3, 2, 4], 9)],
    ],
    ids=["at its cap", "on a gain", "after a longer wait", "a later one went on"],
)
def test_other_ends_show_no_rule(runs):
    assert infer_rule(runs) is None


def test_a_tracker_learns_it_and_drops_it_once_it_is_outlasted(clock):
    with tracker(clock, max_epochs=50, record=True) as eta:
        reports(eta, clock, [3, 2, 1, 2, 2])
    with tracker(clock, max_epochs=50, record=True) as eta:
        eta.forecast()
        reports(eta, clock, [3, 4, 4])
        assert (eta.forecast().stop.estimate, eta.should_stop) == (3, False)
        reports(eta, clock, [4])
        assert eta.forecast().stop.estimate == 50
