"""How a part's duration depends on its parameters: a Gaussian process on the log of it."""

import re
from collections.abc import Sequence

import numpy as np

from traineta.distribution import Floats
from traineta.portable.events import Params

MOST_FITTED, LEAST_FITTED, MOST_CHOICES = 60, 4, 8
# Beside the variance that the parameters explain. A grid's fits are far steadier than trials.
NOISE_OF_TRIALS, NOISE_OF_A_GRID = 2.0, 0.1
# Until the durations say otherwise, they grow almost in step with these.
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
    work = WORK_EXPONENT * np.log([_work(it) for it in params])
    logs = np.log(seconds[kept]) - work[: len(kept)]
    offsets, residuals = _regress(_coordinates(params), logs - logs.mean(), NOISE_OF_A_GRID)
    means: Floats = np.exp(logs.mean() + offsets + work[len(kept) :]) * np.exp(residuals).mean()
    return means


def _work(params: Params) -> float:
    counts = (it for name, it in params.items() if _COUNTS_WORK.fullmatch(name))
    return next((it for it in counts if not isinstance(it, str) and it > 0), 1.0)


def _coordinates(params: Sequence[Params]) -> Floats:
    """A row for each part: its numbers, as standard scores of their logs, and its choices."""
    columns = [np.zeros(len(params))]
    for name in dict.fromkeys(name for it in params for name in it):
        values = [it.get(name) for it in params]
        numbers = np.array([None if isinstance(it, str) else it for it in values], dtype=float)
        if len(known := numbers[np.isfinite(numbers)]) and known.min() < known.max():
            scale = np.log if known.min() > 0 else np.arcsinh
            columns.append((scale(numbers) - scale(known).mean()) / scale(known).std())
        for choice in [*dict.fromkeys(it for it in values if isinstance(it, str))][:MOST_CHOICES]:
            is_chosen = 1.4 * np.array([it == choice for it in values])
            columns.append(is_chosen - is_chosen.mean())
    return np.nan_to_num(np.array(columns).T).clip(-10, 10)


def _regress(coordinates: Floats, targets: Floats, noise: float) -> tuple[Floats, Floats]:
    """The predictions for the rows beyond the targets, and the leave-one-out residuals."""
    count = len(targets)
    if count < LEAST_FITTED or targets.std() < 1e-6:
        return np.zeros(len(coordinates) - count), targets
    seen = coordinates[:count] - coordinates[:count].mean(axis=0)
    variances = (seen**2).sum(axis=0)
    explained = (targets @ seen) ** 2 / (np.maximum(variances, 1e-9) * (targets @ targets))
    relevance = (explained + 1 / count) * (variances > 1e-9)
    scaled = coordinates * np.sqrt(relevance / max(relevance.sum(), 1e-9))
    scaled -= scaled[:count].mean(axis=0)
    products, squares = scaled @ scaled[:count].T, (scaled**2).sum(axis=1)
    kernel = products / 2 + np.exp(products - squares[:, None] / 2 - squares[:count] / 2)
    inverse = np.linalg.inv(kernel[:count] + noise * np.eye(count))
    weights = inverse @ targets
    return kernel[count:] @ weights, weights / inverse.diagonal()
