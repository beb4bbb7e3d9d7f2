import math

import numpy as np
import pytest
from hypothesis import given, strategies
from rig import min_deltas, modes, patiences, reports, series, stop_check, tracker

from traineta import Patience
from traineta.forecast.stopping.curve import Curve


@pytest.mark.parametrize(("kind", "check"), [("ratchet", 3), ("window", 4), ("anchor", 5)])
def test_one_series_tells_the_kinds_apart(kind, check):
    assert stop_check(Patience(2, 0.375, kind=kind), [8, 7.75, 7.5, 7.5, 7.5]) == check


@given(series, patiences, min_deltas, modes)
def test_the_window_rule_is_the_papers(values, patience, min_delta, mode):
    losses = values if mode == "min" else [-value for value in values]
    fired = (
        check
        for check in range(patience + 1, len(losses) + 1)
        if min(losses[check - patience : check]) >= losses[check - patience - 1] - min_delta
    )
    assert stop_check(Patience(patience, min_delta, mode, "window"), values) == next(fired, None)


@pytest.mark.parametrize("kind", ["anchor", "ratchet", "window"])
def test_nan_uses_patience_and_a_missing_value_does_not(kind):
    rule = Patience(2, kind=kind)
    assert stop_check(rule, [1, math.nan, math.inf]) == 3
    assert stop_check(rule, [1, None, None, 2, None, 2]) == 6
    assert stop_check(rule, [1, math.nan, 0.5, 0.4]) is None


@pytest.mark.parametrize(
    "arguments", [(0,), (2.5,), (3, -0.1), (3, math.nan), (3, 0, "auto"), (3, 0, "min", "keras")]
)
def test_a_bad_rule_raises(arguments):
    with pytest.raises(ValueError, match="must be"):
        Patience(*arguments)


@given(
    strategies.lists(strategies.none() | strategies.floats(), max_size=150),
    strategies.integers(0, 9),
    modes,
)
def test_a_curve_is_the_same_whether_checks_come_singly_or_in_batches(values, cut, mode):
    rule = Patience(3, 0.5, mode)
    singly, batched = Curve(rule, [(value, 0.1, None) for value in values]), Curve(rule)
    for batch in (values[:cut], values[cut:]):
        batched.extend(batch, [0.1] * len(batch))
    for name in ("losses", "waits", "lrs", "train_losses", "bests", "floor"):
        np.testing.assert_array_equal(getattr(batched, name), getattr(singly, name))


@pytest.mark.parametrize("kind", ["anchor", "ratchet", "window"])
@given(series, patiences, min_deltas, modes, strategies.integers(0, 30))
def test_many_checks_at_once_count_as_one_by_one(kind, values, patience, min_delta, mode, cut):
    rule = Patience(patience, min_delta, mode, kind)
    singly, together = Curve(rule, [(value, None, None) for value in values]), Curve(rule)
    together.extend(values[:cut])
    together.extend(values[cut:])
    assert together.waits.tolist() == singly.waits.tolist()
    assert (together.wait, together.counter.bar) == (singly.wait, singly.counter.bar)


def test_a_warmup_passes_before_the_rule_counts(clock):
    assert stop_check(Patience(3, warmup=30), [1.0] * 50) == 34
    eta = tracker(clock, max_epochs=100, stop=Patience(3, warmup=30))
    reports(eta, clock, [1.0] * 12)
    assert eta.forecast().stop.quantile(0) == 34
    assert 34 <= eta.forecast().stop.estimate <= 38


@pytest.mark.parametrize("cap", [100, None])
def test_a_loop_that_goes_on_past_its_patience_is_not_said_to_have_ended(clock, cap):
    eta = tracker(clock, max_epochs=cap, stop=Patience(3))
    reports(eta, clock, [1.0] * 12)
    forecast = eta.forecast()
    assert (forecast.remaining and forecast.remaining.estimate) == (cap and pytest.approx(88 * 60))
    assert "warmup=" in forecast.reason
