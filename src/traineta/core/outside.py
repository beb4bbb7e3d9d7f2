"""The state of a run that is monitored from outside."""

from dataclasses import dataclass, field

from traineta.core import events
from traineta.timing.shifts import Shift, next_shift
from traineta.timing.timeline import Mark, Trace


@dataclass
class Outside:
    launched: events.Launched
    trace: Trace = field(default_factory=Trace)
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
            case events.Read():
                self.trace.read(event.at, event.logical_bytes, event.device_bytes, event.stalled_s)
                self.shift = next_shift(self.trace, self.shift) or self.shift
                self.nodes, self.slowest = event.nodes, event.slowest
            case events.Advanced():
                self.trace.advance(Mark(event.at, event.done), event.source, event.ends_lap)
                self.unit, self.stated_cap = event.unit, event.cap
                self.ends = event.ends or self.ends
                self.shift = self.shift if len(self.trace.marks) > 1 else None
