"""When a run last made progress, and how long it has paused before."""

import math
from dataclasses import dataclass

from traineta.forecast.state import events

AT_ONCE_S = 0.01  # positions that come closer together were held back by a buffer
_WORK = events.Trained | events.Validated | events.Checking | events.PartEnded | events.PartsPassed


@dataclass
class Pauses:
    """The gaps between a run's own signs of progress. Our samples and ticks are no such sign."""

    progressed_at: float = 0.0
    looked_at: float = 0.0  # by a sample or a tick
    longest_s: float = 0.0  # since the first work
    start_up_s: float | None = None  # until the first work
    moves: int = 0  # of the position that the latest fit shows
    moved_at: float = -math.inf

    def add(self, event: events.Event, done_before: float) -> None:
        """Takes in any event. `done_before` is the fit's position until then."""
        if isinstance(event, events.IoSampled | events.Waited):
            self.looked_at = event.at
        if not isinstance(event, events.SignOfProgress):
            return
        if isinstance(event, events.FitBegan):
            self.moves = 0
            self.moved_at = -math.inf
        has_moved = isinstance(event, events.Reached) and event.done > done_before
        if has_moved and event.at > self.moved_at + AT_ONCE_S:
            self.moves += 1
            self.moved_at = event.at

        if self.start_up_s is not None:
            self.longest_s = max(self.longest_s, event.at - self.progressed_at)
        elif has_moved or isinstance(event, _WORK):
            self.start_up_s = event.at
        self.progressed_at = max(self.progressed_at, event.at)

    def restore(self, summary: events.Summarised) -> None:
        """Takes in a summary, in place of the work that it stands for."""
        self.longest_s = summary.longest_silence_s
        self.progressed_at = max(self.progressed_at, summary.worked_at)
        if self.start_up_s is None and summary.latest:
            self.start_up_s = summary.marks[0].at
