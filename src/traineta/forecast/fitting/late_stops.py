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
    sizes, forecasts = Counter(it.case.run.source for it in cases), []
    for finished in cases:
        run = finished.case.run
        forecaster = forecaster_without(run.fold)
        asked = [
            (len(query.curve), points(forecaster(query) or at_floor(query)))
            for query in finished.queries()
        ]
        forecasts.append((1 / sizes[run.source], finished.last, asked))

    def total(figure: str, *exponents: float) -> float:
        summed = 0.0
        for weight, last, asked in forecasts:
            rows = [
                np.append(with_lighter_tail(stops, *exponents)[_LOW_MIDDLE_HIGH], last) - done
                for done, stops in asked
            ]
            summed += weight * figures_of(*np.array(rows).T)[FIGURES.index(figure)]
        return summed

    exponent = min(EXPONENTS, key=lambda it: total("log_error", it, 0))
    return exponent, min(LATER_EXPONENTS, key=lambda it: total("range_loss", exponent, it))
