from math import inf, nan

import pytest
from rig import answer, call, learning_curve, reports, tracker

from traineta.forecast.divergence import Divergence, find_divergence

FALL = [2.3, 1.4, 0.9, 0.7, 0.6, 0.55]
RISE = [0.1, 0.11, 0.1, 0.1, 0.11, 0.1, 0.9, 0.95, 0.97]


@pytest.mark.parametrize(
    ("values", "losses", "mode", "expected"),
    [
        ([*FALL, nan], [], None, Divergence(7, "nan")),
        ([*FALL, None, inf, nan], [], "min", Divergence(8, "nan")),
        ([nan, nan, nan], [], "min", Divergence(1, "nan")),
        ([*FALL, 2.3, 2.31, 2.3], [], None, Divergence(7, "leap")),
        ([*FALL, 1.0, 2, 4, 8, 16], [], "min", Divergence(8, "leap")),
        ([2.3, 90, 800, 5e4], [], "min", Divergence(2, "leap")),
        ([0.5] * 8, [*FALL, nan, nan], "max", Divergence(7, "nan")),
        ([0.5] * 9, [*FALL, 9, 8, 9], "max", Divergence(7, "leap")),
        ([*FALL, *[nan] * 10], [1 / n for n in range(1, 17)], "min", Divergence(7, "nan")),
    ],
)
def test_a_loss_that_turns_nan_or_leaps_has_diverged(values, losses, mode, expected):
    assert find_divergence(values, losses, mode) == expected


@pytest.mark.parametrize(
    ("values", "losses", "mode"),
    [
        pytest.param(learning_curve(300), [], "min", id="it learns"),
        pytest.param([*FALL, *(0.55 + n / 20 for n in range(80))], [], "min", id="it overfits"),
        pytest.param([*FALL, 9, 8, 0.5, 0.5], [], "min", id="a spike"),
        pytest.param([1, 0.1, 0.01, 0.001, 0.001, 0.001, 0.01, 0.01, 0.01], [], "min", id="near 0"),
        pytest.param([2.3, 7, 8, 7, 2], [], "min", id="a warm-up"),
        pytest.param([*FALL, None, None, None], [nan] * 9, "min", id="missing values"),
        pytest.param([nan, nan, 2.0], [], "min", id="NaN at first"),
        pytest.param([*FALL, nan, nan], [*FALL, 0.5, 0.4], "min", id="NaN as it trains well"),
        pytest.param(RISE, [], "max", id="an accuracy"),
        pytest.param(RISE, [], None, id="what may be an accuracy"),
        pytest.param([-1, -2, -3, -3, -1, -1, -1], [], "min", id="below zero"),
    ],
)
def test_a_healthy_fit_has_not_diverged_at_any_check(values, losses, mode):
    for count in range(len(values) + 1):
        assert find_divergence(values[:count], losses[:count], mode) is None


def test_a_divergence_shows_in_the_display_the_list_and_one_message(clock, receiver, capfd):
    keywords = {"name": "net", "display": True, "record": True, "notify": receiver.url}
    with tracker(clock, max_epochs=50, **keywords) as eta:
        reports(eta, clock, [*FALL, nan, nan, nan], 2)
        assert answer("ls")["runs"][0]["trouble"] == "diverged"
    assert capfd.readouterr().err.count("net has diverged: its loss turned NaN at epoch 7.") == 1
    assert receiver.events.count("diverged") == 1
    assert "its loss turned NaN at epoch 7" in receiver.messages[-1]["text"]
    assert "finished, diverged" in call("ls").stdout
