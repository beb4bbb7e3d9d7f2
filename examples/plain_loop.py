"""A small network learns handwritten digits until it stops early. Takes some seconds."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

import traineta

random = np.random.default_rng(0)
images, labels = load_digits(return_X_y=True)
images = images / 16
training, held_out = np.split(np.arange(len(labels)), [1400])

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
