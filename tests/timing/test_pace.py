import numpy as np
import pytest
from rig import loop, reports, steps, tracker


def seconds_per_step(eta, left):
    return eta.forecast().remaining.estimate / left


def test_the_first_estimate_needs_two_steps(clock):
    eta = tracker(clock, max_epochs=10)
    for batch in eta.train(range(100_000)):
        if batch == 2:
            assert seconds_per_step(eta, 1_000_000) == pytest.approx(0.01, rel=0.01)
            break
        clock.pass_(0.01 if batch else 30)


@pytest.mark.parametrize("steps_since", [0, 1, 50])
def test_one_pause_does_not_distort_it(clock, steps_since):
    eta = tracker(clock, max_steps=10_000)
    steps(eta, clock, 200, 0.1)
    steps(eta, clock, 1, 3600)
    steps(eta, clock, steps_since, 0.1)
    assert seconds_per_step(eta, 9799 - steps_since) == pytest.approx(0.1, rel=0.01)


def test_stalls_that_recur_are_counted(clock):
    eta = tracker(clock, max_steps=10_000)
    for _ in range(100):
        steps(eta, clock, 1, 2.1)
        steps(eta, clock, 19, 0.1)
    assert seconds_per_step(eta, 8000) == pytest.approx(0.2, rel=0.15)


@pytest.mark.parametrize("later", [0.05, 0.15, 0.3])
def test_a_lasting_change_shows_within_seconds(clock, later):
    eta = tracker(clock, max_steps=100_000)
    steps(eta, clock, 2000, 0.1)
    steps(eta, clock, round(6 / later), later)
    assert seconds_per_step(eta, 98_000) == pytest.approx(later, rel=0.1)


def test_a_clock_that_is_set_back_does_not_distort_it(clock):
    eta = tracker(clock, max_steps=1000)
    steps(eta, clock, 100, 1)
    clock.pass_(-3600)
    steps(eta, clock, 100, 1)
    assert seconds_per_step(eta, 800) == pytest.approx(1, rel=0.01)


def test_an_unsteady_pace_widens_the_range(clock):
    def width(noise):
        eta = tracker(clock, max_epochs=40)
        for seconds in np.random.default_rng(0).lognormal(4, noise, 30):
            reports(eta, clock, [1.0], seconds)
        remaining = eta.forecast().remaining
        return remaining.quantile(0.9) / remaining.quantile(0.1) - 1

    assert 0 < width(0) < width(0.3) / 3


def test_the_wait_for_data_is_timed_apart(clock):
    def slow_loader():
        for batch in range(100):
            clock.pass_(0.3)
            yield batch

    eta = tracker(clock, max_epochs=3)
    loop(eta.train(slow_loader()), clock, 0.7)
    assert eta._run.status().data_wait_share == pytest.approx(0.3)
