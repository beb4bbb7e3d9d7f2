"""Trains a small network on handwritten digits from three seeds, with early stopping.

It knows nothing of traineta, and announces neither its seeds, its cap nor its patience.
It takes up to a minute. `make demo` runs it under `traineta run`.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

SEEDS = (11, 12, 13)
EPOCHS = 200
PATIENCE = 5
MIN_DELTA = 0.001

images, labels = load_digits(return_X_y=True)
train_x, val_x, train_y, val_y = train_test_split(images / 16, labels, random_state=0)
accuracies = []

for seed in SEEDS:
    network = MLPClassifier((128, 64), batch_size=4, learning_rate_init=3e-4, random_state=seed)
    best = np.inf
    waited = 0
    for _epoch in range(EPOCHS):
        network.partial_fit(train_x, train_y, classes=range(10))
        val_loss = log_loss(val_y, network.predict_proba(val_x))
        if val_loss < best - MIN_DELTA:
            best = val_loss
            waited = 0
        else:
            waited += 1
        if waited == PATIENCE:
            break
    accuracies.append(network.score(val_x, val_y))

print(f"Mean accuracy: {np.mean(accuracies):.1%}")
