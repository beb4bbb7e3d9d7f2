"""Cuts a run's time into four phases, each of which has a pace of its own."""

import math
from dataclasses import dataclass, field
from enum import Enum

from traineta.forecast.state import events
from traineta.forecast.state.progress import Progress
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.stretches import Stretches

DATA_WAIT_MEMORY_S = 60.0
BURST_S = 0.05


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
        """The share of recent training time that went on waiting for data, if that was timed."""
        if not self.loading_span_s:
            return None
        return min(self.data_wait_s / self.loading_span_s, 1.0)

    def apply(self, event: events.Event, progress: Progress) -> None:
        """Times the phase that the event ends. `progress` has applied the event already."""
        has_trained = Phase.BATCH in self.durations
        match event:
            case events.Trained():
                if has_trained and self.current is Phase.BATCH:
                    self._add_stretch(event, progress)
                self._train(event, has_trained)
            case events.Resumed() | events.EpochBegan() if not has_trained:
                # What came before was set-up.
                self.began_at = event.at
            case events.EpochEnded() if self.current is Phase.BATCH:
                self.current = Phase.TURNOVER
            case events.EpochRepeated():
                self.current = Phase.BATCH
                self.began_at = event.at
                self.validated_at = None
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

    def reach(self, event: events.Reached, work: float, interval: float) -> None:
        """Times the `work` up to a shown position, where `interval` is that between two checks.

        A short stretch beside an interval's end holds a validation or a restart: all that it
        took beyond its work. Any other stretch is timed as work, whatever else it held.
        """
        self.lead_batches = 0
        seconds = event.at - self.began_at
        before = self.current
        beside = Phase.RESTART if before is Phase.RESTART else None
        beside = Phase.VALIDATION if event.ends_interval else beside
        self.current = Phase.RESTART if event.ends_interval else Phase.BATCH
        batch = self.durations.get(Phase.BATCH)
        if batch is None and not (work > 0 and seconds > 0):
            self.began_at = event.at
            return
        work_s = work * batch.recent_s if batch else math.inf
        is_standing = work < interval / 100 and seconds > 10 * work_s
        if beside is None and before is Phase.BATCH and is_standing:
            self.current = Phase.VALIDATION  # its check is yet to come
            self.began_at += work_s
            return
        is_split = beside is not None and work < interval / 2 and seconds >= work_s
        is_a_burst = seconds < min(work_s / 10, BURST_S)
        if is_split:
            self.began_at += work_s
        elif batch and batch.counts and (is_a_burst or (beside and work < interval / 2)):
            # Lines from a buffer, and a quick end of an epoch, share the time before them.
            self.durations = self.durations | {Phase.BATCH: batch.widened(work, seconds)}
            self.began_at = event.at
        elif work > 0 and seconds != 0:  # lines that were read at once show no pace
            self._close(Phase.BATCH, work, event.at)
        if beside and (is_split or beside in self.durations):
            self._close(beside, 1, event.at)

    def _train(self, event: events.Trained, has_trained: bool) -> None:
        if not has_trained:
            # A check before any training has timed the set-up too.
            self.durations = {}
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

    def _add_stretch(self, event: events.Trained, progress: Progress) -> None:
        """Notes the pace of these batches at their place within the epoch."""
        length = progress.epoch_batches
        if length and event.at >= self.began_at:
            epochs = progress.epochs + (progress.batches - progress.epoch_began) / length
            batch_s = (event.at - self.began_at) / event.batches
            self.stretches = self.stretches.plus(epochs, batch_s)

    def _close(self, phase: Phase, count: float, at: float) -> None:
        """Ends `count` of a phase. They are not timed if the clock was set back meanwhile."""
        if at >= self.began_at:
            durations = self.durations.get(phase, Durations()).plus(count, at - self.began_at)
            # A shallow copy shares the dict, so it is replaced and never changed.
            self.durations = self.durations | {phase: durations}
        self.began_at = at
