"""The state of a run that is monitored from outside."""

from dataclasses import dataclass, field

from traineta.core import events
from traineta.timing.shifts import Shift, next_shift
from traineta.timing.timeline import Mark, Timeline


@dataclass
class Outside:
    launched: events.Launched
    timeline: Timeline = field(default_factory=Timeline)
    shift: Shift | None = None  # the latest
    unit: str = "epoch"
    stated_cap: float | None = None
    ends: list[float] | None = None
    nodes: int = 1
    slowest: str | None = None

    @property
    def cap(self) -> float | None:
        return self.stated_cap or (self.launched.epochs if self.unit == "epoch" else None)

    def apply(self, event: events.Event) -> None:
        match event:
            case events.IoSampled():
                self.timeline.read(
                    event.at, event.logical_bytes, event.device_bytes, event.stalled_s
                )
                self.shift = next_shift(self.timeline, self.shift) or self.shift
                self.nodes, self.slowest = event.nodes, event.slowest
            case events.Advanced():
                self.timeline.advance(Mark(event.at, event.done), event.source, event.ends_interval)
                self.unit, self.stated_cap = event.unit, event.cap
                self.ends = event.ends or self.ends
                self.shift = self.shift if len(self.timeline.marks) > 1 else None
