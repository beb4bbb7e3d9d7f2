"""The base of the sources that read another process's files."""

from abc import ABC, abstractmethod
from datetime import datetime
from pathlib import Path

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.loops.overrides import Overrides
from traineta.portable.plan import Plan
from traineta.session.pipeline import Source


class LogSource(Source, ABC):
    """The events of a run that traineta is no part of. Its attributes are as of the last poll."""

    def __init__(self, started: events.Started, given: Overrides) -> None:
        self.started = started
        self._given = given
        self.to_the_end = True  # whether a last line with no end is read, if it looks whole
        self.patience: int | None = None  # as it is stated, which may be in rounds
        self.outcome: events.Outcome | None = None
        self.why_no_outcome: str | None = None  # a sentence, where it is more than a log's silence
        self.is_timed = True
        self.is_dated_by_file = False  # its rows have no dates, and a copy of it looks new
        self.has_fit = True  # a job's log may show its parts alone
        self.example: str | None = None  # of what was read as a check; never the line's own text
        self.notes: list[str] = []  # on what was assumed, each with the flag that overrides it

    @abstractmethod
    def liveness(self, state: RunState) -> Liveness:
        """When the run began and last wrote. `state` has its zero at that beginning."""

    @property
    def dates(self) -> tuple[datetime, datetime] | None:
        """The first and the last date that the log's lines are stamped with, in no known zone."""
        return None

    @property
    def lag_of_stamps_s(self) -> float:
        """How much later `liveness` dates a table than its rows do, as it does a copy."""
        return 0.0

    def last_value(self, state: RunState) -> float | None:
        """The latest value of the followed metric, or None before the first."""
        return state.checks.values[-1] if state.checks.values else None

    def has_run_its_course(self, state: RunState) -> bool:
        """Whether the run is at its cap, or its patience has run out."""
        curve = state.curve
        if curve is not None and curve.has_fired and curve.rule.patience == self.patience:
            return True
        unit = state.unit
        return unit.cap is not None and unit.done >= unit.cap


def header_for(path: Path) -> events.Started:
    """The header of a log's run, which is named for its folder."""
    name = path.name if path.is_dir() else path.absolute().parent.name
    return events.Started("", name or "run", 0.0, "auto", Plan())
