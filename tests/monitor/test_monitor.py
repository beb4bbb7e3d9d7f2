"""A monitor that is fed a recording, so that hours of a command take no time."""

from pathlib import Path

import pytest
from rig import monitored

from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.history import journal


@pytest.fixture(autouse=True)
def _with_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.py").touch()


def epochs(seconds, began_at=0.0):
    """The lines of a fit whose epochs take these times."""
    at = began_at
    for epoch, epoch_s in enumerate(seconds, start=1):
        at += epoch_s
        yield at, f"Epoch {epoch}/{len(seconds)} val_loss={1 / epoch:.3f}"


def statuses_of(path):
    return list(replay(*journal.read(path), method_named("auto")))


def finish_forecast_at(statuses, at):
    status = min(statuses, key=lambda status: abs(status.elapsed_s - at))
    return status.elapsed_s + status.forecast.remaining.estimate


def test_a_lasting_shift_is_announced(capsys):
    monitored(epochs([60] * 8 + [120] * 7), exits_at=1320)
    assert "new estimate: ends about" in capsys.readouterr().err


def test_an_even_pace_announces_no_shift(capsys):
    monitored(epochs([60] * 15), exits_at=900)
    errors = capsys.readouterr().err
    assert ("finished in 15 min" in errors, "new estimate" in errors) == (True, False)


def test_the_first_time_left_does_not_wait_its_turn(capsys):
    monitored([(9.5, "Data is loaded"), (10, "Epoch 1/6 loss 0.9")], exits_at=10.1)
    assert "s left" in capsys.readouterr().err


def test_the_flag_counts_fits_that_nothing_announces():
    recording = [line for fit in range(6) for line in epochs([60] * 5, began_at=300 * fit)]
    statuses = statuses_of(monitored(recording, exits_at=1800, parts=6))
    assert finish_forecast_at(statuses, 900) == pytest.approx(1800, rel=0.1)


def test_printed_folds_are_counted():
    recording = []
    for fold in range(6):
        recording += [(300 * fold, f"Fold {fold + 1}/6"), *epochs([60] * 5, began_at=300 * fold)]
    statuses = statuses_of(monitored(recording, exits_at=1800))
    assert finish_forecast_at(statuses, 900) == pytest.approx(1800, rel=0.1)
    assert all(status.forecast.fraction != 1 for status in statuses[:-1])


def test_two_stages_and_a_test_pass_are_counted_on_the_second_run():
    recording = [*epochs([60] * 10), (600, "fine-tuning"), *epochs([300] * 4, began_at=600)]
    monitored(recording, exits_at=2700)
    statuses = statuses_of(monitored(recording, exits_at=2700))
    for at in (300, 900, 1500):
        assert finish_forecast_at(statuses, at) == pytest.approx(2700, rel=0.1)
