"""A process as seen from outside: how far it has come, and what it has read, over time."""

import itertools
from dataclasses import dataclass, field

import numpy as np

MOST_READINGS, MOST_MARKS = 1600, 256
# Python takes 0.21 to 0.29 of a framework's import time to unload it.
EXIT_SHARE, LONGEST_EXIT_S = 0.23, 2.0


@dataclass(frozen=True)
class Mark:
    at: float
    done: float  # in epochs, or in steps


@dataclass(frozen=True)
class Interval:
    """A stretch of work: an epoch, where there are any."""

    work: float
    seconds: float
    logical_bytes: float  # asked for, whether or not a cache had them
    device_bytes: float
    stalled_s: float  # spent waiting for storage, with nothing else to do

    def each(self) -> "Interval":
        return Interval(*(amount / self.work for amount in vars(self).values()))

    @property
    def bytes(self) -> float:
        """Memory-mapped data shows on the device alone."""
        return max(self.logical_bytes, self.device_bytes)


@dataclass
class Timeline:
    source: str | None = None  # of the progress
    marks: list[Mark] = field(default_factory=list)  # the first one seen, and each lap's end
    latest: Mark | None = None
    rounds: int = 1  # more where the count starts again, as with several folds
    # Rows of the time, and of the logical bytes, device bytes and stalled seconds until then.
    readings: np.ndarray = field(default_factory=lambda: np.zeros((1, 4)))

    def read(self, *reading: float) -> None:
        """Thins out the middle, and keeps the start and the present in detail."""
        rows, edge = self.readings, MOST_READINGS // 4
        if len(rows) >= MOST_READINGS:
            rows = np.concatenate([rows[:edge], rows[edge:-edge:2], rows[-edge:]])
        self.readings = np.concatenate([rows, [reading]])

    def advance(self, mark: Mark, source: str, ends_interval: bool) -> None:
        went_back = self.latest is not None and mark.done < self.latest.done
        if went_back or source != self.source:
            self.rounds += went_back and source == self.source and len(self.marks) > 2
            self.source, self.marks = source, [mark]
        elif ends_interval and mark.done > self.marks[-1].done and mark.at > self.marks[-1].at:
            self.marks.append(mark)
            if len(self.marks) > MOST_MARKS:
                del self.marks[8]
        self.latest = mark

    def counts_at(self, *moments: float) -> np.ndarray:
        """A row for each moment: logical bytes, device bytes and stalled seconds."""
        times, *columns = self.readings.T
        return np.array([np.interp(moments, times, column) for column in columns]).T

    def intervals(self, marks: list[Mark] | None = None) -> list[Interval]:
        marks = self.marks if marks is None else marks
        counts = np.diff(self.counts_at(*(mark.at for mark in marks)), axis=0).tolist()
        return [
            Interval(end.done - start.done, end.at - start.at, *amounts)
            for (start, end), amounts in zip(itertools.pairwise(marks), counts, strict=True)
        ]


def total(intervals: list[Interval]) -> Interval:
    return Interval(
        *map(sum, zip(*(vars(interval).values() for interval in intervals), strict=True))
    )


def exit_after(start_up_s: float) -> float:
    """The seconds from the last epoch to the end of the process, until a run has shown them."""
    return min(EXIT_SHARE * max(start_up_s, 0.0), LONGEST_EXIT_S)
