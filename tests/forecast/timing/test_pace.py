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


def epochs_of(clock, seconds, cap):
    eta = tracker(clock, max_epochs=cap)
    for each in seconds:
        reports(eta, clock, [1], each)
    return eta.forecast().remaining


def test_a_plain_drift_is_carried_on(clock):
    left = epochs_of(clock, [60 + 2 * epoch for epoch in range(1, 41)], 100)
    assert left.estimate == pytest.approx(12_060, rel=0.01)


def test_noise_a_step_and_a_warming_are_no_drift_or_cycle(clock):
    random = np.random.default_rng(0)
    for _ in range(50):
        left = epochs_of(clock, 60 * random.lognormal(0, 0.15, 30), 100)
        assert left.estimate == pytest.approx(70 * 60, rel=0.2)
    assert epochs_of(clock, [60] * 20 + [90] * 20, 100).estimate == pytest.approx(5400, rel=0.02)
    warming = [60 + 60 * 0.8**epoch for epoch in range(30)]
    assert epochs_of(clock, warming, 100).estimate == pytest.approx(4200, rel=0.06)


@pytest.mark.parametrize("scale", [1, 50])
def test_the_finish_stays_put_through_a_cost_that_recurs(clock, scale):
    eta = tracker(clock, max_steps=3000)
    for step in range(1, 607):
        steps(eta, clock, 1, scale * (0.2 if step % 6 else 3.2))
        if step >= 600:
            finish = clock.now + eta.forecast().remaining.estimate
            assert finish == pytest.approx(scale * 2100, rel=0.003)


def test_a_plain_cycle_is_seen_after_two_rounds(clock):
    left = epochs_of(clock, [760, 37, 736, 38, 734], 15)
    assert left.estimate == pytest.approx(5 * (37.5 + 735), rel=0.02)


@pytest.mark.parametrize("stalled", [4, 7, 17])
def test_a_stall_is_forgotten_within_a_cycle_too(clock, stalled):
    seconds = [60, 60, 180] * 7
    seconds[stalled] += 900
    assert epochs_of(clock, seconds, 51).estimate == pytest.approx(3000, rel=0.01)


def finishes(clock, seconds, from_epoch):
    """The forecast finish at some 20 moments of each epoch. `seconds` has a row for each epoch."""
    eta, found, began = tracker(clock, max_epochs=len(seconds)), [], clock.now
    for epoch, row in enumerate(seconds):
        for batch in eta.train(range(len(row))):
            if epoch >= from_epoch and batch % max(len(row) // 20, 1) == 0:
                found.append(clock.now - began + eta.forecast().remaining.estimate)
            clock.pass_(row[batch])
        eta.report(1.0)
    return np.array(found)


PROFILES = {
    "sorted by length": lambda place: 0.2 + 1.6 * place,
    "a slow second source": lambda place: np.where(place < 0.7, 0.5, 2.0),
    "a buffer that fills": lambda place: np.where(place < 0.05, 6.0, 0.5),
}


@pytest.mark.parametrize(("batches", "scale"), [(10, 10), (30, 1), (1000, 1), (1000, 0.05)])
@pytest.mark.parametrize("profile", PROFILES)
def test_the_finish_stays_put_through_a_profile_within_each_epoch(clock, profile, batches, scale):
    seconds = scale * np.tile(PROFILES[profile](np.arange(batches) / batches), (6, 1))
    assert finishes(clock, seconds, 3) == pytest.approx(seconds.sum(), rel=0.015)


def test_a_profile_is_seen_through_noise_and_a_stall(clock):
    seconds = np.tile(PROFILES["sorted by length"](np.arange(400) / 400), (8, 1))
    seconds *= np.random.default_rng(0).lognormal(0, 0.2, seconds.shape)
    seconds[2, 100] += 3600
    assert finishes(clock, seconds, 4) - 3600 == pytest.approx(seconds.sum() - 3600, rel=0.04)


def test_noise_and_a_slow_stretch_are_no_profile(clock):
    random = np.random.default_rng(0)
    for _ in range(30):
        eta, seconds = tracker(clock, max_epochs=9), random.lognormal(0, 0.4, (3, 48))
        seconds[1, 10:30] *= 3
        for row in seconds:
            for batch in eta.train(range(48)):
                clock.pass_(row[batch])
            assert eta._run.state.phases.stretches.pace(9, 6) is None


def test_a_schedule_of_validation_that_changes(clock):
    eta = tracker(clock, max_epochs=100)
    for epoch in range(1, 87):
        loop(eta.train(range(60)), clock, 1)
        if epoch % 10 == 0 or epoch >= 80:
            loop(eta.validate(range(12)), clock, 10)
            eta.report(1 / epoch)
    assert eta.forecast().remaining.estimate == pytest.approx(2520, rel=0.02)


@pytest.mark.parametrize(("steps_at_the_end", "truth"), [(True, 800), (False, 1520)])
def test_step_shows_whether_an_epochs_last_batches_make_a_step(clock, steps_at_the_end, truth):
    eta, held = tracker(clock, max_steps=48, accumulate=4), 0
    for _ in range(8):
        for batch in eta.train(range(5)):
            clock.pass_(10)
            held += 1
            if held == 4 or (steps_at_the_end and batch == 4):
                eta.step()
                held = 0
    assert eta.forecast().remaining.estimate == pytest.approx(truth, rel=0.02)


def test_a_loop_that_ends_by_itself_after_a_time(clock):
    eta = tracker(clock, max_time=3600)
    steps(eta, clock, 600, 1)
    assert eta.forecast().remaining.estimate == 3000
