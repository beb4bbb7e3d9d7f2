"""Keeps the shown finish still through noise, and lets it go at once on real news."""

from dataclasses import replace

import numpy as np

from traineta.distribution import Distribution
from traineta.forecast.status import Status

# A shown value stands for as long as it lies between these quantiles of the latest forecast.
# They are for the range's low end, the estimate and the range's high end.
LEAST_QUANTILES = (0.01, 0.2, 0.78)
MOST_QUANTILES = (0.3, 0.65, 0.96)


class DisplaySmoother:
    """Turns each latest status into the one to show."""

    def __init__(self) -> None:
        self._finish = _SteadyRange()
        self._end = _SteadyRange()

    def hold(self, status: Status) -> Status:
        """The status with the finish and the last position that are on show, if they still fit."""
        remaining = self._finish.update(status.forecast.remaining, status.elapsed_s)
        end = self._end.update(status.position.end, 0.0)
        fraction = status.forecast.fraction
        latest_end = status.position.end
        if fraction and end and latest_end and not status.job:
            # The share done must agree with the end that is shown, yet not reach 100% by that.
            rescaled = fraction * latest_end.estimate / end.estimate
            fraction = min(rescaled, max(fraction, 0.99))
        return replace(
            status,
            forecast=replace(status.forecast, remaining=remaining, fraction=fraction),
            position=replace(status.position, end=end),
        )


class _SteadyRange:
    """The low, estimate and high that are on show for one number."""

    def __init__(self) -> None:
        self._shown = np.full(3, np.nan)

    def update(self, latest: Distribution | None, origin: float) -> Distribution | None:
        """The range to show for the latest forecast. Both count from `origin`."""
        if latest is None:
            return None
        fresh = [latest.quantile(0.1), latest.estimate, latest.quantile(0.9)]
        least = [latest.quantile(share) for share in LEAST_QUANTILES]
        most = [latest.quantile(share) for share in MOST_QUANTILES]
        shown = self._shown - origin
        still_fits = (least <= shown) & (shown <= most)
        low, estimate, high = np.where(still_fits, shown, fresh)
        self._shown = np.array([min(low, estimate), estimate, max(high, estimate)]) + origin
        return Distribution([low, estimate, high], estimate)
