"""Where a run's time has gone, for its report."""

from dataclasses import dataclass, field
from enum import Enum

from traineta.forecast.state import events
from traineta.forecast.state.phases import Phase, PhaseTimes
from traineta.forecast.state.progress import Progress


class Use(str, Enum):
    """What some time was spent on. The values are stored, so they never change."""

    START_UP = "start-up"
    TRAINING = "training"
    WAITING = "waiting for data"
    VALIDATION = "validation"
    EPOCHS = "training and validation"  # of a loop that only reports
    BETWEEN = "between epochs, and checkpoints"
    OUTSIDE = "between and after the fits"


@dataclass
class TimeUse:
    """The seconds of each use, up to the latest work."""

    seconds: dict[str, float] = field(default_factory=dict)
    worked_at: float = 0.0

    def add(
        self, event: events.Training | events.Ended, progress: Progress, phases: PhaseTimes
    ) -> None:
        """Counts the time up to an event that `progress` and `phases` have yet to apply."""
        span_s = max(event.at - self.worked_at, 0.0)
        self.worked_at = event.at
        waited_s = 0.0
        if isinstance(event, events.Trained):
            waited_s = min(event.data_wait_s or 0.0, span_s)
        self._spend(Use.WAITING, waited_s)
        self._spend(_use_before(event, progress, phases), span_s - waited_s)

    def pass_until(self, at: float) -> None:
        """Counts the time up to then as that of no fit."""
        has_worked = self.seconds.keys() - {Use.START_UP.value}
        self._spend(Use.OUTSIDE if has_worked else Use.START_UP, max(at - self.worked_at, 0.0))
        self.worked_at = max(at, self.worked_at)

    def _spend(self, use: Use, seconds: float) -> None:
        self.seconds[use.value] = self.seconds.get(use.value, 0.0) + seconds


def _use_before(event: events.Event, progress: Progress, phases: PhaseTimes) -> Use:
    """What the time that leads up to the event was spent on."""
    if isinstance(event, events.Checking):
        return Use.VALIDATION if progress.counts_batches else Use.EPOCHS
    if isinstance(event, events.Validated):
        return Use.VALIDATION
    if Phase.BATCH not in phases.durations and not progress.checks:
        return Use.START_UP
    return Use.TRAINING if isinstance(event, events.Trained) else Use.BETWEEN
