"""Lists a run that has been made and has not begun to work."""

import os
import weakref

from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.standard import RECORDS, open_sinks


class EarlyRecords:
    """A run's journal and row, opened ahead of its other sinks. They go if it never begins."""

    def __init__(self, context: RunContext) -> None:
        self.pid, self._sinks = os.getpid(), open_sinks(context, RECORDS)
        self.discard = weakref.finalize(self, _discard, self.pid, self._sinks)

    def take(self) -> list[Sink]:
        self.discard.detach()
        return self._sinks


def _discard(pid: int, sinks: list[Sink]) -> None:
    for sink in sinks if os.getpid() == pid else ():  # a forked child has none of their threads
        sink.discard()
