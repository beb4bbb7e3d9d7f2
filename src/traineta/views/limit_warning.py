"""Says, early and once, that a run will probably miss its time limit."""

from traineta.forecast.limit import MISSES_BELOW
from traineta.forecast.status import Status

LASTING_S = 5.0  # so that a slow first step raises none


def will_miss(status: Status) -> bool:
    """Whether the run is more likely than not to be killed by its time limit."""
    return bool(status.forecast.remaining and status.limit and status.limit.chance < MISSES_BELOW)


class LimitWarning:
    """Decides when to warn: once the chance of fitting has been under a half for a while."""

    def __init__(self) -> None:
        self._since_s: float | None = None
        self._was_given = False

    def is_due(self, status: Status) -> bool:
        """Whether to warn now. It is true for one status at most."""
        if self._was_given or not will_miss(status):
            self._since_s = None
            return False
        if self._since_s is None:
            self._since_s = status.elapsed_s
        self._was_given = status.elapsed_s - self._since_s >= LASTING_S
        return self._was_given
