import numpy as np
import pytest
from rig import learning_curve, loop, reports, steps, stop_check, tracker

from traineta import Patience
from traineta.distribution import certain
from traineta.forecast.scorecard import Scorecard
from traineta.forecast.stopping.dong_luo import DongLuo, fit_power_law

RULE = Patience(10, min_delta=0.002, kind="window")
CHECKS = np.arange(1.0, 301)
POWER_LAW = 0.6 * CHECKS**-0.8 + 0.1


def stop_after(clock, values, rule=RULE, **keywords):
    eta = tracker(clock, max_epochs=300, stop=rule, method="dong-luo", **keywords)
    reports(eta, clock, values)
    return eta.forecast().stop


def test_the_fit_recovers_a_power_law():
    law = fit_power_law(CHECKS[:50], POWER_LAW[:50])
    assert (law.a, law.b, law.c) == pytest.approx((0.6, 0.8, 0.1), rel=0.01)


def test_the_fit_recovers_it_from_a_late_window_too():
    law = fit_power_law(CHECKS[-50:], POWER_LAW[-50:])
    assert (law.a, law.b, law.c) == pytest.approx((0.6, 0.8, 0.1), rel=0.01)


@pytest.mark.parametrize(("errors", "level"), [([1, 2, 3], 2), ([0, 0, 0], 0), ([-1, -2, -3], 0)])
def test_the_fit_neither_rises_nor_goes_below_zero(errors, level):
    law = fit_power_law(CHECKS[:3], np.array(errors, dtype=float))
    assert law(CHECKS) == pytest.approx(level)


def test_with_too_few_checks_it_forecasts_the_cap(clock):
    assert stop_after(clock, POWER_LAW[:2]).estimate == 300


def test_a_noiseless_power_law_stops_where_the_rule_says(clock):
    truth = stop_check(RULE, POWER_LAW)
    assert stop_after(clock, POWER_LAW[:20]).estimate == pytest.approx(truth, abs=2)


def test_an_accuracy_is_forecast_as_its_error(clock):
    in_percent = Patience(10, min_delta=0.2, mode="max", kind="window")
    expected = stop_after(clock, POWER_LAW[:20]).estimate
    accuracy = 100 * (1 - POWER_LAW[:20])
    assert stop_after(clock, accuracy, in_percent).estimate == pytest.approx(expected, abs=1)


def test_noise_brings_the_stop_forward_and_a_decaying_rate_calms_it(clock):
    noisy = POWER_LAW[:20] + np.random.default_rng(0).normal(0, 0.004, 20)
    rule = Patience(10)
    fixed = stop_after(clock, noisy, rule)
    decaying = stop_after(clock, noisy, rule, lr_plan=np.exp(-0.1 * CHECKS))
    assert fixed.quantile(0.1) < fixed.estimate < fixed.quantile(0.9) < decaying.estimate


def test_the_estimate_outlives_a_step_down_in_the_rate(clock):
    plan = [1e-3] * 20 + [1e-4] * 280
    values = [*POWER_LAW[:20], *(POWER_LAW[20:25] - 0.05)]
    before = stop_after(clock, values[:20], lr_plan=plan)
    assert stop_after(clock, values, lr_plan=plan).estimate == before.estimate


def test_the_estimate_is_the_mean_of_the_modes():
    stops = np.concatenate([np.full(500, 50.0), np.full(500, 70.0), np.linspace(100, 1000, 1000)])
    assert DongLuo()._estimate(stops, 0, 1000) == 60


def test_it_is_repeatable_and_keeps_to_the_floor(clock):
    values = learning_curve(30) + [1.0] * 6
    stop = stop_after(clock, values, Patience(10))
    assert stop == stop_after(clock, values, Patience(10))
    assert stop.quantile(0) > 36


def test_time_left_is_cost_left_over_the_speed_of_ten_seconds(clock):
    eta = tracker(clock, max_steps=1000, samples_per_step=32, method="dong-luo")
    steps(eta, clock, 100, 1)
    steps(eta, clock, 20, 0.5)
    forecast = eta.forecast()
    assert (forecast.cost, forecast.speed, forecast.fraction) == pytest.approx((32_000, 64, 0.12))
    assert forecast.remaining.estimate == pytest.approx(440)


def test_validation_adds_a_third_to_the_speed(clock):
    eta = tracker(clock, max_epochs=5, method="dong-luo")
    loop(eta.train(range(10)), clock, 1)
    loop(eta.validate(range(30)), clock, 1 / 3)
    assert eta.forecast().speed == pytest.approx(1)


@pytest.mark.parametrize(("factor", "error"), [(1, 0), (1.5, 0.5), (0.25, 0.75)])
def test_the_error_measure_is_an_area_over_the_area_under_the_truth(factor, error):
    scorecard = Scorecard()
    for at in range(10_000):
        scorecard.add(at, certain(factor * (10_000 - at)))
    assert scorecard.score(10_000).error == pytest.approx(error)
