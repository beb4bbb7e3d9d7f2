"""Keras on JAX, which keeps the model's state outside it during an epoch."""

import keras
import pytest
from integrations.rigs.keras import ETA, fit, network

pytestmark = pytest.mark.framework


def syncs(callbacks):
    """In two epochs of 50 batches."""
    model, calls = network(), []
    name = "state_sync" if hasattr(model, "state_sync") else "jax_state_sync"
    sync = getattr(model, name)
    setattr(model, name, lambda: calls.append(None) or sync())
    fit(callbacks, model, epochs=2, batch_size=4)
    return len(calls)


def test_the_state_is_not_copied_back_for_each_batch():
    assert keras.backend.backend() == "jax"
    assert syncs([ETA()]) - syncs([]) <= 3
