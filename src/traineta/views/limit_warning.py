"""Says, early and once, that a run will probably miss its time limit."""

from traineta.forecast.status import Status

LASTING_S = 5.0  # so that a slow first step raises none


class Alarm:
    def __init__(self) -> None:
        self._since: float | None = None
        self._has_rung = False

    def rings_at(self, status: Status) -> bool:
        if self._has_rung or status.limit is None or status.limit.chance >= 0.5:
            self._since = None
            return False
        self._since = status.elapsed_s if self._since is None else self._since
        self._has_rung = status.elapsed_s - self._since >= LASTING_S
        return self._has_rung
