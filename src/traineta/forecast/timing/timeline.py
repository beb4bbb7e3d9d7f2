"""How far a run had come at some moments, and what its processes had read by then."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from traineta.distribution import Floats

MOST_READINGS = 1600
MOST_MARKS = 256
FIRST_MARKS_KEPT = 8
SHORTEST_INTERVAL_S = 0.05
# Python takes 0.24 (boosting) to 0.38 (PyTorch) of a framework's import time to unload it.
EXIT_SHARE = 0.3
LONGEST_EXIT_S = 2.0
LOGICAL, DEVICE, STALLED, CPU = range(4)  # the columns of `Timeline.counts`


@dataclass(frozen=True)
class Mark:
    """A position, in epochs or steps, and when it was reached."""

    at: float
    done: float


@dataclass(frozen=True)
class Interval:
    """The work between two marks: an epoch, where there are any."""

    work: float
    seconds: float
    logical_bytes: float  # asked for, whether or not a cache had them
    device_bytes: float
    stalled_s: float  # spent waiting for storage, with nothing else to do

    def each(self) -> "Interval":
        """The interval, scaled to one epoch or step."""
        return Interval(*(amount / self.work for amount in vars(self).values()))

    @property
    def bytes(self) -> float:
        """All that was read. Memory-mapped data shows on the device alone."""
        return max(self.logical_bytes, self.device_bytes)


@dataclass
class Timeline:
    """A bounded record of positions, and of I/O counters where those are sampled."""

    marks: tuple[Mark, ...] = ()  # the first position, and the end of each interval
    latest: Mark | None = None
    sampled_at: Floats = field(default_factory=lambda: np.zeros(1))
    counts: Floats = field(default_factory=lambda: np.zeros((1, 4)))  # totals, a row a sample

    @property
    def last_sampled_at(self) -> float:
        return float(self.sampled_at[-1])

    def sample(self, at: float, *totals: float) -> None:
        """Adds a row. It thins out the middle, and keeps the start and the present in detail."""
        times = self.sampled_at
        counts = self.counts
        edge = MOST_READINGS // 4
        if len(times) >= MOST_READINGS:
            kept = np.r_[:edge, edge : len(times) - edge : 2, len(times) - edge : len(times)]
            times = times[kept]
            counts = counts[kept]
        self.counts = np.concatenate([counts, [totals]])
        self.sampled_at = np.append(times, at)

    def advance(self, mark: Mark, ends_interval: bool) -> None:
        """Adds a position. One that comes at the time of the last mark takes its place."""
        marks = self.marks
        if self.latest is None or mark.done < self.latest.done or mark.at < marks[-1].at:
            self.marks = (mark,)
        elif mark.at == marks[-1].at:
            self.marks = (*marks[:-1], mark)
        elif ends_interval and mark.done > marks[-1].done:
            if len(marks) >= MOST_MARKS:
                marks = marks[:FIRST_MARKS_KEPT] + marks[FIRST_MARKS_KEPT + 1 :]
            if mark.at - marks[-1].at >= SHORTEST_INTERVAL_S:
                self.marks = (*marks, mark)
        self.latest = mark

    def forget_positions(self) -> None:
        self.marks = ()
        self.latest = None

    def counts_at(self, *moments: float) -> Floats:
        """The totals at each moment, a row for each."""
        # Another thread may add a sample meanwhile, so the two may differ in length.
        times = self.sampled_at
        counts = self.counts
        size = min(len(times), len(counts))
        return np.array([np.interp(moments, times[:size], column) for column in counts[:size].T]).T

    def computed_by(self, moment: float) -> float | None:
        """The CPU seconds until then, if any were sampled."""
        return float(self.counts_at(moment)[0, CPU]) or None

    def intervals(self, marks: Sequence[Mark] | None = None) -> list[Interval]:
        """The intervals between the given marks, or between all."""
        marks = self.marks if marks is None else marks
        counts = np.diff(self.counts_at(*(mark.at for mark in marks))[:, :CPU], axis=0).tolist()
        return [
            Interval(end.done - start.done, end.at - start.at, *amounts)
            for (start, end), amounts in zip(itertools.pairwise(marks), counts, strict=True)
        ]


def total(intervals: list[Interval]) -> Interval:
    """Several intervals as one."""
    amounts = [vars(interval).values() for interval in intervals]
    return Interval(*map(sum, zip(*amounts, strict=True)))


def exit_after(start_up_s: float, computing_s: float | None = None) -> float:
    """The seconds from the last epoch to the end of the process, until a run has shown them.

    `computing_s` is the start-up's CPU time: what was spent waiting leaves nothing to unload.
    """
    loading_s = min(start_up_s, computing_s or start_up_s)
    return min(EXIT_SHARE * max(loading_s, 0.0), LONGEST_EXIT_S)
