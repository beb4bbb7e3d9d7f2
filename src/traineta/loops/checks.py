"""The checks of a fit: the values of the followed series, each at its place in the course."""

from dataclasses import dataclass, field, replace

import numpy as np

from traineta.distribution import Floats
from traineta.loops.course import Course
from traineta.loops.series import Series
from traineta.loops.tree import Tree
from traineta.portable.plan import Mode

TICKS, PLACES, VALUES, LRS, TRAIN_LOSSES = range(5)
SURE_TURNS = 20
MOST_CHANGES = 3  # in an epoch; a bar's value that changes more often is a mean so far


@dataclass(frozen=True)
class Checks:
    """The checks from the position `start` on, a column for each."""

    name: str | None = None
    mode: Mode | None = None
    start: float = 0
    rows: Floats = field(default_factory=lambda: np.empty((5, 0)))

    @property
    def ticks(self) -> Floats:
        return self.rows[TICKS, :]

    @property
    def places(self) -> Floats:
        return self.rows[PLACES, :]

    @property
    def values(self) -> Floats:
        return self.rows[VALUES, :]

    def continued_by(self, later: "Checks", start: float) -> "Checks":
        """The checks of a fit that resumes at `start`: these up to there, and then its own."""
        kept = self.rows[:, self.places <= start]
        if not kept.size or later.name not in (None, self.name):
            return later
        kept[TICKS] = 0
        return replace(self, rows=np.hstack([kept, later.rows]))


def may_hold_checks(series: Series, course: Course, tree: Tree) -> bool:
    """Whether it has a value since training began. A lone one may be of a test after that."""
    last_place = _places(series, course, slice(-1, None))[0]
    if last_place <= course.start and not series.is_logged:
        return False
    count = len(series.values) - series.is_open
    if count != 1 or series.is_beside_position or series.is_the_stoppers or tree.shelf.wanted:
        return count > 0
    is_over = tree.ending or (course.cap and last_place >= course.cap > 1)
    return not is_over and (series.rank != 1 or last_place <= course.start + 1)


def checks_in(series: Series, mode: Mode | None, course: Course, is_sampled: bool) -> Checks:
    """A value that came before any training is no check, and nor is a mean that may yet change.

    Where the course `is_sampled`, it lags behind quick epochs, and their own values count them.
    """
    places = _places(series, course, slice(None))
    turns = course.done[-1] - course.start
    if is_sampled and turns >= SURE_TURNS and abs(len(places) / turns - 1) < 0.1:
        places = course.start + np.arange(1, len(places) + 1, dtype=np.float64)
    elif _comes_before_its_line(series, course, places):
        places = places + 1
    rows = np.array([series.ticks, places, series.values, series.lrs, series.train_losses])
    rows = rows[:, : len(places) - series.is_open]
    if len(course.turns) > 1 and not (series.is_sticky or is_sampled):
        rows = _with_lost_epochs(rows, series, course)
    rows = rows[:, rows[PLACES] > course.start]
    if series.is_sticky and rows.size and course.unit != "step":
        rows = _each_as_it_stood(rows, course)
    return Checks(series.name if rows.size else None, mode, course.start, rows)


def _places(series: Series, course: Course, chosen: slice) -> Floats:
    """The position at each value. One that follows an epoch's work is at the end of that."""
    # A bar shows a new value only after the check, and may have moved meanwhile.
    ticks = np.array(series.ticks[chosen])
    ticks -= series.is_sticky * (ticks != course.ticks[0]) / 2
    places = course.at(ticks)
    if course.unit == "step":
        steps = np.array(series.steps[chosen])
        stride = np.diff(course.done[-3:], prepend=0)[-2:].max()
        return np.where((places < steps) & (steps <= places + 2 * stride), steps, places)
    if not course.slack:
        return places
    ends = np.maximum(np.ceil(places), course.under_way_at(ticks))
    further = np.append(course.done, np.nan)[course.done.searchsorted(places, "right")]
    is_at_end = (further >= ends) | (np.isnan(further) & (ends - places <= course.slack))
    return np.where(is_at_end, ends, places)


def _comes_before_its_line(series: Series, course: Course, places: Floats) -> bool:
    """Whether each value comes just before the line that sums up its epoch, as a logged one may."""
    if len(course.turns) or course.slack < 1 or places[0] > course.start:
        return False
    if not series.is_logged and 2 * len(places) < course.done[-1] - course.start:
        return False
    distances = np.abs(np.array(series.ticks[:2]) - course.ticks[0])
    return bool(distances[0] <= distances[-1])


def _with_lost_epochs(rows: Floats, series: Series, course: Course) -> Floats:
    """The checks of a capture that has lost some epochs' headings, but not their values.

    That shows where several values follow one heading, and the next has skipped as many epochs.
    """
    gaps = np.diff(course.ordinals)
    if not gaps.min() == 1 < gaps.max():
        return rows
    spares = [(tick, np.nan, value, lr, loss) for tick, value, _, lr, loss in series.spares]
    entries = np.hstack([rows, np.reshape(spares, (-1, len(rows))).T])
    entries = entries[:, entries[TICKS].argsort(kind="stable")]
    entries = entries[:, entries[TICKS] >= course.turns[0]]
    turns = course.turns.searchsorted(entries[TICKS], "right") - 1
    counts = np.bincount(turns, minlength=len(course.turns))
    is_crowded = counts[:-1] > 1
    is_explained = is_crowded & (counts[:-1] == gaps)
    if 2 * is_explained.sum() <= is_crowded.sum():
        return rows

    rooms = np.append(gaps, (course.cap or np.inf) + 1 - course.ordinals[-1])
    is_spread = ((counts > 1) & (counts <= rooms))[turns]
    epochs_on = np.arange(len(turns)) - turns.searchsorted(turns)
    entries[PLACES, is_spread] = (course.ordinals[turns] + epochs_on)[is_spread]
    return entries[:, np.isfinite(entries[PLACES])]


def _each_as_it_stood(rows: Floats, course: Course) -> Floats:
    """The checks that a bar's values tell of, though it shows no change where two are equal."""
    ends = np.ceil(rows[PLACES])
    if len(ends) > MOST_CHANGES * len(np.unique(ends)) and (rows[PLACES] < ends).any():
        is_dense = np.median(np.diff(rows[TICKS])) <= MOST_CHANGES
        rows[PLACES] = ends if is_dense else rows[PLACES]
    is_last = np.diff(rows[PLACES], append=np.inf) > 0
    rows = rows[:, is_last & (rows[PLACES] <= course.done[-1] + course.slack)]
    if not rows.size:
        return rows
    spacing = np.diff(rows[PLACES], prepend=course.start).min(initial=np.inf)
    if spacing % 1 or (rows[PLACES] % 1).any():
        return rows
    due = np.arange(rows[PLACES, 0], max(course.done[-1] - 0.5, rows[PLACES, -1]) + 0.25, spacing)
    due = np.union1d(due, rows[PLACES])
    filled = rows[:, rows[PLACES].searchsorted(due, "right") - 1]
    is_unseen = filled[PLACES] < due
    filled[TICKS, is_unseen] = course.ticks[course.done.searchsorted(due[is_unseen])]
    filled[PLACES] = due
    return filled
