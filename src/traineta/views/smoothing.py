"""Keeps the shown finish still through noise, and lets it go at once on real news."""

from dataclasses import replace

import numpy as np

from traineta.distribution import Distribution
from traineta.forecast.status import Status

# A shown value stands for as long as it lies between these quantiles of the latest forecast.
LOW, ESTIMATE, HIGH = (0.01, 0.3), (0.2, 0.65), (0.78, 0.96)


class DisplaySmoother:
    """Turns each latest status into the one to show."""

    def __init__(self) -> None:
        self._finish, self._end = _Held(), _Held()

    def hold(self, status: Status) -> Status:
        remaining = self._finish.hold(status.forecast.remaining, status.elapsed_s)
        end = self._end.hold(status.position.end, 0.0)
        fraction, latest_end = status.forecast.fraction, status.position.end
        if fraction and end and latest_end and not status.job:
            fraction = min(fraction * latest_end.estimate / end.estimate, max(fraction, 0.99))
        return replace(
            status,
            forecast=replace(status.forecast, remaining=remaining, fraction=fraction),
            position=replace(status.position, end=end),
        )


class _Held:
    """The low, estimate and high that are on show for one number."""

    def __init__(self) -> None:
        self._shown = np.full(3, np.nan)

    def hold(self, latest: Distribution | None, origin: float) -> Distribution | None:
        """`latest` counts from `origin`."""
        if latest is None:
            return None
        fresh = [latest.quantile(0.1), latest.estimate, latest.quantile(0.9)]
        least, most = (
            [latest.quantile(q) for q in side] for side in zip(LOW, ESTIMATE, HIGH, strict=True)
        )
        shown = self._shown - origin
        low, estimate, high = np.where((least <= shown) & (shown <= most), shown, fresh)
        self._shown = np.array([min(low, estimate), estimate, max(high, estimate)]) + origin
        return Distribution([low, estimate, high], estimate)
