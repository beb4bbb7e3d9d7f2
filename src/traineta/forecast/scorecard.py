"""How good a run's forecasts were, once its end is known."""

import numpy as np

from traineta.distribution import Distribution
from traineta.forecast.state.events import Score

MOST_FORECASTS = 2000


class Scorecard:
    """A bounded record of forecasts of the time left."""

    def __init__(self) -> None:
        self._rows: list[tuple[float, float, float, float]] = []
        self._least_gap_s = 0.0

    def add(self, at: float, remaining: Distribution) -> None:
        """Keeps a forecast. Once there are too many, every other one goes, and fewer are kept."""
        if self._rows and at - self._rows[-1][0] < self._least_gap_s:
            return
        low = remaining.quantile(0.1)
        high = remaining.quantile(0.9)
        self._rows.append((at, low, remaining.estimate, high))
        if len(self._rows) > MOST_FORECASTS:
            self._rows = self._rows[::2]
            self._least_gap_s = (at - self._rows[0][0]) / len(self._rows)

    def score(self, ended_at: float) -> Score | None:
        """The score of the forecasts against the true end, where each stands until the next."""
        if not self._rows:
            return None
        at, low, estimate, high = np.array(self._rows).T
        stood_s = np.diff(at, append=ended_at)
        truth = ended_at - at
        area = stood_s @ truth
        if area <= 0:
            return None
        error = stood_s @ abs(estimate - truth) / area
        is_in_range = (low <= truth) & (truth <= high)
        coverage = stood_s @ is_in_range / stood_s.sum()
        return Score(float(error), float(coverage))
