"""Chooses how much lighter the late stops of a hazard are made."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from traineta.distribution import POINTS, points
from traineta.forecast.fitting.scoring import FIGURES, FinishedCase, at_floor, figures_of
from traineta.forecast.stopping.learned import with_lighter_tail
from traineta.forecast.stopping.query import StopForecaster

EXPONENTS = (0.0, 0.15, 0.3, 0.45, 0.6)
LATER_EXPONENTS = (0.0, 0.4, 0.8, 1.2, 1.6)
_LOW_MIDDLE_HIGH = [POINTS // 10, POINTS // 2, POINTS * 9 // 10]


def fit_tail_exponents(
    cases: Sequence[FinishedCase], forecaster_without: Callable[[int], StopForecaster]
) -> tuple[float, float]:
    """The exponent with the least log error, and then the later one with the least range loss.

    Each case is forecast by a model that has not seen its fold, and whose own exponents are zero.
    """
    sizes = Counter(finished.case.run.project for finished in cases)
    forecasts = []
    for finished in cases:
        run = finished.case.run
        forecaster = forecaster_without(run.fold)
        moments = [
            (len(query.curve), points(forecaster(query) or at_floor(query)))
            for query in finished.queries()
        ]
        forecasts.append((1 / sizes[run.project], finished.last, moments))

    def total(figure: str, *exponents: float) -> float:
        """A figure's sum over the cases under these exponents, with each project weighed alike."""
        summed = 0.0
        for weight, last, moments in forecasts:
            rows = []
            for done, stops in moments:
                quantiles = with_lighter_tail(stops, *exponents)[_LOW_MIDDLE_HIGH]
                rows.append(np.append(quantiles, last) - done)
            summed += weight * figures_of(*np.array(rows).T)[FIGURES.index(figure)]
        return summed

    exponent = min(EXPONENTS, key=lambda candidate: total("log_error", candidate, 0))
    later_exponent = min(
        LATER_EXPONENTS, key=lambda candidate: total("range_loss", exponent, candidate)
    )
    return exponent, later_exponent
