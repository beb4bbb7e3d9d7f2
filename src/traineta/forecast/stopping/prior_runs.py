"""Earlier runs of a workload, replayed under today's rule, and how like today's run they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.curve import Curve, Values
from traineta.forecast.stopping.hazard import BINS, HazardBins
from traineta.portable.patience import Patience

MOST_PRIOR_RUNS = 8
LEAST_CHECKS = 3  # of a curve that later runs can learn from
COMPARED_CHECKS = np.array(sorted({round(1.15**n) for n in range(120)}))
POINTS_COMPARED = 8  # the latest of those checks that both curves reached
DEFAULT_DISTANCE = 0.1  # before there is anything to compare
REPEAT_DISTANCE = 1e-5
PRIOR_RUN_FEATURES = 31


@dataclass(frozen=True)
class PriorRun:
    """What an earlier run would have done under today's rule."""

    checks: int  # up to its stop, or else to the end of its record
    fired: bool
    bests: list[float]  # its lowest loss by each of the `COMPARED_CHECKS` that it reached

    @classmethod
    def replay(cls, values: Values, rule: Patience) -> "PriorRun":
        """Replays a run's values, up to where the rule fires."""
        curve = Curve(rule)
        curve.extend(values)
        stops = np.flatnonzero(curve.waits >= rule.patience)
        fired = len(stops) > 0
        checks = int(stops[0]) + 1 if fired else len(curve)
        bests = curve.bests[COMPARED_CHECKS[checks >= COMPARED_CHECKS] - 1]
        if not np.isfinite(bests).all():
            return cls(checks, fired, [])
        return cls(checks, fired, bests.tolist())


def curve_distances(curve: Curve, prior_runs: Sequence[PriorRun]) -> Floats:
    """How far each prior run's best values lay from this curve's, as a share of their fall."""
    if not prior_runs:
        return np.zeros(0)
    reached = COMPARED_CHECKS[: np.searchsorted(COMPARED_CHECKS, len(curve), "right")]
    bests = curve.bests[reached - 1].tolist()
    return np.array([_distance(bests, prior_run.bests) for prior_run in prior_runs])


def _distance(bests: list[float], prior_bests: list[float]) -> float:
    pairs = list(zip(bests, prior_bests, strict=False))[-POINTS_COMPARED:]
    if not pairs or np.isnan(bests[0]):
        return DEFAULT_DISTANCE
    gap = sum(abs(best - prior_best) for best, prior_best in pairs) / len(pairs)
    if not gap:
        return 0.0
    fall = max(prior_bests[0] - prior_bests[-1], bests[0] - bests[-1], gap / 100)
    return float(gap / fall)


def repeated_run_stop(
    curve: Curve, prior_runs: Sequence[PriorRun], distances: Floats
) -> int | None:
    """The stop of a run that this one repeats value for value, as a seeded one does."""
    for prior_run, distance in zip(prior_runs, distances, strict=True):
        if distance < REPEAT_DISTANCE and prior_run.fired and prior_run.checks >= curve.floor:
            return prior_run.checks
    return None


def prior_run_features(
    curve: Curve, prior_runs: Sequence[PriorRun], distances: Floats, logits: Floats
) -> Floats:
    """For each bin of the hazard, what the prior runs did there, weighed in three ways."""
    bins = HazardBins.for_curve(curve)
    ends = np.log(bins.bin_ends() + 0.5)
    begins = np.append(np.log(bins.floor - 0.5), ends[:-1])
    lasted = np.log([[max(prior_run.checks, 1)] for prior_run in prior_runs])
    fired = np.array([[prior_run.fired] for prior_run in prior_runs])
    beyond = (begins + ends) / 2 - lasted
    outcomes = np.array(
        [
            fired * np.exp(-0.5 * (beyond / 0.08) ** 2),
            fired * np.exp(-0.5 * (beyond / 0.3) ** 2),
            fired * ((begins < lasted) & (lasted <= ends)),
            fired * np.tanh(np.maximum(beyond, 0)),
            fired * (lasted < begins[0]) * np.ones(BINS),
            np.tanh(np.maximum(-beyond, 0) * 2),
            lasted > ends,
        ]
    )
    likenesses = np.array(
        [1 / (1 + distances), np.exp(-distances / 0.15), 1 / (1 + (distances / 0.02) ** 2)]
    )
    weighed = likenesses / (likenesses.sum(axis=1, keepdims=True) + 0.1) @ outcomes
    context = [
        np.log(distances.min() + 1e-3),
        np.log(np.median(distances) + 1e-3),
        np.log(len(prior_runs)),
        np.std(lasted),
        len(curve) / bins.unit,
        np.log(bins.unit),
    ]
    of_bins = [
        logits,
        np.log(np.cumsum(np.logaddexp(0, logits)) + 1e-4),
        np.log(ends - begins),
        ends == ends[0],
    ]
    return np.vstack(
        [weighed.reshape(-1, BINS), *of_bins, np.outer(np.array(context), np.ones(BINS))]
    ).T
