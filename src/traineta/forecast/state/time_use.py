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


@dataclass
class TimeUse:
    """The seconds of each use, up to the latest work."""

    seconds: dict[str, float] = field(default_factory=dict)
    worked_at: float = 0.0

    def add(
        self, event: events.Training | events.Ended, progress: Progress, phases: PhaseTimes
    ) -> None:
        """Counts the time that leads up to an event, which the others have yet to apply."""
        span, self.worked_at = max(event.at - self.worked_at, 0.0), event.at
        waited = min((event.data_wait_s or 0) if isinstance(event, events.Trained) else 0, span)
        for use, seconds in (Use.WAITING, waited), (_use(event, progress, phases), span - waited):
            self.seconds[use.value] = self.seconds.get(use.value, 0.0) + seconds


def _use(event: events.Event, progress: Progress, phases: PhaseTimes) -> Use:
    if isinstance(event, events.Checking):
        return Use.VALIDATION if progress.counts_batches else Use.EPOCHS
    if isinstance(event, events.Validated):
        return Use.VALIDATION
    if Phase.BATCH not in phases.durations and not progress.checks:
        return Use.START_UP
    return Use.TRAINING if isinstance(event, events.Trained) else Use.BETWEEN
