"""The sentence above the list of runs: how many run, and when the next and the last end."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from traineta.history.entry import Entry


@dataclass(frozen=True, order=True)
class End:
    """When a live run will be over, in POSIX seconds."""

    moment: float
    is_cut_off: bool = False  # by its time limit
    is_known: bool = True  # if not, `moment` is the earliest that it may be


@dataclass(frozen=True)
class Headline:
    """What is true of all live runs together."""

    running: int
    stalled: int
    next_end: End | None  # of the known ones
    may_another_be_sooner: bool
    last_end: End | None  # None unless every end is known


def headline(live: Sequence[Entry]) -> Headline:
    """The headline of these live runs."""
    ends = sorted(map(_end, live))
    known = [end for end in ends if end.is_known]
    stalled = sum(entry.state == "stalled" for entry in live)
    return Headline(
        running=len(live) - stalled,
        stalled=stalled,
        next_end=known[0] if known else None,
        may_another_be_sooner=bool(ends) and not ends[0].is_known,
        last_end=known[-1] if len(known) == len(ends) > 1 else None,
    )


def _end(entry: Entry) -> End:
    if entry.is_overdue or not entry.remaining:
        return End(entry.now, is_known=False)
    if any(_end(task).is_cut_off for task in entry.tasks if task.is_live):
        # An array's forecast lets each task run to its end.
        return End(entry.now, is_known=False)
    # A limit that has passed has not killed the run.
    limit_s = entry.limit_left_s or math.inf
    if entry.remaining.estimate > limit_s:
        return End(entry.now + limit_s, is_cut_off=True)
    return End(entry.now + entry.remaining.estimate, is_known=not entry.snapshot.uncounted)
