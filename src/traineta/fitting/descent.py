"""Fits networks of hazards by maximum likelihood, with Adam, on NumPy alone."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from traineta.stopping.network import Ensemble, Weights


@dataclass(frozen=True)
class Recipe:
    hidden: tuple[int, ...]
    members: int
    updates: int
    batch: int = 256
    rate: float = 3e-3
    decay: float = 0.05
    dropout: float = 0.1
    input_noise: float = 0.15


def fit_ensemble(
    rows: Weights, outcomes: Weights, recipe: Recipe, random: Generator, offsets: Weights | None = None
) -> Ensemble:
    """`offsets` are logits that the networks add to. See `samples.Moment` for `outcomes`."""
    centre, scale = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.05)
    standard = (rows - centre) / scale
    offsets = np.broadcast_to(np.float32(0), outcomes.shape) if offsets is None else offsets
    members = [_fit(standard, outcomes, offsets, recipe, random) for _ in range(recipe.members)]
    weights, biases, *later = (np.stack(layer) for layer in zip(*members, strict=True))
    return Ensemble((weights / scale[:, None], biases - (centre / scale)[None] @ weights, *later))


def _fit(
    rows: Weights, outcomes: Weights, offsets: Weights, recipe: Recipe, random: Generator
) -> list[Weights]:
    layers = []
    for inputs, outputs in itertools.pairwise((rows.shape[1], *recipe.hidden, outcomes.shape[1])):
        weights = random.standard_normal((inputs, outputs), np.float32) / math.sqrt(inputs)
        layers += [weights, np.zeros((1, outputs), np.float32)]
    means, squares = ([np.zeros_like(layer) for layer in layers] for _ in range(2))
    for update in range(1, recipe.updates + 1):
        batch = random.integers(len(rows), size=recipe.batch)
        gradients = _gradients(layers, rows[batch], outcomes[batch], offsets[batch], recipe, random)
        rate = recipe.rate * min(update / 100, 1) * (1 - update / recipe.updates)
        for layer, gradient, mean, square in zip(layers, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            layer *= 1 - rate * recipe.decay * (len(layer) > 1)
            layer -= rate * mean / (np.sqrt(square) + 1e-7)
    return layers


def _gradients(
    layers: list[Weights],
    rows: Weights,
    outcomes: Weights,
    offsets: Weights,
    recipe: Recipe,
    random: Generator,
) -> list[Weights]:
    noise = (random.random(rows.shape, np.float32) - 0.5) * (math.sqrt(12) * recipe.input_noise)
    signals, gates = [rows + noise], []
    for weights, biases in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        summed = signals[-1] @ weights + biases
        kept = (summed > 0) & (random.random(summed.shape, np.float32) >= recipe.dropout)
        gates.append(kept / np.float32(1 - recipe.dropout))
        signals.append(summed * gates[-1])
    error = loss_slope(signals[-1] @ layers[-2] + layers[-1] + offsets, outcomes) / len(rows)
    gradients: list[Weights] = []
    for depth in reversed(range(len(signals))):
        gradients = [signals[depth].T @ error, error.sum(axis=0, keepdims=True), *gradients]
        if depth:
            error = error @ layers[2 * depth].T * gates[depth - 1]
    return gradients


def loss_slope(logits: Weights, outcomes: Weights) -> Weights:
    """Of the negative log likelihood: share * hazard, or -log(1 - exp(-share * hazard)) at a stop."""
    by_hazard, stopped = outcomes.copy(), outcomes < 0
    share = -outcomes[stopped]
    by_hazard[stopped] = -share / (np.expm1(share * np.logaddexp(0, logits[stopped])) + 1e-12)
    slope: Weights = by_hazard * expit(logits)
    return slope
