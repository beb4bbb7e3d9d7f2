"""What a report is made from."""

from dataclasses import dataclass
from datetime import datetime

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
    stated_patience: int | None = None  # it exceeds the rule's where a log shows only some checks
    dates: tuple[datetime, datetime] | None = None  # of its start and end, on its log's own clock
    is_dated_by_file: bool = False  # which a copy makes new

    @property
    def shows_every_check(self) -> bool:
        """Whether the values are all that the stop rule has seen."""
        return not self.has_rule or self.stated_patience in (None, self.rule.patience)

    @property
    def is_between_parts(self) -> bool:
        """Whether it is a job, and every part that it has been seen to begin is done."""
        if self.now.job is None:
            return False
        job = self.past.job
        done_before = job.names_skipped + self.unseen_parts
        return 0 < job.begun <= self.now.job.position.done - done_before

    @property
    def unseen_parts(self) -> int:
        """How many parts were done before its record begins."""
        return sum(group.done_before for group in self.past.job.groups)

    @property
    def has_later_lines(self) -> bool:
        """Whether its log goes on long after its training, as that of a later test does."""
        if self.dates is None:
            return False
        first, last = self.dates
        return (last - first).total_seconds() > 1.1 * self.past.last_at + 60

    @property
    def taken_s(self) -> float:
        """The time that it has taken by now, with the runs that it resumes and no idle gap."""
        entry = self.entry
        seconds = entry.whole_s
        if entry.state == "running":
            age_s = entry.now - entry.snapshot.liveness.began
            seconds += max(age_s - entry.snapshot.elapsed_s, 0.0)
        return seconds - self.past.idle_s

    @property
    def uses(self) -> list[tuple[str, float, float]]:
        """Where the time went: each use with its seconds and its share, the largest first."""
        if not self.is_timed:
            return []
        seconds_by_use = self.past.spent.seconds
        whole_s = sum(seconds_by_use.values())
        uses = [
            (use, seconds, seconds / whole_s)
            for use, seconds in seconds_by_use.items()
            if seconds > whole_s / 200
        ]
        return sorted(uses, key=lambda use: -use[1])
