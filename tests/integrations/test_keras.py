import csv
import os
import subprocess
import sys
from types import SimpleNamespace

import keras
import numpy as np
import pytest
from hypothesis import given
from integrations.rigs.keras import IMAGES, LABELS, fit, network
from rig import (
    assert_named_the_stop,
    journal_paths,
    min_deltas,
    modes,
    patiences,
    recorded_events,
    scalars,
    series,
    stop_check,
    stops_by_check,
)

from traineta import Patience
from traineta.forecast.state.events import Trained, Validated
from traineta.integrations.keras import ETA

pytestmark = pytest.mark.framework


EarlyStopping = keras.callbacks.EarlyStopping


def total(kind):
    return sum(event.batches for event in recorded_events() if isinstance(event, kind))


@pytest.mark.parametrize("eta_is_first", [False, True])
@pytest.mark.parametrize(
    "rule",
    [
        {"patience": 3, "min_delta": 0.01},
        {"patience": 3, "monitor": "val_accuracy"},
        {"patience": 0},
        {"patience": 2, "start_from_epoch": 12},
        {"patience": 3, "baseline": 0.0},
        {"patience": 3, "baseline": 0.6},
    ],
    ids=str,
)
def test_it_names_the_stoppers_stop(rule, eta_is_first):
    stopper, seen = EarlyStopping(**rule), []
    callbacks = [stopper, ETA(stopper, on_forecast=seen.append)]
    epochs = len(fit(callbacks[::-1] if eta_is_first else callbacks).epoch)
    assert epochs == stopper.stopped_epoch + 1
    assert_named_the_stop(seen, epochs)
    assert (total(Trained), total(Validated)) == (4 * epochs, 2 * epochs)


def test_it_names_the_stop_after_a_resume():
    model, stopper, seen = network(), EarlyStopping(patience=3), []
    eta = ETA(stopper, on_forecast=seen.append)
    fit([stopper, eta], model, epochs=4)
    seen.clear()
    fit([stopper, eta], model, initial_epoch=4)
    assert seen[0].stop.quantile(0) == 4 + 1 + 3  # Keras has reset its stopper
    assert_named_the_stop(seen, stopper.stopped_epoch + 1)


@pytest.mark.parametrize(
    ("settings", "warmup"),
    [({}, 12), ({"validation_freq": 5}, 2), ({"initial_epoch": 8}, 4), ({"initial_epoch": 15}, 0)],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Early stopping conditioned")
def test_start_from_epoch_is_the_rules_warmup(settings, warmup):
    stopper, seen = EarlyStopping(patience=2, min_delta=9, start_from_epoch=12), []
    history = fit([stopper, ETA(stopper, on_forecast=seen.append)], **settings).history
    state, _ = stops_by_check(journal_paths()[-1])
    assert state.plan.stop.warmup == warmup == len(history["val_loss"]) - 3
    assert state.checks.values == pytest.approx(history["val_loss"])
    assert seen[-2].stop.estimate == seen[-1].stop.estimate


def test_a_stopper_that_it_is_given_comes_before_a_less_patient_one():
    given, seen = EarlyStopping(patience=9), []
    fit([EarlyStopping(patience=2), given, ETA(given, on_forecast=seen.append)], epochs=20)
    assert seen[0].stop.quantile(0) == 10


def test_numpy_numbers_are_taken_as_numbers():
    eta = ETA()
    fit([eta], epochs=np.int64(2), steps_per_epoch=np.int64(1))
    assert (eta.forecast().stop.estimate, total(Trained)) == (2, 2)


def test_no_batch_reads_the_model():
    """On JAX, each read copies the whole state back."""
    reads = []

    class Counting(ETA):
        @property
        def model(self):
            reads.append(None)
            return super().model

    fit([Counting()], epochs=2, batch_size=5)
    assert len(reads) <= 3 < total(Trained)


def test_epochs_without_validation_are_no_checks():
    stopper, seen = EarlyStopping(patience=2), []
    with pytest.warns(UserWarning, match="not available"):
        history = fit([stopper, ETA(stopper, on_forecast=seen.append)], validation_freq=3)
    assert_named_the_stop(seen, len(history.epoch) / 3)


def test_with_no_stopper_and_no_validation_it_runs_to_the_cap():
    history = fit([ETA()], epochs=4, validation_data=None).history
    assert history["eta_stop"] == [4] * 4
    assert history["eta_s"][-2] > history["eta_s"][-1] == 0


@pytest.mark.parametrize("steps_per_execution", [2, 3])
def test_skipped_hooks_do_not_lose_batches(steps_per_execution):
    fit([ETA()], network(steps_per_execution=steps_per_execution), epochs=3)
    assert total(Trained) == 12


def test_loggers_get_the_forecast_and_the_bar_still_shows(tmp_path, capsys):
    loggers = keras.callbacks.CSVLogger(tmp_path / "log.csv"), keras.callbacks.TensorBoard(tmp_path)
    fit([ETA(), *loggers], epochs=3, verbose=1)
    with (tmp_path / "log.csv").open() as log:
        row = list(csv.DictReader(log))[1]
    assert 0 < float(row["eta_low_s"]) < float(row["eta_s"]) < float(row["eta_high_s"])
    assert "epoch_eta_s" in scalars(tmp_path / "train")
    bar = capsys.readouterr().out
    assert "Epoch 3/3" in bar
    assert "eta_" not in bar


def test_it_does_not_make_keras_wait_for_the_device():
    for hook in ("on_batch_end", "on_train_batch_end", "on_test_batch_end"):
        assert getattr(ETA, hook) is getattr(keras.callbacks.Callback, hook)


def test_it_ignores_evaluate():
    model, eta = network(), ETA()
    fit([eta], model, epochs=1)
    before = recorded_events()
    model.evaluate(IMAGES, LABELS, callbacks=[eta, ETA()], verbose=0)
    assert recorded_events() == before


@given(series, patiences, min_deltas, modes)
def test_the_anchor_rule_is_that_of_keras(values, patience, min_delta, mode):
    stopper = EarlyStopping(patience=patience, min_delta=min_delta, mode=mode)
    stopper.set_model(SimpleNamespace())
    stopper.on_train_begin()
    for epoch, value in enumerate(values):
        if not stopper.stopped_epoch:
            stopper.on_epoch_end(epoch, {"val_loss": value})
    theirs = stopper.stopped_epoch + 1 if stopper.stopped_epoch else None
    assert stop_check(Patience(patience, min_delta, mode), values) == theirs


def test_all_of_this_holds_on_tensorflow():
    """A process has one backend, so the tests above run again in another."""
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not tensorflow"]
    environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
