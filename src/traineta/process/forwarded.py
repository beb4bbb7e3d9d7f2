"""The journal by which another process reports to a monitor: a Tracker's, or another node's."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.core import events
from traineta.errors import logger
from traineta.history.journal import JournalError, JournalReader
from traineta.portable.plan import Plan


class ForwardedJournal:
    """Its events as they are, on the monitor's clock."""

    def __init__(self, reader: JournalReader, began: float) -> None:
        self._reader, self.started = reader, reader.started
        self.offset_s = reader.started.time - began
        self.plan = self._shifted(reader.started.plan)

    @classmethod
    def open(cls, path: Path, began: float) -> "ForwardedJournal | None":
        """None while its header is yet to be written."""
        try:
            return cls(JournalReader(path), began)
        except (JournalError, OSError):
            return None

    def new_events(self) -> Iterator[events.Event]:
        try:
            for event in self._reader.new_events():
                if isinstance(event, events.Replanned):
                    event = replace(event, plan=self._shifted(event.plan))
                yield replace(event, at=event.at + self.offset_s)
        except (JournalError, OSError) as error:  # it has ended, and been cleared up
            logger.debug("lost a report: %s", error)

    def _shifted(self, plan: Plan) -> Plan:
        limits = {"time_limit_s": plan.time_limit_s, "max_time_s": plan.max_time_s}
        shifted = {name: it + self.offset_s for name, it in limits.items() if it is not None}
        return replace(plan, **shifted)  # type: ignore[arg-type]
