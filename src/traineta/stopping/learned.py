"""The default forecaster of the stop: a hazard from the curve, corrected by earlier runs."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import LEVELS, Distribution, Floats
from traineta.stopping.features import features_of
from traineta.stopping.hazard import Axis
from traineta.stopping.network import Ensemble
from traineta.stopping.precedents import distances_of, twin_stop, votes_of
from traineta.stopping.question import Question

# On sources that they have not seen, the networks give late stops too much weight.
# Dividing its weight by a power of each stop evens that out; like precedents call for a higher one.
EVENING, EVENING_FOR_PRECEDENTS = 0.45, 0.7
TWIN_SHARE = 0.85


@dataclass(frozen=True)
class Learned:
    hazard: Ensemble
    correction: Ensemble

    def __call__(self, question: Question) -> Distribution:
        curve, precedents = question.curve, question.precedents
        logits = self.hazard(features_of(curve, question.cap)[None])[0]
        evening, twin = EVENING, None
        if precedents:
            distances = distances_of(curve, precedents)
            logits += self.correction(votes_of(curve, precedents, distances, logits))[:, 0]
            evening += EVENING_FOR_PRECEDENTS / (1 + distances.min())
            twin = twin_stop(curve, precedents, distances)
        stops = Axis.of(curve).stops_at(LEVELS, logits).clip(max=question.cap or np.inf)
        stops = _evened(stops, evening)
        if twin:
            others = np.arange(len(stops)) % round(1 / (1 - TWIN_SHARE)) == 0
            stops = np.sort(np.where(others, stops, twin))
        possible = np.append(stops, question.floor)  # the floor is never ruled out
        return question.answer(possible, stops[len(stops) // 2])


def _evened(stops: Floats, power: float) -> Floats:
    weights = np.cumsum(stops**-power)
    evened: Floats = stops[np.searchsorted(weights, LEVELS * weights[-1])]
    return evened
