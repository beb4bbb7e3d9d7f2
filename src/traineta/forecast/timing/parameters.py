"""How a part's duration depends on its parameters: a Gaussian process on the log of it."""

import re
from collections.abc import Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.portable.events import Params

MOST_FITTED = 60
LEAST_FITTED = 4
MOST_CHOICES = 8
# Beside the variance that the parameters explain. A grid's fits are far steadier than trials.
NOISE_OF_TRIALS = 2.0
NOISE_OF_A_GRID = 0.1
# Until the durations say otherwise, they grow almost in step with a parameter such as
# "n_estimators" or "trainer.max_epochs".
_COUNTS_WORK = re.compile(r"(.*[_.])?(n_estimators|iterations|epochs|num_boost_round|n_rounds)")
WORK_EXPONENT = 0.85


def running_offsets(logs: Floats, params: Sequence[Params], running: int) -> tuple[Floats, Floats]:
    """How far above the mean each running part will lie, and how far off that was for the others.

    `params` are those of the ended parts, whose durations are `logs`, and then of those that run.
    """
    if len(params) != len(logs) + running:
        return np.zeros(running), logs - logs.mean()
    return _regress(_coordinates(params), logs - logs.mean(), NOISE_OF_TRIALS)


def planned_seconds(seconds: Floats, ended: Sequence[Params], planned: Sequence[Params]) -> Floats:
    """The mean duration of each part that is `planned`."""
    kept = np.unique(np.linspace(0, len(seconds) - 1, MOST_FITTED).round().astype(int))
    params = [*(ended[place] for place in kept), *planned]
    work = WORK_EXPONENT * np.log([_work(part) for part in params])
    logs = np.log(seconds[kept]) - work[: len(kept)]
    offsets, residuals = _regress(_coordinates(params), logs - logs.mean(), NOISE_OF_A_GRID)
    means: Floats = np.exp(logs.mean() + offsets + work[len(kept) :]) * np.exp(residuals).mean()
    return means


def _work(params: Params) -> float:
    """The part's count of rounds or epochs, or 1 if no parameter gives it."""
    for name, value in params.items():
        if _COUNTS_WORK.fullmatch(name) and not isinstance(value, str) and value > 0:
            return value
    return 1.0


def _coordinates(params: Sequence[Params]) -> Floats:
    """A row for each part: its numbers, as standard scores of their logs, and its choices."""
    columns = [np.zeros(len(params))]
    for name in dict.fromkeys(name for part in params for name in part):
        values = [part.get(name) for part in params]
        numbers = np.array(
            [None if isinstance(value, str) else value for value in values], dtype=float
        )
        finite = numbers[np.isfinite(numbers)]
        if len(finite) and finite.min() < finite.max():
            scale = np.log if finite.min() > 0 else np.arcsinh
            columns.append((scale(numbers) - scale(finite).mean()) / scale(finite).std())
        choices = dict.fromkeys(value for value in values if isinstance(value, str))
        for choice in list(choices)[:MOST_CHOICES]:
            is_chosen = 1.4 * np.array([value == choice for value in values])
            columns.append(is_chosen - is_chosen.mean())
    return np.nan_to_num(np.array(columns).T).clip(-10, 10)


def _regress(coordinates: Floats, targets: Floats, noise: float) -> tuple[Floats, Floats]:
    """The predictions for the rows beyond the targets, and the leave-one-out residuals."""
    count = len(targets)
    if count < LEAST_FITTED or targets.std() < 1e-6:
        return np.zeros(len(coordinates) - count), targets
    centred = coordinates[:count] - coordinates[:count].mean(axis=0)
    variances = (centred**2).sum(axis=0)
    explained = (targets @ centred) ** 2 / (np.maximum(variances, 1e-9) * (targets @ targets))
    # A coordinate counts in the kernel by how much of the targets it explains alone.
    relevance = (explained + 1 / count) * (variances > 1e-9)
    scaled = coordinates * np.sqrt(relevance / max(relevance.sum(), 1e-9))
    scaled -= scaled[:count].mean(axis=0)
    products = scaled @ scaled[:count].T
    squares = (scaled**2).sum(axis=1)
    kernel = products / 2 + np.exp(products - squares[:, None] / 2 - squares[:count] / 2)
    inverse = np.linalg.inv(kernel[:count] + noise * np.eye(count))
    weights = inverse @ targets
    return kernel[count:] @ weights, weights / inverse.diagonal()
