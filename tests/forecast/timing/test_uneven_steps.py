"""Steps that are queued, grow or change, told by a Tracker, a saved log and a live console."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from rig import Clock, answer, printed, tracker, watched

from traineta.distribution import summary
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named


def line(step, cap):
    return f"step {step}/{cap} | loss {1 + 1 / step:.4f}"


def write_log(path, seconds, cap):
    began = datetime.now() - timedelta(seconds=float(np.sum(seconds)))
    with path.open("w") as log:
        for step, at in enumerate(np.cumsum(seconds), start=1):
            stamp = (began + timedelta(seconds=float(at))).isoformat(" ", "milliseconds")
            print(stamp, line(step, cap), file=log)
    return path


def by_tracker(seconds, cap, folder):
    clock = Clock()
    eta = tracker(clock, max_steps=cap)
    for each in seconds:
        clock.pass_(each)
        eta.step()
    return summary(eta.forecast().remaining)


def by_log(seconds, cap, folder):
    return watched(write_log(folder / "train.log", seconds, cap))["remaining"]


def by_console(seconds, cap, folder):
    times = np.cumsum(seconds).tolist()
    state = printed((at, line(step, cap)) for step, at in enumerate(times, start=1))
    return summary(Engine(method_named("auto")).status(state, times[-1]).forecast.remaining)


@pytest.fixture(params=[by_tracker, by_log, by_console])
def left_after(request, tmp_path):
    """The time left after steps of these seconds, of so many in all."""
    return lambda seconds, cap: request.param(seconds, cap, tmp_path)


def test_a_late_slowdown_outweighs_a_long_past(left_after):
    left = left_after([25] * 1000 + [118] * 49, 4984)
    assert left["estimate"] == pytest.approx(464_330, rel=0.05)


def test_even_steps_have_a_narrow_range(left_after):
    left = left_after([10] * 200, 5000)
    assert left["estimate"] == pytest.approx(48_000, rel=0.01)
    assert 0.85 * 48_000 < left["low"] < left["high"] < 1.15 * 48_000


def test_even_steps_leave_little_chance_of_an_early_deadline(tmp_path):
    log = write_log(tmp_path / "train.log", [10] * 200, 5000)
    assert answer("watch", log, "--once", "--deadline", "9h")["fit_chance"] < 0.1


QUEUES = {
    "full after 36": [0.01] * 36 + [1] * 13 + [36.64],
    "never full": [0.02] * 19 + [9.62],
}


@pytest.mark.parametrize("done", [200, 230, 249])
@pytest.mark.parametrize("queue", QUEUES)
def test_queued_steps_are_timed_from_wait_to_wait(left_after, queue, done):
    seconds = np.resize(QUEUES[queue], 5000)
    left = left_after(seconds[:done], 5000)
    truth = seconds[done:].sum()
    assert left["estimate"] == pytest.approx(truth, rel=0.05)
    assert truth / 1.5 < left["low"] < truth < left["high"] < truth * 1.5


@pytest.mark.parametrize("seed", range(2))
def test_steps_that_grow_noisily(left_after, seed):
    seconds = np.linspace(30, 90, 1000) * np.random.default_rng(seed).uniform(0.8, 1.2, 1000)
    left = left_after(seconds[:400], 1000)
    truth = seconds[400:].sum()
    assert left["estimate"] == pytest.approx(truth, rel=0.1)
    assert left["low"] < truth < left["high"]


def test_a_noisy_step_is_no_drift(left_after):
    seconds = np.repeat([10, 14], 100) * np.random.default_rng(0).uniform(0.8, 1.2, 200)
    assert left_after(seconds, 2200)["estimate"] == pytest.approx(28_000, rel=0.1)


def test_a_long_warm_up_does_not_stretch_the_range(left_after):
    left = left_after([14] * 262 + [0.14] * 738, 100_000)
    assert left["estimate"] == pytest.approx(13_860, rel=0.05)
    assert left["high"] < 2 * 13_860
