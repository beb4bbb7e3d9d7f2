"""Keeps a run's row in a shared history current."""

import time

from traineta.history.journal import journal_path
from traineta.portable.background import PeriodicTask
from traineta.session import environment
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext

FIRST_GAP_S, SHORTEST_GAP_S, LONGEST_GAP_S = 2.0, 10.0, 60.0
GAPS_TO_EXPIRY = 3


class DatabaseSink(Sink):
    """Indexes the run's journal now and then, and at its end, from a thread."""

    doing = "use its history"

    def __init__(self, context: RunContext) -> None:
        from traineta.history.shared import SharedRow  # it loads SQLAlchemy

        self._row, self._began = SharedRow(journal_path(context.started)), time.monotonic()
        self._task = PeriodicTask(
            self.doing, context.guard, self._update, FIRST_GAP_S, self._update
        )

    def close(self) -> None:
        self._task.close()

    def discard(self) -> None:
        self._task.close(timeout_s=0)

    def _update(self) -> float:
        gap_s = min(max((time.monotonic() - self._began) / 20, SHORTEST_GAP_S), LONGEST_GAP_S)
        self._row.update(GAPS_TO_EXPIRY * gap_s)
        return gap_s


def open_database(context: RunContext) -> Sink | None:
    """Only for a database that is named. The default one is for commands to fill, as they ask."""
    is_recorded = context.options.record and not environment.is_partial_run()
    return DatabaseSink(context) if is_recorded and environment.names_a_database() else None
