"""Keras 3, on any backend."""

import keras
from sklearn.datasets import load_digits

from traineta.integrations.keras import ETA

images, labels = load_digits(return_X_y=True)
model = keras.Sequential([keras.layers.Dense(64, "relu"), keras.layers.Dense(10, "softmax")])
model.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy")

stopper = keras.callbacks.EarlyStopping(patience=5, min_delta=1e-3)
model.fit(images / 16, labels, epochs=200, validation_split=0.2, callbacks=[stopper, ETA(stopper)])
