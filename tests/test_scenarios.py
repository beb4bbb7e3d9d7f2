"""Situations in which progress bars are known to go wrong, each with its right answer."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest
from rig import loop, python, reports, steps, tracker

from traineta import Patience
from traineta.views import wording


def assert_left(eta, seconds, within=0.02):
    assert eta.forecast().remaining.estimate == pytest.approx(seconds, rel=within)


def test_resumed_steps_are_progress_and_not_speed(clock):
    eta = tracker(clock, max_steps=1000, start_step=900)
    steps(eta, clock, 10, 1)
    assert_left(eta, 90)
    assert eta.forecast().fraction == pytest.approx(0.91)


def test_a_loaded_state_knows_the_pace_at_the_restart(clock):
    before = tracker(clock, max_steps=1000)
    steps(before, clock, 900, 1)
    eta = tracker(clock, max_steps=1000)
    eta.load_state_dict(before.state_dict())
    assert_left(eta, 100)


def test_the_forecast_is_for_all_epochs(clock):
    eta = tracker(clock, max_epochs=10)
    for _ in range(2):
        loop(eta.train(range(100)), clock, 1)
    third = iter(eta.train(range(100)))
    for _ in range(50):
        next(third)
        clock.pass_(1)
    next(third)
    assert_left(eta, 750)
    assert eta.forecast().fraction == pytest.approx(0.25)
    assert eta.forecast().speed == pytest.approx(1)


@pytest.mark.parametrize("reports_a_value", [True, False])
def test_validation_is_counted(clock, reports_a_value):
    eta = tracker(clock, max_epochs=10)
    for _ in range(2):
        loop(eta.train(range(100)), clock, 1)
        loop(eta.validate(range(20)), clock, 2.5)
        if reports_a_value:
            eta.report(1.0)
    assert_left(eta, 1200)


def test_a_validation_does_not_move_the_finish(clock):
    eta, finishes = tracker(clock, max_steps=1000, validate_every=100), {}
    for step in range(1, 302):
        steps(eta, clock, 1, 1)
        if step % 100 == 0:
            reports(eta, clock, [1.0], seconds=60)
        finishes[step] = clock.now + eta.forecast().remaining.estimate
    assert [finishes[step] for step in (299, 300, 301)] == pytest.approx([1600] * 3)


def test_a_slow_first_step_is_forgotten(clock):
    eta = tracker(clock, max_steps=1000)
    steps(eta, clock, 1, 120)
    steps(eta, clock, 19, 0.5)
    assert_left(eta, 490)


@pytest.mark.parametrize("batches", [0, 1, 100])
def test_a_slow_first_epoch_is_forgotten(clock, batches):
    eta = tracker(clock, max_epochs=20)
    for seconds in (300, 100, 100, 100):
        if batches:
            loop(eta.train(range(batches)), clock, seconds / batches)
        reports(eta, clock, [1.0], seconds=0 if batches else seconds)
    assert_left(eta, 1600)


def test_a_lasting_slowdown_is_followed(clock):
    eta = tracker(clock, max_steps=2000)
    steps(eta, clock, 1000, 1)
    steps(eta, clock, 300, 2)
    assert_left(eta, 1400)


def test_an_early_stop_is_foreseen_and_ends_at_100_percent(clock):
    eta = tracker(clock, max_epochs=100, stop=Patience(5))
    losses = [1 / epoch for epoch in range(1, 11)] + [0.1 + 0.01 * late for late in range(1, 6)]
    reports(eta, clock, losses[:14])
    stop = eta.forecast().stop
    assert stop.estimate == stop.quantile(0) == 15
    assert_left(eta, 60)
    reports(eta, clock, losses[14:])
    assert eta.should_stop
    assert (eta.forecast().fraction, eta.forecast().remaining.quantile(1)) == (1, 0)


def test_long_steps_have_a_forecast(clock):
    eta = tracker(clock, max_steps=20)
    steps(eta, clock, 5, 60)
    assert_left(eta, 900)


def test_a_stream_is_unknown_for_one_epoch_only(clock):
    eta = tracker(clock, max_epochs=5)
    for batch in eta.train(batch for batch in range(200)):
        clock.pass_(0.5)
        if batch == 100:
            within = eta.forecast()
    assert within.remaining is within.finish is within.fraction is None
    assert "no length" in within.reason
    assert_left(eta, 400)


def test_batches_are_not_updates(clock):
    eta = tracker(clock, max_steps=500, accumulate=4)
    loop(eta.train(range(400)), clock, 0.25)
    assert_left(eta, 400)
    assert eta.forecast().fraction == pytest.approx(0.2)


@pytest.mark.framework
def test_one_of_four_ranks_speaks_and_all_stop(tmp_path, home):
    script = tmp_path / "ranks.py"
    script.write_text(
        f"""
import torch.distributed as distributed, torch.multiprocessing, traineta

def work(rank):
    eta = traineta.Tracker(max_epochs=9, stop=traineta.Patience(2), name="ranks")
    distributed.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=4)
    with eta:
        while not eta.should_stop:
            for _ in eta.train(range(3)):
                distributed.barrier()
            eta.report(1.0)
    assert eta.forecast().stop.estimate == 3
    distributed.destroy_process_group()

torch.multiprocessing.start_processes(work, nprocs=4, start_method="fork")
"""
    )
    done = python(script.read_text())
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("ranks: finished") == 1
    assert len(list(home.glob("runs/*/*.jsonl"))) == 1


def test_days_are_not_lost(clock):
    eta = tracker(clock, max_steps=50_000)
    steps(eta, clock, 4640, 5)
    assert_left(eta, 226_800)
    status = eta._run.status()
    friday = replace(status.forecast, made_at=datetime(2026, 7, 3, 22).astimezone())
    [line] = wording.outlook(replace(status, forecast=friday))
    assert line.startswith("ends about Mon 6 Jul 13:00 (")
    assert line.endswith("2 d 15 h left")


def test_set_up_counts_against_the_time_limit(clock):
    eta = tracker(clock, max_epochs=100, time_limit=timedelta(hours=4))
    clock.pass_(1800)
    reports(eta, clock, [1.0] * 20, seconds=130)
    assert_left(eta, 10_400)
    assert eta.forecast().chance_by(timedelta(seconds=10_000)) < 0.1


def test_a_run_that_will_miss_its_limit_is_told_once_what_fits(clock, capsys):
    eta = tracker(clock, max_epochs=100, time_limit=timedelta(hours=4), display=True)
    clock.pass_(1800)
    reports(eta, clock, [1.0] * 20, seconds=130)
    [warning] = [line for line in capsys.readouterr().err.splitlines() if "probably miss" in line]
    assert "About 96 epochs will fit" in warning
    limit = eta._run.status().limit
    assert (int(limit.reach), limit.left_s) == (96, 10_000)
    assert 14_800 < limit.needed_s < 1.5 * 14_800
    eta.close()


def test_a_slow_first_step_raises_no_alarm(clock, capsys):
    eta = tracker(clock, max_steps=1000, time_limit=1000, display=True)
    steps(eta, clock, 1, 120)
    steps(eta, clock, 100, 0.5)
    eta.close()
    assert "miss" not in capsys.readouterr().err
