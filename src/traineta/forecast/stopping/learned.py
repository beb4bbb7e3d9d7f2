"""The default forecaster of the stop: a hazard from the curve, corrected by earlier runs."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import LEVELS, Distribution, Floats
from traineta.forecast.stopping.features import curve_features
from traineta.forecast.stopping.hazard import HazardBins
from traineta.forecast.stopping.network import Ensemble
from traineta.forecast.stopping.prior_runs import (
    curve_distances,
    prior_run_features,
    repeated_run_stop,
)
from traineta.forecast.stopping.query import StopQuery

EXPONENT_WITH_PRIOR_RUNS = 0.12
LATER_EXPONENT_WITH_PRIOR_RUNS = 1.2
REPEAT_SHARE = 0.85


@dataclass(frozen=True)
class LearnedForecaster:
    """Forecasts the stop with one ensemble for the hazard, and one that corrects it.

    On projects that they have not seen, the networks give late stops too much weight. The two
    `tail_exponents` even that out where there are no prior runs (see `with_lighter_tail`).
    """

    hazard: Ensemble
    correction: Ensemble
    tail_exponents: tuple[float, float]

    def __call__(self, query: StopQuery) -> Distribution:
        curve = query.curve
        prior_runs = query.prior_runs
        logits = self.hazard(curve_features(curve, query.cap)[None])[0]
        distances = curve_distances(curve, prior_runs)
        exponents = self.tail_exponents
        if prior_runs:
            later = LATER_EXPONENT_WITH_PRIOR_RUNS / (1 + distances.min())
            exponents = EXPONENT_WITH_PRIOR_RUNS, later
            rows = prior_run_features(curve, prior_runs, distances, logits)
            logits += self.correction(rows)[:, 0]
        stops = HazardBins.for_curve(curve).stops_at(LEVELS, logits).clip(max=query.cap or np.inf)
        stops = with_lighter_tail(stops, *exponents)
        repeated_stop = repeated_run_stop(curve, prior_runs, distances)
        if repeated_stop:
            # A run that repeats another may yet part from it, so some of the stops are kept.
            is_kept = np.arange(len(stops)) % round(1 / (1 - REPEAT_SHARE)) == 0
            stops = np.sort(np.where(is_kept, stops, repeated_stop))
        possible = np.append(stops, query.floor)  # the floor is never ruled out
        return query.answer(possible, stops[len(stops) // 2])


def with_lighter_tail(stops: Floats, exponent: float, later_exponent: float) -> Floats:
    """The sorted stops, all reweighed by one exponent, and then the later half by the other."""
    stops = _reweighed(stops, exponent)
    half = len(stops) // 2
    stops[half:] = _reweighed(stops[half:], later_exponent)
    return stops


def _reweighed(stops: Floats, power: float) -> Floats:
    """The sorted stops, resampled with each one's weight divided by that power of it."""
    weights = np.cumsum(stops**-power)
    levels = (np.arange(len(stops)) + 0.5) / len(stops)
    resampled: Floats = stops[np.searchsorted(weights, levels * weights[-1])]
    return resampled
