"""A command that has run before, on a machine whose load has changed since."""

import sys
from pathlib import Path

import pytest
from rig import answer, monitored, printed, tracker

from traineta.forecast import reasons
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.forecast.state import events

EARLIER_RUN = events.Estimated(0.0, [24.0])


@pytest.fixture(autouse=True)
def _with_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").touch()


def steps(count, step_s):
    """Every tenth of 1,000 steps is printed, and every 400th is validated."""
    for step in range(0, count + 1, 10):
        yield step * step_s, f"step {step}/1000 | loss {3 * 0.999**step:.4f}"
        if step and step % 400 == 0:
            yield step * step_s, f"step {step}/1000 | val loss {3.1 * 0.999**step:.4f}"


def forecast_after(lines, event, **keywords):
    state = printed(lines, **keywords)
    state.apply(event)
    return Engine(method_named("auto")).status(state, state.at).forecast


@pytest.mark.parametrize(
    ("done", "step_s"), [(100, 0.01), (500, 0.01), (500, 0.02), (100, 0.03), (100, 0.06)]
)
def test_todays_pace_outweighs_an_earlier_run_that_disagrees(done, step_s):
    forecast = forecast_after(steps(done, step_s), EARLIER_RUN)
    assert forecast.remaining.estimate == pytest.approx((1000 - done) * step_s, rel=0.05)


def test_an_earlier_run_stands_for_validations_that_are_yet_to_be_seen():
    forecast = forecast_after(steps(50, 0.02), EARLIER_RUN)
    assert forecast.reason == reasons.FROM_EARLIER_RUNS


def estimate_after(*epochs_s):
    """The estimate after a run of ten epochs at each of these paces."""
    for epoch_s in epochs_s:
        lines = [(n * epoch_s, f"Epoch {n}/10 val_loss={1 / n:.3f}") for n in range(1, 11)]
        monitored(lines, exits_at=10 * epoch_s)
    return answer("estimate", "--dry-run", "--", sys.executable, "train.py")["seconds"]


def test_a_range_from_one_run_allows_for_another_load():
    seconds = estimate_after(60)
    assert seconds["estimate"] == pytest.approx(600, rel=0.02)
    assert 400 < seconds["low"] < 480
    assert 800 < seconds["high"] < 900


def test_runs_that_agree_narrow_the_range():
    assert estimate_after(60, 61, 59, 60)["high"] < 750


def test_runs_that_differ_widen_the_range_to_hold_them():
    assert estimate_after(140, 60)["high"] > 1250


@pytest.mark.parametrize(
    "set_up", ["Namespace(train_epochs=10)", "Using device: cpu", "Loaded 50000 samples"]
)
def test_the_start_up_is_no_part_of_the_first_epoch(set_up):
    lines = [(8, set_up), (9, "Epoch: 1 | Train Loss: 0.8000 Val Loss: 0.9000")]
    mostly_waiting = events.IoSampled(8, 0, 0, 0, 0.1)
    left = forecast_after(lines, mostly_waiting, epochs=10).remaining
    assert left.estimate == pytest.approx(9, rel=0.15)


def test_a_validation_that_only_an_earlier_run_has_timed_follows_todays_pace(clock):
    eta = tracker(clock, max_steps=1000, validate_every=500)
    eta._run.state.apply(
        events.HistoryFound(0.0, seconds_per_phase={"batch": 1, "validation": 100})
    )
    for _ in range(100):
        clock.pass_(2)
        eta.step()
    assert eta.forecast().remaining.estimate == pytest.approx(900 * 2 + 2 * 200, rel=0.02)
