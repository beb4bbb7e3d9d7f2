"""The default forecaster of the stop: a hazard from the curve, corrected by earlier runs."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import LEVELS, Distribution, Floats
from traineta.stopping.features import curve_features
from traineta.stopping.hazard import HazardBins
from traineta.stopping.network import Ensemble
from traineta.stopping.prior_runs import curve_distances, prior_run_features, repeated_run_stop
from traineta.stopping.query import StopQuery

# On sources that they have not seen, the networks give late stops too much weight. Dividing each
# stop's weight by a power of it evens that out. With prior runs, it is mainly the later half.
TAIL_EXPONENT = 0.45
EXPONENT_WITH_PRIOR_RUNS, LATER_EXPONENT_WITH_PRIOR_RUNS = 0.12, 1.2
REPEAT_SHARE = 0.85


@dataclass(frozen=True)
class LearnedForecaster:
    """Forecasts the stop with one ensemble for the hazard, and one that corrects it."""

    hazard: Ensemble
    correction: Ensemble

    def __call__(self, query: StopQuery) -> Distribution:
        curve, prior_runs = query.curve, query.prior_runs
        logits = self.hazard(curve_features(curve, query.cap)[None])[0]
        distances = curve_distances(curve, prior_runs)
        if prior_runs:
            rows = prior_run_features(curve, prior_runs, distances, logits)
            logits += self.correction(rows)[:, 0]
        stops = HazardBins.for_curve(curve).stops_at(LEVELS, logits).clip(max=query.cap or np.inf)
        exponent = EXPONENT_WITH_PRIOR_RUNS if prior_runs else TAIL_EXPONENT
        stops, half = _with_lighter_tail(stops, exponent), len(stops) // 2
        if prior_runs:
            stops[half:] = _with_lighter_tail(
                stops[half:], LATER_EXPONENT_WITH_PRIOR_RUNS / (1 + distances.min())
            )
        if repeated_stop := repeated_run_stop(curve, prior_runs, distances):
            others = np.arange(len(stops)) % round(1 / (1 - REPEAT_SHARE)) == 0
            stops = np.sort(np.where(others, stops, repeated_stop))
        possible = np.append(stops, query.floor)  # the floor is never ruled out
        return query.answer(possible, stops[half])


def _with_lighter_tail(stops: Floats, power: float) -> Floats:
    """The sorted stops, resampled with each one's weight divided by that power of it."""
    weights = np.cumsum(stops**-power)
    levels = (np.arange(len(stops)) + 0.5) / len(stops)
    resampled: Floats = stops[np.searchsorted(weights, levels * weights[-1])]
    return resampled
