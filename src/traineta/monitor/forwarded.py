"""The journal by which another process reports to a monitor: a Tracker's, or another node's."""

from collections.abc import Iterator
from pathlib import Path

from traineta.errors import logger
from traineta.forecast.state import events
from traineta.forecast.state.shifting import shifted, shifted_plan
from traineta.history.journal import JournalError, JournalReader


class ForwardedJournal:
    """A reader of such a journal, which gives its events on the monitor's clock."""

    def __init__(self, reader: JournalReader, began: float) -> None:
        self._reader = reader
        self.started = reader.started
        self.offset_s = reader.started.time - began
        self.plan = shifted_plan(reader.started.plan, self.offset_s)

    @classmethod
    def open(cls, path: Path, began: float) -> "ForwardedJournal | None":
        """The journal at that path, or None while its header is yet to be written."""
        try:
            return cls(JournalReader(path), began)
        except (JournalError, OSError):
            return None

    def new_events(self) -> Iterator[events.Event]:
        try:
            for event in self._reader.new_events():
                yield shifted(event, self.offset_s)
        except (JournalError, OSError) as error:  # it has ended, and been cleared up
            logger.debug("lost a report: %s", error)
