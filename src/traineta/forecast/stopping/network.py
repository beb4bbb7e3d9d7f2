"""A few small ReLU networks of one shape, whose outputs are averaged."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from traineta.distribution import Floats

Weights = NDArray[np.float32]


@dataclass(frozen=True)
class Ensemble:
    """The weights of the networks, callable on rows of features.

    `layers` alternates weights, shaped (member, in, out), and biases, (member, 1, out).
    """

    layers: tuple[Weights, ...]

    def __call__(self, rows: Floats) -> Floats:
        signal = rows.astype(np.float32)
        for depth in range(0, len(self.layers), 2):
            if depth:
                signal = np.maximum(signal, 0)
            signal = signal @ self.layers[depth] + self.layers[depth + 1]
        mean: Floats = signal.sum(axis=0, dtype=np.float64) / len(signal)
        return mean
