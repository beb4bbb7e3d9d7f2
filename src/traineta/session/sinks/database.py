"""Keeps a run's row in a shared history current."""

from traineta.history.journal import journal_path
from traineta.portable.background import PeriodicTask
from traineta.session import environment
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext

FIRST_GAP_S = 2.0
GAP_S = 10.0


class DatabaseSink(Sink):
    """Indexes the run's journal now and then, and at its end, from a thread."""

    doing = "use its history"

    def __init__(self, context: RunContext) -> None:
        from traineta.history.shared import SharedRow  # it loads SQLAlchemy

        self._row = SharedRow(journal_path(context.started))
        self._task = PeriodicTask(
            self.doing, context.guard, self._update, FIRST_GAP_S, self._update
        )

    def close(self) -> None:
        self._task.close()

    def discard(self) -> None:
        self._task.close(timeout_s=0)

    def _update(self) -> float:
        self._row.update()
        return GAP_S


def open_database(context: RunContext) -> Sink | None:
    """Opens the run's row in a database that is named. Commands fill the default one."""
    is_recorded = context.options.record and not environment.is_partial_run()
    if is_recorded and environment.names_a_database():
        return DatabaseSink(context)
    return None
