"""Says, early and once, that a run will probably miss its time limit."""

from traineta.forecast.status import Status

LASTING_S = 5.0  # so that a slow first step raises none


class LimitWarning:
    def __init__(self) -> None:
        self._since: float | None = None
        self._was_given = False

    def is_due(self, status: Status) -> bool:
        if self._was_given or status.limit is None or status.limit.chance >= 0.5:
            self._since = None
            return False
        self._since = status.elapsed_s if self._since is None else self._since
        self._was_given = status.elapsed_s - self._since >= LASTING_S
        return self._was_given
