"""A job that reads 100 MB in each of 20 epochs, seen twice a second."""

import numpy as np
import pytest

from traineta.forecast import methods
from traineta.forecast.engine import Engine
from traineta.forecast.state import events
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.shifts import next_shift
from traineta.forecast.timing.timeline import Mark, Timeline
from traineta.portable.plan import Plan
from traineta.views import wording

SIZE, EPOCHS = 100e6, 20


def watched(speed, until, size=SIZE, gap=0.5):
    """`speed` gives epochs a second at each time. Returns the state, and the shifts on the way."""
    state = RunState(events.Started("id", "job", 0.0, "auto", Plan(EPOCHS, read_from="epochs")))
    state.apply(events.Launched(0.0, EPOCHS, int(SIZE)))
    state.apply(events.Reached(0.0, 0))
    done, shifts = 0.0, []
    for at in np.arange(gap, until + 0.1, gap).tolist():
        before, done = done, round(done + speed(at) * gap, 9)
        if done // 1 > before // 1:
            ended = at - gap * (done % 1) / (done - before)
            state.apply(events.Reached(ended, done // 1, True))
        state.apply(events.IoSampled(at, int(done * size), int(done * size), 0.0))
        if state.shift not in (None, *shifts):
            shifts.append(state.shift)
    return state, shifts, done


def test_reads_that_cease_while_the_run_goes_on_are_no_shift():
    state, _, _ = watched(lambda at: 0.1, 50)
    for second in range(1, 20):
        state.apply(events.Reached(50.0 + second, 5 + second / 10, second == 10))
        state.apply(events.IoSampled(50.0 + second, int(5 * SIZE) + 9000 * second, 0, 0.0))
    assert state.shift is None


@pytest.mark.parametrize(
    "method", [methods.method_named("auto"), methods.recorded_method("io-etem")]
)
@pytest.mark.parametrize("factor", [0.5, 0.85, 1.2])
def test_a_lasting_shift_of_bandwidth_gives_a_new_estimate_within_an_epoch(method, factor):
    now = 54 + max(10 / factor, 10) // 1
    state, shifts, done = watched(lambda at: 0.1 * (factor if at > 54 else 1), now)
    status = Engine(method).status(state, now)
    assert [shift.of for shift in shifts] == ["bandwidth"]
    assert status.forecast.remaining.estimate == pytest.approx((EPOCHS - done) * 10 / factor, 0.03)
    assert f"read bandwidth {'fell' if factor < 1 else 'rose'}" in wording.shift(status)


def test_a_sample_that_holds_both_bandwidths_is_no_part_of_the_new_one():
    state, [shift], done = watched(lambda at: np.interp(at, (10, 12), (0.5, 0.25)), 12, gap=1)
    left = Engine(methods.method_named("auto")).status(state, 12).forecast.remaining
    assert (shift.after, left.estimate) == pytest.approx((25e6, (EPOCHS - done) * 4))


def test_a_job_that_reads_nothing_shows_its_shift_in_its_pace():
    state, _, done = watched(lambda at: 0.1 if at <= 50 else 0.08, 76, size=0)
    status = Engine(methods.method_named("auto")).status(state, 76)
    assert "time per epoch rose 25%, from 10 s to 12.5 s" in wording.shift(status)
    assert status.forecast.remaining.estimate == pytest.approx((EPOCHS - done) * 12.5, 0.01)


def test_after_a_shift_the_time_left_falls_through_an_interval_longer_than_the_last():
    plan = Plan(max_steps=1000, read_from="steps", epoch_name="step")
    state = RunState(events.Started("id", "job", 0.0, "auto", plan))
    state.apply(events.Launched(0.0, None, None))
    engine = Engine(methods.method_named("auto"))
    # Until the first check, at step 200, intervals last ten seconds. One ends at step 102.
    for step in range(400):
        at = 0.3 * step + 0.1 * max(step - 102, 0)
        state.apply(events.Reached(at, step, step == 200))
        if step == 200:
            state.apply(events.Checked(at, 2.3))
        state.apply(events.IoSampled(at, 0, 0, 0.0))
        if step in (250, 300, 399):
            assert state.shift.of == "pace"
            left = engine.status(state, at).forecast.remaining
            assert left.estimate == pytest.approx((1000 - step) * 0.4, 0.02)


@pytest.mark.parametrize(
    "speed",
    [
        lambda at: 0.1 if at < 50 else 0.094,
        lambda at: 0 if 50 < at <= 54 else 0.1,
        lambda at: 0 if at % 10 >= 7.5 else 0.1 / 0.75,
        lambda at: 0.02 if at <= 50 else 0.1,
    ],
    ids=["a small shift", "one pause", "validation", "a cold first epoch"],
)
def test_no_shift_is_announced_for(speed):
    assert watched(speed, 150)[1] == []


def test_the_interference_factor():
    assert Load(100, 30, 1).interference_factor(50) == pytest.approx(1.4)
    assert Load(100, 70, 1).interference_factor(50) == pytest.approx(0.6)
    assert Load(100, 104, 3).interference_factor(50) == pytest.approx(0.5)  # an equal part
    assert Load(None, 70, 1).interference_factor(50) is None


def test_reads_that_have_ended_between_two_samples_are_no_new_bandwidth():
    timeline = Timeline()
    for epoch in range(5):
        timeline.advance(Mark(3.0 * epoch, epoch), True)
        timeline.sample(3.0 * epoch + 1e-9, 3e7 * epoch, 0, 0, 0)
    for at in (14.5, 15.0):
        timeline.sample(at, 1.3e8, 0, 0, 0)
    assert next_shift(timeline, None) is None


def test_lines_that_are_read_at_once_give_no_pace_of_nothing():
    state = RunState(events.Started("id", "job", 0.0, "auto", Plan(EPOCHS, read_from="epochs")))
    for at, done in [(0.0, 0), (2.0, 1), (2.0, 2)]:
        state.apply(events.Reached(at, done))
    assert state.phases.durations[Phase.BATCH].recent_s == pytest.approx(2.0)
