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
# Weighing each stop by this power of its lateness evens that out.
LATENESS_POWER = -0.35
TWIN_SHARE = 0.85


@dataclass(frozen=True)
class Learned:
    hazard: Ensemble
    correction: Ensemble

    def __call__(self, question: Question) -> Distribution:
        curve, precedents = question.curve, question.precedents
        logits, twin = self.hazard(features_of(curve, question.cap)[None])[0], None
        if precedents:
            distances = distances_of(curve, precedents)
            logits += self.correction(votes_of(curve, precedents, distances, logits))[:, 0]
            twin = twin_stop(curve, precedents, distances)
        stops = _evened(Axis.of(curve).stops_at(LEVELS, logits).clip(max=question.cap or np.inf))
        if twin:
            others = np.arange(len(stops)) % round(1 / (1 - TWIN_SHARE)) == 0
            stops = np.sort(np.where(others, stops, twin))
        return question.answer(np.append(stops, question.floor), stops[len(stops) // 2])


def _evened(stops: Floats) -> Floats:
    weights = np.cumsum(stops**LATENESS_POWER)
    evened: Floats = stops[np.searchsorted(weights, LEVELS * weights[-1])]
    return evened
