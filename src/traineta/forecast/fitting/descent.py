"""Fits networks of hazards by maximum likelihood, with Adam, on NumPy alone."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from traineta.forecast.stopping.network import Ensemble, Weights


@dataclass(frozen=True)
class Hyperparameters:
    """The shape of an ensemble's networks, and how they are trained."""

    hidden: tuple[int, ...]
    members: int
    updates: int
    batch: int = 256
    rate: float = 3e-3
    decay: float = 0.15
    dropout: float = 0.1
    input_noise: float = 0.25


@dataclass(frozen=True)
class TrainingRows:
    """Features and outcomes (see `cases.Moment`), with logits that the networks add to."""

    rows: Weights
    outcomes: Weights
    offsets: Weights


def fit_ensemble(
    table: TrainingRows, settings: Hyperparameters, random: Generator, start: Ensemble | None = None
) -> Ensemble:
    """Trains networks, anew or from `start`.

    They are fitted on standardised rows, and the standardising is then folded into the first layer.
    """
    centre = table.rows.mean(axis=0)
    scale = table.rows.std(axis=0) + np.float32(0.05)
    standard = TrainingRows((table.rows - centre) / scale, table.outcomes, table.offsets)
    if start is None:
        sizes = (len(centre), *settings.hidden, table.outcomes.shape[1])
        members = [_random_layers(sizes, random) for _ in range(settings.members)]
    else:
        weights, biases, *later = start.layers
        layers = weights * scale[:, None], biases + centre[None] @ weights, *later
        members = [[layer[member].copy() for layer in layers] for member in range(len(weights))]
    for member in members:
        _train(member, standard, settings, random)
    weights, biases, *later = (np.stack(layer) for layer in zip(*members, strict=True))
    return Ensemble((weights / scale[:, None], biases - (centre / scale)[None] @ weights, *later))


def _random_layers(sizes: tuple[int, ...], random: Generator) -> list[Weights]:
    layers = []
    for inputs, outputs in itertools.pairwise(sizes):
        weights = random.standard_normal((inputs, outputs), np.float32) / math.sqrt(inputs)
        layers += [weights, np.zeros((1, outputs), np.float32)]
    return layers


def _train(
    layers: list[Weights], table: TrainingRows, settings: Hyperparameters, random: Generator
) -> None:
    """Updates one network's layers in place, by AdamW with a warm-up and a linear decay."""
    means = [np.zeros_like(layer) for layer in layers]
    squares = [np.zeros_like(layer) for layer in layers]
    for update in range(1, settings.updates + 1):
        drawn = random.integers(len(table.rows), size=settings.batch)
        batch = TrainingRows(table.rows[drawn], table.outcomes[drawn], table.offsets[drawn])
        gradients = loss_gradients(layers, batch, settings, random)
        rate = settings.rate * min(update / 100, 1) * (1 - update / settings.updates)
        for layer, gradient, mean, square in zip(layers, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            # Biases, which have one row, do not decay.
            if len(layer) > 1:
                layer *= 1 - rate * settings.decay
            layer -= rate * mean / (np.sqrt(square) + 1e-7)


def loss_gradients(
    layers: list[Weights], batch: TrainingRows, settings: Hyperparameters, random: Generator
) -> list[Weights]:
    """The gradient for each layer, by backpropagation with input noise and dropout."""
    rows = batch.rows
    noise = (_random_bytes(rows.shape, random) - np.float32(127.5)) * (settings.input_noise / 74)
    dropped = round(256 * settings.dropout)
    signals: list[Weights] = [rows + noise]
    gates: list[Weights] = []
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        summed = signals[-1] @ weights + biases
        kept = (summed > 0) & (_random_bytes(summed.shape, random) >= dropped)
        gates.append(kept * np.float32(256 / (256 - dropped)))
        signals.append(summed * gates[-1])
    logits = signals[-1] @ layers[-2] + layers[-1] + batch.offsets
    error = _loss_slope(logits, batch.outcomes) / len(rows)
    gradients: list[Weights] = []
    for depth in reversed(range(len(signals))):
        by_weights = (signals[depth].T @ error).astype(np.float32, copy=False)
        gradients = [by_weights, error.sum(axis=0, keepdims=True), *gradients]
        if depth:
            error = error @ layers[2 * depth].T * gates[depth - 1]
    return gradients


def _random_bytes(shape: tuple[int, ...], random: Generator) -> NDArray[np.uint8]:
    """Random bytes, which are far quicker to draw than floats.

    Their mean is 127.5, and their standard deviation 74.
    """
    size = math.prod(shape)
    return random.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(shape)


def _loss_slope(logits: Weights, outcomes: Weights) -> Weights:
    """The loss's derivative by each logit.

    The loss is share * hazard in a bin outlasted, and -log(1 - exp(-share * hazard)) at a stop.
    """
    by_hazard = outcomes.copy()
    stopped = outcomes < 0
    share = -outcomes[stopped]
    by_hazard[stopped] = -share / (np.expm1(share * np.logaddexp(0, logits[stopped])) + 1e-12)
    slope: Weights = by_hazard / (1 + np.exp(np.minimum(-logits, 30)))  # times the logistic
    return slope
