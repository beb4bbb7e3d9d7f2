import csv
import pickle

import keras
import numpy as np
from integrations.rigs import Result, file_names, without_figures
from rig import digits

from traineta.integrations.keras import ETA

# Keras 3.4's ModelCheckpoint uses this name, which NumPy 2 removed.
np.Inf = np.inf  # noqa: NPY201
new_eta = ETA
IMAGES, LABELS = digits()


def network(**keywords):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Dense(32, "relu"), keras.layers.Dense(10, "softmax")])
    loss = "sparse_categorical_crossentropy"
    model.compile(keras.optimizers.Adam(0.05), loss, metrics=["accuracy"], **keywords)
    return model


def fit(callbacks, model=None, **keywords):
    settings = {"epochs": 200, "batch_size": 50, "verbose": 0}
    settings["validation_data"] = IMAGES[200:], LABELS[200:]
    model = model or network()
    return model.fit(IMAGES[:200], LABELS[:200], callbacks=callbacks, **settings | keywords)


def run(eta, folder, cap, patience):
    callbacks = [
        eta,
        patience and keras.callbacks.EarlyStopping(patience=patience),
        keras.callbacks.CSVLogger(folder / "log.csv"),
        keras.callbacks.ModelCheckpoint(str(folder / "last.keras")),
    ]
    model = network()
    history = fit([it for it in callbacks if it], model, epochs=cap)
    with (folder / "log.csv").open() as log:
        rows = [without_figures(row) for row in csv.DictReader(log)]
    artefacts = {
        "files": file_names(folder),
        "log": rows,
        "history": without_figures(history.history),
        "checkpoint": keras.models.load_model(folder / "last.keras").get_weights(),
        "pickle": pickle.loads(pickle.dumps(model)).get_weights(),
    }
    return Result(len(history.epoch), model.get_weights(), artefacts)
