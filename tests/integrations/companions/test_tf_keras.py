"""tf.keras 2, which has classes of its own."""

import pytest
import tf_keras
from rig import assert_named_the_stop, digits, recorded_events

from traineta.forecast.state.events import Checked, Trained
from traineta.integrations.keras import ETA

pytestmark = pytest.mark.framework


IMAGES, LABELS = digits()


def fit(callbacks, rate=0.05, **keywords):
    tf_keras.utils.set_random_seed(0)
    layers = [tf_keras.layers.Dense(32, "relu"), tf_keras.layers.Dense(10, "softmax")]
    model, optimizer = tf_keras.Sequential(layers), tf_keras.optimizers.Adam(rate)
    model.compile(optimizer, "sparse_categorical_crossentropy", ["accuracy"], **keywords)
    return model.fit(IMAGES, LABELS, 50, 200, 2, callbacks, validation_split=1 / 3).history


@pytest.mark.parametrize("monitor", ["val_loss", "val_accuracy"])
def test_it_names_the_stop(monitor, capsys):
    stopper, seen = tf_keras.callbacks.EarlyStopping(monitor, patience=3), []
    history = fit([stopper, ETA(stopper, on_forecast=seen.append)])
    assert_named_the_stop(seen, stopper.stopped_epoch + 1)
    assert history["eta_stop"][-1] == stopper.stopped_epoch + 1
    assert "eta_" not in capsys.readouterr().out


def test_it_finds_the_stopper_and_counts_batches_under_a_schedule():
    rate, seen = tf_keras.optimizers.schedules.ExponentialDecay(0.05, 100, 0.5), []
    callbacks = [ETA(on_forecast=seen.append), tf_keras.callbacks.EarlyStopping(patience=2)]
    epochs = len(fit(callbacks, rate, steps_per_execution=2)["loss"])
    assert_named_the_stop(seen, epochs)
    events = recorded_events()
    assert sum(it.batches for it in events if isinstance(it, Trained)) == 4 * epochs
    assert all(0 < it.lr <= 0.05 for it in events if isinstance(it, Checked))
