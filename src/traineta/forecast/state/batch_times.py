"""What the hooks have timed of a plain loop's batches."""

import math
from dataclasses import dataclass

from traineta.forecast.state import events
from traineta.forecast.state.time_use import Use

MEMORY_S = 60.0


@dataclass(frozen=True)
class BatchTimes:
    """The seconds since the first batch, of all fits. The waits of validations count as waits."""

    seconds: float = 0.0
    training_s: float = 0.0
    validation_s: float = 0.0
    waited_s: float = 0.0
    recent_training_s: float = 0.0  # these two fade with time
    recent_wait_s: float = 0.0

    def plus(self, event: events.BatchesTimed) -> "BatchTimes":
        fade = math.exp(-event.seconds / MEMORY_S)
        return BatchTimes(
            seconds=self.seconds + event.seconds,
            training_s=self.training_s + event.training_s - event.data_wait_s,
            validation_s=self.validation_s + event.validation_s - event.validation_wait_s,
            waited_s=self.waited_s + event.data_wait_s + event.validation_wait_s,
            recent_training_s=self.recent_training_s * fade + event.training_s,
            recent_wait_s=self.recent_wait_s * fade + event.data_wait_s,
        )

    @property
    def data_wait_share(self) -> float | None:
        """The share of recent training time that went on waiting for data, if that was timed."""
        if self.recent_training_s <= 0:
            return None
        return min(self.recent_wait_s / self.recent_training_s, 1.0)

    @property
    def seconds_by_use(self) -> dict[str, float]:
        between_s = self.seconds - self.training_s - self.validation_s - self.waited_s
        return {
            Use.TRAINING.value: max(self.training_s, 0.0),
            Use.WAITING.value: self.waited_s,
            Use.VALIDATION.value: max(self.validation_s, 0.0),
            Use.BETWEEN.value: max(between_s, 0.0),
        }
