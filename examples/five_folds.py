"""Cross-validates a small network on handwritten digits, with early stopping in each fold.

It knows nothing of traineta, and takes about a minute. The tutorial uses it.
"""

import argparse

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=200)
parser.add_argument("--patience", type=int, default=5)
parser.add_argument("--min-delta", type=float, default=0.001)
args = parser.parse_args()

images, labels = load_digits(return_X_y=True)
images = images / 16
accuracies = []

for fold, (train, val) in enumerate(KFold(5, shuffle=True, random_state=0).split(images), 1):
    print(f"Fold {fold}")
    network = MLPClassifier((128, 64), batch_size=6, learning_rate_init=5e-4, random_state=fold)
    best, waited = np.inf, 0
    for epoch in range(1, args.epochs + 1):
        network.partial_fit(images[train], labels[train], classes=range(10))
        val_loss = log_loss(labels[val], network.predict_proba(images[val]))
        print(f"Epoch {epoch}/{args.epochs}  loss {network.loss_:.4f}  val_loss {val_loss:.4f}")
        if val_loss < best - args.min_delta:
            best, waited = val_loss, 0
        elif (waited := waited + 1) == args.patience:
            break
    accuracies.append(network.score(images[val], labels[val]))

print(f"Mean accuracy: {np.mean(accuracies):.1%}")
