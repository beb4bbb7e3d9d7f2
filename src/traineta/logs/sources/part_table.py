"""A job that is followed through a table of its parts."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness, longest_part_s
from traineta.history.part_rows import PartRows
from traineta.logs.sources.base import LogSource
from traineta.loops.overrides import Overrides

SHORTEST_GAP_S, BUSY_SHARE = 1.0, 0.05


class PartTableSource(LogSource):
    """Reads the whole table again now and then, and tells it anew when it has changed."""

    _table: PartRows

    def __init__(self, started: events.Started, given: Overrides) -> None:
        super().__init__(started, given)
        self._due, self._told = -math.inf, False

    @abstractmethod
    def _read(self) -> PartRows:
        """With at least one row."""

    def poll(self, state: RunState) -> Iterator[events.Event]:
        if (asked_at := time.monotonic()) < self._due:
            return
        table = self._read()
        self._due = asked_at + max((time.monotonic() - asked_at) / BUSY_SHARE, self._gap_s)
        if not (self._told and table == self._table):
            self._table, self._told = table, True
            yield from table.events(time.time())
        is_over = not table.running and table.total is not None and table.done >= table.total
        self.outcome = "finished" if is_over else None

    def liveness(self, state: RunState) -> Liveness:
        return Liveness(self._table.began, self._table.heard, longest_part_s(state.job, None))

    def last_value(self, state: RunState) -> float | None:
        return state.job.latest_value

    @property
    def _gap_s(self) -> float:
        return SHORTEST_GAP_S
