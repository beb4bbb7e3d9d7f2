"""What a report is made from."""

from dataclasses import dataclass

from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.status import Status
from traineta.history.entry import Entry
from traineta.portable.patience import Patience


@dataclass(frozen=True)
class ReportData:
    """All that a report shows: a run's past, how it stands now, and what was assumed."""

    past: RunAnalysis
    now: Status
    entry: Entry  # as a list of runs has it
    source: str  # what was read
    metric: str | None
    rule: Patience  # if the run has none, only its direction counts
    has_rule: bool
    is_timed: bool
    notes: list[str]
    is_direction_assumed: bool = False

    @property
    def uses(self) -> list[tuple[str, float, float]]:
        """Where the time went: each use with its seconds and its share, the largest first."""
        if not self.is_timed or self.now.job:
            return []
        seconds_by_use = self.past.seconds_by_use
        whole_s = sum(seconds_by_use.values())
        uses = [
            (use, seconds, seconds / whole_s)
            for use, seconds in seconds_by_use.items()
            if seconds > whole_s / 200
        ]
        return sorted(uses, key=lambda use: -use[1])
