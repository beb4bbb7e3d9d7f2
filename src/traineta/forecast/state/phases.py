"""Cuts a run's time into four phases, each of which has a pace of its own."""

import math
from dataclasses import dataclass, field
from enum import Enum

from traineta.forecast.state import events
from traineta.forecast.state.progress import Progress
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.stretches import Stretches

DATA_WAIT_MEMORY_S = 60.0


class Phase(str, Enum):
    """A kind of work that is timed apart. The values are stored, so they never change."""

    BATCH = "batch"
    # From the last batch to the check. In a loop that only reports, that is the whole epoch.
    VALIDATION = "validation"
    # From a check through the next step: checkpoints, and the start of a loader.
    RESTART = "restart"
    # From the end of an epoch that has no check through the next step.
    TURNOVER = "turnover"


@dataclass
class PhaseTimes:
    """How long each phase has taken so far, and which is under way."""

    durations: dict[Phase, Durations] = field(default_factory=dict)
    current: Phase = Phase.BATCH
    began_at: float = 0.0
    lead_batches: int = 1  # how many batches a restart or turnover takes in
    validated_at: float | None = None
    data_wait_s: float = 0.0  # these two fade with time
    loading_span_s: float = 0.0
    stretches: Stretches = field(default_factory=Stretches)

    @property
    def data_wait_share(self) -> float | None:
        return min(self.data_wait_s / self.loading_span_s, 1.0) if self.loading_span_s else None

    def apply(self, event: events.Event, progress: Progress) -> None:
        """`progress` has taken the event in already."""
        has_trained = Phase.BATCH in self.durations
        match event:
            case events.Trained():
                if has_trained and self.current is Phase.BATCH:
                    self._stretch(event, progress)
                self._train(event, has_trained)
            case events.Resumed() | events.EpochBegan() if not has_trained:
                self.began_at = event.at  # what came before was set-up
            case events.EpochEnded() if self.current is Phase.BATCH:
                self.current = Phase.TURNOVER
            case events.EpochRepeated():
                self.current, self.began_at, self.validated_at = Phase.BATCH, event.at, None
            case events.ValidationBegan():
                self.current = Phase.VALIDATION
            case events.Validated():
                self.validated_at = event.at
            case events.Checked():
                self._close(Phase.VALIDATION, 1, event.at)
                self.current = Phase.RESTART
                self.validated_at = None
            case events.CheckedMany() if event.is_timed and event.values:
                self._close(Phase.VALIDATION, len(event.values), event.at)

    def _train(self, event: events.Trained, has_trained: bool) -> None:
        if not has_trained:
            self.durations = {}  # a check before any training timed the set-up too
        elif event.data_wait_s is not None:
            span = max(event.at - self.began_at, 0.0)
            fade = math.exp(-span / DATA_WAIT_MEMORY_S)
            self.data_wait_s = self.data_wait_s * fade + event.data_wait_s
            self.loading_span_s = self.loading_span_s * fade + span
        if has_trained and self.current in (Phase.RESTART, Phase.TURNOVER):
            self.lead_batches = event.batches
            self._close(self.current, 1, event.at)
        else:
            self._close(Phase.BATCH, event.batches, event.at)
        self.current = Phase.BATCH
        self.validated_at = None

    def _stretch(self, event: events.Trained, progress: Progress) -> None:
        if (length := progress.epoch_batches) and event.at >= self.began_at:
            epochs = progress.epochs + (progress.batches - progress.epoch_began) / length
            self.stretches = self.stretches.plus(epochs, (event.at - self.began_at) / event.batches)

    def _close(self, phase: Phase, count: int, at: float) -> None:
        if at >= self.began_at:  # else the clock was set back
            durations = self.durations.get(phase, Durations()).plus(count, at - self.began_at)
            self.durations = self.durations | {phase: durations}  # new, so copies stay apart
        self.began_at = at
