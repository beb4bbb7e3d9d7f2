"""Dilated convolutions in Keras forecast a noisy Mackey-Glass series."""

import os

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np

SEED = int(os.environ.get("SEED", 0))
WINDOW = 64
HORIZON = 20

keras.utils.set_random_seed(SEED)
rng = np.random.default_rng(SEED)

values = list(rng.uniform(0.5, 1.3, 18))
while len(values) < 2000:
    delayed = values[-18]
    values.append(0.9 * values[-1] + 0.2 * delayed / (1 + delayed**10))
series = (np.array(values) - np.mean(values)) / np.std(values)
series += rng.normal(0, 0.3, len(series))

windows = np.lib.stride_tricks.sliding_window_view(series.astype("float32"), WINDOW + HORIZON)
x = windows[:, :WINDOW, None].copy()
y = windows[:, -1].copy()

model = keras.Sequential(
    [
        keras.Input((WINDOW, 1)),
        keras.layers.Conv1D(24, 3, activation="relu"),
        keras.layers.Conv1D(24, 3, dilation_rate=2, activation="relu"),
        keras.layers.Conv1D(24, 3, dilation_rate=4, activation="relu"),
        keras.layers.Flatten(),
        keras.layers.Dropout(0.2),
        keras.layers.Dense(1),
    ]
)
model.compile(optimizer=keras.optimizers.Adam(1e-3), loss="mse")
early_stopping = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
history = model.fit(
    x, y, batch_size=64, epochs=150, validation_split=0.2, callbacks=[early_stopping], verbose=2
)
print("Lowest validation error:", min(history.history["val_loss"]))
