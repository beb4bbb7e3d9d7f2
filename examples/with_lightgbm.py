"""LightGBM; its scikit-learn classes take the same callbacks in `fit`."""

import lightgbm
from sklearn.datasets import load_digits

from traineta.integrations.lightgbm import ETA

images, labels = load_digits(return_X_y=True)
lightgbm.train(
    {"objective": "multiclass", "num_class": 10, "learning_rate": 0.01, "verbose": -1},
    lightgbm.Dataset(images[:1400], labels[:1400]),
    num_boost_round=10_000,
    valid_sets=lightgbm.Dataset(images[1400:], labels[1400:]),
    callbacks=[lightgbm.early_stopping(30), ETA()],
)
