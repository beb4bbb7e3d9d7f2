"""A training script that knows nothing of traineta, for `traineta estimate` and `traineta run`."""

import argparse

from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=30)
epochs = parser.parse_args().epochs

images, labels = load_digits(return_X_y=True)
network = MLPClassifier((256, 128), batch_size=2, random_state=0)
for epoch in range(1, epochs + 1):
    network.partial_fit(images / 16, labels, classes=range(10))
    print(f"Epoch {epoch}/{epochs}: loss {network.loss_:.4f}")
