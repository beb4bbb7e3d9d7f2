"""Progress from a Tracker in the child, which writes its journal to the monitor's folder too."""

from collections.abc import Iterator
from pathlib import Path

from traineta.core import events
from traineta.core.profile import StopRecord
from traineta.core.schedule import schedule_ahead
from traineta.core.state import RunState
from traineta.distribution import points
from traineta.forecast.engine import Engine, current_position
from traineta.forecast.methods import Method
from traineta.forecast.status import Status
from traineta.history.journal import JournalError, JournalReader
from traineta.stopping.rules import sign


class Tracked:
    def __init__(self, reader: JournalReader, began: float, method: Method) -> None:
        self._reader, self._engine = reader, Engine(method)
        self._state = RunState(reader.started)
        self._offset_s = reader.started.time - began
        self._has_begun = False

    @classmethod
    def open(cls, journal: Path, began: float, method: Method) -> "Tracked | None":
        try:
            return cls(JournalReader(journal), began, method)
        except JournalError:  # its header is yet to be written
            return None

    def news(self) -> Iterator[events.Advanced]:
        state = self._state
        for event in self._reader.new_events():
            if not self._has_begun and isinstance(event, events.Trained | events.Checking):
                self._has_begun = True
                yield self._advanced(state.at, False)
            state.apply(event)
            marks_epoch = isinstance(event, events.EpochEnded) and not state.validates
            ends_interval = marks_epoch or isinstance(event, events.Checking)
            if ends_interval or isinstance(event, events.Trained):
                yield self._advanced(event.at, ends_interval)

    def status(self, now: float) -> Status:
        return self._engine.status(self._state, now - self._offset_s)

    def ends(self) -> list[float] | None:
        """Where it may stop early."""
        end = self._engine.status(self._state, self._state.at).position.end
        return (
            [*points(end)[15::30].tolist(), end.estimate] if end and self._state.plan.stop else None
        )

    @property
    def has_laps(self) -> bool:
        return self._state.validates or self._state.progress.marks_epochs

    @property
    def has_finished(self) -> bool:
        return self._state.ended is not None and self._state.ended.outcome == "finished"

    def stopping(self) -> StopRecord | None:
        state = self._state
        schedule = schedule_ahead(state.plan, state.progress)
        if state.curve is None:
            return None
        in_epochs = current_position(state, schedule).unit != "step"
        batches_each = schedule.epoch_length if in_epochs else state.plan.accumulate
        spacing = schedule.spacing / batches_each if schedule.spacing and batches_each else 1.0
        values = (sign(state.curve.rule) * state.curve.losses).tolist()
        return StopRecord(state.curve.rule, spacing, values)

    def _advanced(self, at: float, ends_interval: bool) -> events.Advanced:
        position = current_position(
            self._state, schedule_ahead(self._state.plan, self._state.progress)
        )
        unit = "step" if position.unit == "step" else "epoch"
        return events.Advanced(
            at + self._offset_s, position.done, "tracker", ends_interval, unit, position.cap
        )
