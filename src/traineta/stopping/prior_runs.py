"""Earlier runs of a workload, replayed under today's rule, and how like today's run they are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from traineta.distribution import Floats
from traineta.stopping.curve import Curve, Values
from traineta.stopping.hazard import BINS, Axis
from traineta.stopping.rules import Patience

MOST_PRECEDENTS = 8
MARKS = np.array(sorted({round(1.15**n) for n in range(120)}))  # where curves are compared
MARKS_COMPARED = 8
UNTRIED_DISTANCE = 0.1  # before there is anything to compare
TWIN_DISTANCE = 1e-5
VOTES = 31


@dataclass(frozen=True)
class Precedent:
    checks: int  # up to its stop, or else to the end of its record
    fired: bool
    bests: list[float]  # its lowest loss by each of the `MARKS` that it reached

    @classmethod
    def of(cls, values: Values, rule: Patience) -> "Precedent":
        """Replays as many checks at once as patience is left, since the rule cannot fire sooner."""
        curve = Curve(rule)
        while len(curve) < len(values) and not curve.has_fired:
            curve.extend(values[len(curve) : len(curve) + rule.patience - curve.wait])
        bests = curve.bests[MARKS[len(curve) >= MARKS] - 1]
        return cls(len(curve), curve.has_fired, bests.tolist() if np.isfinite(bests).all() else [])


def distances_of(curve: Curve, precedents: Sequence[Precedent]) -> Floats:
    """How far each one's best values lay from this curve's, as a share of the way they fell."""
    if not precedents:
        return np.zeros(0)
    ours = curve.bests[MARKS[: np.searchsorted(MARKS, len(curve), "right")] - 1].tolist()

    def distance(theirs: list[float]) -> float:
        shared = list(zip(ours, theirs, strict=False))[-MARKS_COMPARED:]
        if not shared or np.isnan(ours[0]):
            return UNTRIED_DISTANCE
        gap = sum(abs(one - other) for one, other in shared) / len(shared)
        return gap and float(gap / max(theirs[0] - theirs[-1], ours[0] - ours[-1], gap / 100))

    return np.array([distance(precedent.bests) for precedent in precedents])


def twin_stop(curve: Curve, precedents: Sequence[Precedent], distances: Floats) -> int | None:
    """The stop of a run that this one repeats value for value, as a seeded one does."""
    for precedent, distance in zip(precedents, distances, strict=True):
        if distance < TWIN_DISTANCE and precedent.fired and precedent.checks >= curve.floor:
            return precedent.checks
    return None


def votes_of(
    curve: Curve, precedents: Sequence[Precedent], distances: Floats, logits: Floats
) -> Floats:
    """For each bin of the hazard, what the precedents did there, weighed in three ways."""
    axis = Axis.of(curve)
    ends = np.log(axis.bin_ends() + 0.5)
    begins = np.append(np.log(axis.floor - 0.5), ends[:-1])
    lasted = np.log([[max(precedent.checks, 1)] for precedent in precedents])
    fired = np.array([[precedent.fired] for precedent in precedents])
    beyond = (begins + ends) / 2 - lasted
    did = np.array(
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
    alike = np.array(
        [1 / (1 + distances), np.exp(-distances / 0.15), 1 / (1 + (distances / 0.02) ** 2)]
    )
    weighed = alike / (alike.sum(axis=1, keepdims=True) + 0.1) @ did
    context = [
        np.log(distances.min() + 1e-3),
        np.log(np.median(distances) + 1e-3),
        np.log(len(precedents)),
        np.std(lasted),
        len(curve) / axis.unit,
        np.log(axis.unit),
    ]
    own = [
        logits,
        np.log(np.cumsum(np.logaddexp(0, logits)) + 1e-4),
        np.log(ends - begins),
        ends == ends[0],
    ]
    return np.vstack(
        [weighed.reshape(-1, BINS), *own, np.outer(np.array(context), np.ones(BINS))]
    ).T
