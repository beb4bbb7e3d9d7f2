from datetime import datetime, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traineta import Forecast
from traineta.distribution import spread_around
from traineta.views.notify.messages import message
from traineta.views.notify.outlook import Outlook, killed, stalled
from traineta.views.notify.policy import Told, decide

HOUR = 3600
NOON = datetime(2026, 3, 1, 12, tzinfo=timezone.utc)


def at(elapsed_s, end_s, width=0.1, name="cv", uncounted=None, **facts):
    remaining = spread_around(end_s - elapsed_s, width)
    forecast = Forecast(NOON, "", remaining=remaining, uncounted=uncounted)
    return Outlook(name, "running", elapsed_s, forecast, "epoch 3 of 9", **facts)


def sent(outlooks):
    """Each event, with the time at which it is sent."""
    told, events = Told(), []
    for now in outlooks:
        told, event = decide(told, now)
        events += [(event, now.elapsed_s)] if event else []
    return events


def minutes(first, last):
    return range(60 * first, 60 * last, 60)


def test_a_steady_run_is_forecast_once_and_early():
    assert sent(at(it, HOUR) for it in minutes(1, 60)) == [("forecast", 120)]


def test_a_wide_range_waits_until_a_fifth_is_done():
    [(event, elapsed_s)] = sent(at(it, HOUR, width=1) for it in minutes(1, 60))
    assert (event, 0.2 * HOUR <= elapsed_s <= 0.25 * HOUR) == ("forecast", True)


@pytest.mark.parametrize("facts", [{"end_s": 70}, {"end_s": HOUR, "uncounted": "later folds"}])
def test_no_forecast_is_sent_that_nobody_could_plan_on(facts):
    assert sent(at(it, **facts) for it in range(8, 70)) == []


def test_a_lasting_move_is_told_once_and_a_passing_one_never():
    def run(slow_minutes):
        ends = (2 * HOUR if it // 60 in slow_minutes else HOUR for it in minutes(1, 58))
        return [event for event, _ in sent(map(at, minutes(1, 58), ends))]

    assert run(range(20, 60)) == ["forecast", "moved"]
    assert run(range(20, 22)) == ["forecast"]


def test_a_miss_is_told_once_however_the_chance_wavers():
    chances = [0.4 if it // 600 % 2 == 0 else 0.6 for it in minutes(1, 60)]
    run = [at(it, HOUR, fit_chance=p) for it, p in zip(minutes(1, 60), chances, strict=True)]
    assert sent(run) == [("will_miss", 120)]


def test_a_stall_is_told_once_and_a_pause_after_long_work_is_none():
    last = at(HOUR, 2 * HOUR)
    assert sent(stalled(last, silence_s) for silence_s in (30, 300)) == []
    run = [stalled(last, 700), stalled(last, 800), last, stalled(last, 900), killed(last), last]
    assert [event for event, _ in sent(run)] == ["stalled", "stalled", "failed"]


@given(st.lists(st.floats(0.5, 2), min_size=1, max_size=200))
def test_a_forecast_that_jumps_within_a_factor_of_two_sends_few_messages(factors):
    run = [at(60 * it, 60 * it + HOUR * factor) for it, factor in enumerate(factors, start=1)]
    assert len(sent(run)) <= 6


@pytest.mark.parametrize(
    "name", ["@channel", "<!here>", "<@U123>", "@everyone\n", "[x](http://a)", "<b>x</b>"]
)
def test_a_name_pings_nobody(name):
    posted = message("forecast", at(60, HOUR, name=name), Told())
    assert posted["name"] == name
    for acted_on in ("@c", "@e", "@U", "<", "](", "\n"):
        assert acted_on not in posted["text"]
