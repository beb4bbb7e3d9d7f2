import sys
from dataclasses import replace
from datetime import datetime

import pytest
from rig import learning_curve, loop, reports, steps, tracker

from traineta import Patience
from traineta.forecast.timing.shifts import Shift
from traineta.session.sinks.display import DisplaySink
from traineta.views import wording
from traineta.views.smoothing import DisplaySmoother
from traineta.views.status_lines import Lines


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        (0.2, "0 s"),
        (59.6, "1 min"),
        (200, "3 min 20 s"),
        (1080, "18 min"),
        (3599, "1 h"),
        (7500, "2 h 5 min"),
        (86_399, "1 d"),
    ],
)
def test_durations(seconds, text):
    assert wording.duration(seconds) == text


def test_a_time_has_its_date_unless_it_is_today():
    now = datetime(2026, 7, 3, 23, 50)
    assert wording.clock_time(datetime(2026, 7, 3, 23, 59), now) == "23:59"
    assert wording.clock_time(datetime(2026, 7, 4, 0, 5), now) == "Sat 4 Jul 00:05"
    assert wording.clock_time(datetime(2027, 7, 4, 0, 5), now) == "Sun 4 Jul 2027 00:05"


def test_no_chance_reads_as_certain():
    assert [wording.chance(share) for share in (0, 0.5, 0.999)] == ["<1%", "50%", ">99%"]


def test_a_log_file_gets_few_whole_lines(clock, capsys):
    with tracker(clock, max_steps=36_000, display=True, name="a\x1b[2J\nb") as eta:
        steps(eta, clock, 36_000, 1)
    output, log = capsys.readouterr()
    lines = log.splitlines()
    assert output == ""
    assert 10 < len(lines) < 60
    assert all(line.startswith("[traineta] a [2J b: ") and line.isprintable() for line in lines)
    assert "step 4 of 36,000 | 1 step/s | ends about" in lines[0]
    assert "finished in 10 h, at step 36,000 of 36,000" in lines[-1]
    assert "were 0% off" in lines[-1]


def test_a_pace_that_never_settles_is_announced_ever_more_rarely(clock, capsys):
    eta, display = tracker(clock, max_epochs=600), DisplaySink(Lines(sys.stdout))
    for spell in range(59):
        before, after = (10, 20) if spell % 2 else (20, 10)
        reports(eta, clock, [1] * 10, after)
        display.show(replace(eta._run.status(), shift=Shift(0, "pace", before, after, None)))
    assert 3 <= capsys.readouterr().err.count("new estimate") <= 9


def test_a_line_names_the_likely_stop_and_the_limit(clock):
    eta = tracker(clock, max_epochs=150, stop=Patience(10), time_limit=10**6)
    for value in learning_curve(23):
        loop(eta.train(range(10)), clock, 1)
        eta.report(value)
    line = wording.one_line(eta._run.status())
    assert f"epoch 23 of ~{eta.forecast().stop.estimate:.0f} (cap 150)" in line
    assert "fits the time limit: >99% | early stop" in line


def finishes(clock, values):
    """The forecast finish after each check, and the one that is shown."""
    eta, steady = tracker(clock, max_epochs=300, stop=Patience(20)), DisplaySmoother()
    for value in values:
        reports(eta, clock, [value])
        statuses = eta._run.status(), steady.hold(eta._run.status())
        yield [round(clock.now + status.forecast.remaining.estimate) for status in statuses]


def test_the_shown_finish_moves_far_less_often_than_the_forecast(clock):
    forecast, shown = zip(*finishes(clock, learning_curve(60, best_at=80)), strict=True)
    assert len(set(shown)) < len(set(forecast)) / 2


def test_the_shown_finish_follows_news_at_once(clock):
    stalled = learning_curve(20) + [0.5] * 17
    *_, (_, before), (forecast, shown) = finishes(clock, [*stalled, 0.1])
    assert shown == forecast > before + 15 * 60
