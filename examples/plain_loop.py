"""A small network learns handwritten digits until it stops early. Takes about a minute."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

import traineta

random = np.random.default_rng(0)
digits = load_digits()
shifts = [(rows, columns) for rows in (-1, 0, 1) for columns in (-1, 0, 1)]
images = np.stack([np.roll(digits.images / 16, by, (1, 2)) for by in shifts], 1).reshape(-1, 64)
labels = digits.target.repeat(len(shifts))
training, held_out = np.split(np.arange(len(labels)), [1400 * len(shifts)])

network = MLPClassifier((128, 64), learning_rate_init=3e-4, random_state=0)
stop = traineta.Patience(8, min_delta=1e-3)

with traineta.Tracker(max_epochs=300, stop=stop, samples_per_step=25, name="digits") as eta:
    for _ in range(300):
        for batch in eta.train(random.permutation(training).reshape(-1, 25)):
            network.partial_fit(images[batch], labels[batch], classes=range(10))
        eta.report(log_loss(labels[held_out], network.predict_proba(images[held_out])))
        if eta.should_stop:
            break

print(f"accuracy on held-out digits: {network.score(images[held_out], labels[held_out]):.1%}")
