"""Lists a run that has been made and has not begun to work."""

import os
import weakref

from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.standard import RECORDS, open_sinks


class EarlyRecords:
    """A run's journal and row, opened ahead of its other sinks. They go if it never begins."""

    def __init__(self, context: RunContext) -> None:
        self.pid = os.getpid()
        self._sinks = open_sinks(context, RECORDS)
        self.discard = weakref.finalize(self, _discard, self.pid, self._sinks)

    def hand_over(self) -> list[Sink]:
        """Returns the sinks, for a run that has begun. They are no longer discarded."""
        self.discard.detach()
        return self._sinks


def _discard(pid: int, sinks: list[Sink]) -> None:
    if os.getpid() != pid:  # a forked child has none of their threads
        return
    for sink in sinks:
        sink.discard()
