"""Keras on JAX, which keeps the model's state outside it during an epoch."""

import os
import sys

from rig import python


def test_the_state_is_not_copied_back_for_each_batch():
    code = """
        from integrations.rigs.keras import ETA, fit, network

        for callbacks in ([], [eta := ETA()]):
            model, syncs = network(), []
            name = "state_sync" if hasattr(model, "state_sync") else "jax_state_sync"
            sync = getattr(model, name)
            setattr(model, name, lambda: syncs.append(None) or sync())
            fit(callbacks, model, epochs=2, batch_size=4)
            print(len(syncs))
        print(eta.forecast().stop.estimate)
    """
    done = python(code, env={"KERAS_BACKEND": "jax", "PYTHONPATH": os.pathsep.join(sys.path)})
    assert done.returncode == 0, done.stderr
    bare, followed, stop = map(float, done.stdout.split())
    assert (followed - bare <= 3, stop) == (True, 2)
