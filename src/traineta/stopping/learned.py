"""The default forecaster of the stop: a hazard from the curve, corrected by earlier runs."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import LEVELS, Distribution, Floats
from traineta.stopping.features import features_of
from traineta.stopping.hazard import Axis
from traineta.stopping.network import Ensemble
from traineta.stopping.prior_runs import distances_of, twin_stop, votes_of
from traineta.stopping.query import Question

# On sources that they have not seen, the networks give late stops too much weight. Dividing each
# stop's weight by a power of it evens that out. With precedents, the later half needs it once more.
EVENING, EVENING_WITH_PRECEDENTS = 0.45, 1.2
TWIN_SHARE = 0.85


@dataclass(frozen=True)
class Learned:
    hazard: Ensemble
    correction: Ensemble

    def __call__(self, question: Question) -> Distribution:
        curve, precedents = question.curve, question.precedents
        logits = self.hazard(features_of(curve, question.cap)[None])[0]
        distances = distances_of(curve, precedents)
        if precedents:
            logits += self.correction(votes_of(curve, precedents, distances, logits))[:, 0]
        stops = Axis.of(curve).stops_at(LEVELS, logits).clip(max=question.cap or np.inf)
        stops, half = _evened(stops, EVENING), len(stops) // 2
        if precedents:
            stops[half:] = _evened(stops[half:], EVENING_WITH_PRECEDENTS / (1 + distances.min()))
        if twin := twin_stop(curve, precedents, distances):
            others = np.arange(len(stops)) % round(1 / (1 - TWIN_SHARE)) == 0
            stops = np.sort(np.where(others, stops, twin))
        possible = np.append(stops, question.floor)  # the floor is never ruled out
        return question.answer(possible, stops[half])


def _evened(stops: Floats, power: float) -> Floats:
    weights = np.cumsum(stops**-power)
    levels = (np.arange(len(stops)) + 0.5) / len(stops)
    evened: Floats = stops[np.searchsorted(weights, levels * weights[-1])]
    return evened
