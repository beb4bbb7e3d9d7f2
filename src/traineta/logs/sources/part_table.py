"""A job that is followed through a table of its parts."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator

from traineta.forecast.silence import longest_part_s
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.history.part_rows import PartRows
from traineta.logs.sources.base import LogSource
from traineta.loops.overrides import Overrides

SHORTEST_GAP_S = 1.0  # between two readings
BUSY_SHARE = 0.05  # the most of its time that a watcher spends on reading the table


class PartTableSource(LogSource):
    """Reads the whole table again now and then, and gives its events when it has changed."""

    _table: PartRows

    def __init__(self, started: events.Started, given: Overrides) -> None:
        super().__init__(started, given)
        self._next_read_at = -math.inf
        self._has_table = False

    @abstractmethod
    def _read(self) -> PartRows:
        """Reads the table as it stands. It has at least one row."""

    def poll(self, state: RunState) -> Iterator[events.Event]:
        asked_at = time.monotonic()
        if asked_at < self._next_read_at:
            return
        table = self._read()
        reading_s = time.monotonic() - asked_at
        self._next_read_at = asked_at + max(reading_s / BUSY_SHARE, self._gap_s)
        if not self._has_table or table != self._table:
            self._table = table
            self._has_table = True
            yield from table.events(time.time())
        is_over = not table.running and table.total is not None and table.done >= table.total
        self.outcome = "finished" if is_over else None

    def liveness(self, state: RunState) -> Liveness:
        return Liveness(self._table.began, self._table.heard, longest_part_s(state.job, None))

    def last_value(self, state: RunState) -> float | None:
        return state.job.latest_value

    @property
    def _gap_s(self) -> float:
        """The shortest time between two readings."""
        return SHORTEST_GAP_S
