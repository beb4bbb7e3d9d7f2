"""Prints the lines of `traineta watch --json`."""

import json
import time

from traineta.forecast.status import Status
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext, Watcher

LONGEST_GAP_S = 5.0


class PrintedJsonSink(Sink):
    """Prints one JSON object a line, whenever the run has moved on and every few seconds."""

    doing = "print its JSON"
    gap_s = 0.0
    is_essential = True  # so `traineta watch --json | head` ends with its reader

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._printed_milestone: object = None
        self._printed_at = 0.0

    def show(self, status: Status) -> None:
        milestone = self._watcher.milestone()
        is_stale = time.time() - self._printed_at >= LONGEST_GAP_S
        if milestone != self._printed_milestone or is_stale:
            self._printed_milestone = milestone
            self._printed_at = time.time()
            print(json.dumps(self._watcher.facts()), flush=True)

    def finish(self, status: Status) -> None:
        self.show(status)


def open_printed_json(context: RunContext) -> Sink | None:
    """Opens the JSON of a watched run, if it is asked for."""
    if context.watcher and context.options.prints_json:
        return PrintedJsonSink(context.watcher)
    return None
