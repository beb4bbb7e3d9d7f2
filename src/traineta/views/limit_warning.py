"""Says, early and once, that a run will probably miss its time limit."""

from traineta.forecast.status import Status

LASTING_S = 5.0  # so that a slow first step raises none


def will_miss(status: Status) -> bool:
    """Whether the run is more likely than not to be killed by its time limit."""
    return bool(status.forecast.remaining and status.limit and status.limit.chance < 0.5)


class LimitWarning:
    """Decides when to warn: once the chance of fitting has been under a half for a while."""

    def __init__(self) -> None:
        self._since: float | None = None
        self._was_given = False

    def is_due(self, status: Status) -> bool:
        if self._was_given or not will_miss(status):
            self._since = None
            return False
        self._since = status.elapsed_s if self._since is None else self._since
        self._was_given = status.elapsed_s - self._since >= LASTING_S
        return self._was_given
