"""A fit's position at each tick, in epochs or steps, and the places of its checks."""

from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import Floats
from traineta.loops.counters import Counter
from traineta.loops.roles import Roles
from traineta.loops.series import Series
from traineta.loops.traces import latest_at
from traineta.loops.tree import Tree

ALMOST = 0.999  # an epoch is not over when its bar is full: validation follows


@dataclass(frozen=True)
class Course:
    """The work that was `done` at some `ticks`, from the position `start` on."""

    source: str  # what shows the position
    unit: str
    cap: float | None
    start: float
    ticks: Floats
    done: Floats
    turns: Floats  # the ticks at which epochs were first named, if that is as they begin
    ordinals: Floats  # and which epochs those were
    slack: float = 1.0  # how much of an epoch may pass unseen at its end

    def at(self, moments: Floats) -> Floats:
        return latest_at(self.ticks, self.done, moments, self.start)

    def under_way_at(self, moments: Floats) -> Floats:
        """The epoch that was last named as it began, or 0."""
        return latest_at(self.turns, self.ordinals, moments)

    def without_idle_turns(self) -> "Course":
        """The course without the openings of epochs, where the one before was seen to end."""
        is_kept = (np.diff(self.done, prepend=-1) > 0) | ~np.isin(self.ticks, self.turns)
        return replace(self, ticks=self.ticks[is_kept], done=self.done[is_kept])

    def through(self, ticks: Floats, done: Floats) -> "Course":
        """The course with further positions. None goes back, or beyond the cap."""
        all_ticks = np.append(self.ticks, ticks)
        all_done = np.append(self.done, done)
        order = np.lexsort((all_done, all_ticks))
        furthest = np.maximum.accumulate(all_done[order])
        is_last = np.diff(all_ticks[order], append=np.inf) > 0
        return replace(self, ticks=all_ticks[order][is_last], done=furthest[is_last])


def of_steps(roles: Roles, tree: Tree, epochs_cap: float | None) -> Course:
    """The course of a counter that runs through the fit: in epochs, if their number is known."""
    steps = roles.steps
    assert steps
    ticks, done = steps.trace.arrays()
    stated = tree.loop.steps_cap if tree.loop and tree.loop.rule else tree.caps.get("steps")
    cap = steps.total or (stated if stated and steps.done <= stated else None)
    source = "bar" if steps.latest.noun == "bar" else "steps"
    none = np.empty(0)
    course = Course(source, "step", cap, 0, ticks, np.maximum.accumulate(done), none, none, 0)
    epochs = roles.epochs
    if not (cap and steps.latest.noun == "bar"):
        return course
    if epochs and epochs.latest.is_exact:
        epochs_cap = epochs_cap or _epochs_in(course, epochs)
    epochs_cap = (epochs and epochs.total) or epochs_cap
    if not epochs_cap:
        return course
    done = course.done * epochs_cap / cap
    return replace(
        course, source="epochs" if epochs else source, unit="epoch", cap=epochs_cap, done=done
    )


def _epochs_in(course: Course, epochs: Counter) -> float | None:
    """The whole number of epochs that a bar's steps make, if exact epochs beside it show one."""
    ticks, numbers = epochs.trace.arrays()
    step = course.at(ticks[-1:])[0]
    if not (step and numbers[-1] and course.cap):
        return None
    cap = numbers[-1] * course.cap / step
    slack = cap * (0.005 / numbers[-1] + 1 / step)  # rounding, and a step
    return round(cap) if abs(round(cap) - cap) <= slack < 0.5 else None


def of_epochs(roles: Roles, tree: Tree, stated: float | None, is_after: bool) -> Course:
    """The course of epochs that are named as they begin, or once they are over."""
    epochs = roles.epochs
    assert epochs
    count = epochs.latest
    ticks, numbers = epochs.trace.arrays()
    is_from_zero = numbers[0] == 0 or count.noun == "bar" or epochs.total == (stated or 0) - 1
    cap = epochs.total or (stated if stated and count.done <= stated else None)
    none = np.empty(0)
    if count.is_exact and count.noun != "bar":
        unit = count.noun
        start = _start_before(numbers) if unit == "epoch" else 0
        return Course(f"{unit}s", unit, cap, start // 1, ticks, numbers, none, none, 0)
    if is_from_zero and count.noun != "bar" and stated == epochs.total == count.done > 0:
        # It has come to its stated cap, so "Epoch 0" named a validation before any training.
        ticks, numbers = ticks[numbers > 0], numbers[numbers > 0]
        is_from_zero = False
    if cap and is_from_zero and count.noun != "bar" and epochs.total:
        cap += stated == cap + 1 or (cap in (count.done, tree.earlier_last) and stated != cap)
    ordinals = numbers + is_from_zero
    if is_after:
        start = _start_before(ordinals)
        course = Course("epochs", "epoch", cap, start, ticks, ordinals, none, none)
    else:
        start = tree.loop.before if tree.loop else ordinals[0] - 1
        # A full bar of epochs opens no further one.
        opened = np.minimum(ordinals, cap) if cap and count.noun == "bar" else ordinals
        course = Course("epochs", "epoch", cap, start, ticks, ordinals - 1, ticks, opened)
    return _with_inner_work(course, roles.batches, tree)


def of_passes(batches: Counter, tree: Tree, cap: float | None) -> Course:
    """The course of a loop that is run again and again, once in each epoch."""
    ticks = np.array(batches.starts) - 0.5
    ordinals = np.arange(1, len(ticks) + 1, dtype=float)
    cap = cap if cap and cap >= len(ticks) else None
    course = Course("passes", "epoch", cap, 0, ticks + 0.5, ordinals - 1, ticks, ordinals)
    return _with_inner_work(course, batches, tree)


def of_values(series: Series, cap: float | None) -> Course:
    """The course of a loop that shows nothing but a logged value for each epoch."""
    ticks = np.array(series.ticks)
    none = np.empty(0)
    return Course(
        "epochs", "epoch", cap, 0, ticks, np.arange(1, len(ticks) + 1, dtype=float), none, none, 0
    )


def _start_before(ordinals: Floats) -> float:
    """Where the count began. That may be a stride before the first, as it is for every tenth."""
    stride = ordinals[1] - ordinals[0] if len(ordinals) > 1 else 1
    return float(max(ordinals[0] - stride, 0)) if ordinals[0] > stride + 1 else 0.0


def _with_inner_work(course: Course, batches: Counter | None, tree: Tree) -> Course:
    """The course with the shares of epochs that batches show, and with the ends of epochs."""
    length = _epoch_length(course, batches, tree) if batches else None
    if not (batches and length):
        return _with_ends(course, np.empty(0), tree)
    ticks, done = batches.trace.arrays()
    index = course.ticks.searchsorted(ticks, "right") - 1
    opened_at = np.append(course.ticks, 0)[index]
    is_within = index >= 0
    if not (batches.total or batches.restarts or len(course.ticks) == 1):
        done = done - _counts_as_epochs_open(course, batches)[index]
    elif not len(course.turns):
        # A bar may be moved once more after the line of its epoch.
        starts = np.array(batches.starts)
        is_within = latest_at(starts, starts, ticks) > opened_at
    shares = np.minimum(done / length, ALMOST)
    positions = np.append(course.done, course.start)[index] + shares
    slack = max(1.5 * batches.stride / length, 0.02)
    course = replace(course, slack=1 if tree.loop and not tree.loop.is_in_batches else slack)
    course = course.through(ticks[is_within], positions[is_within])
    return _with_ends(course, ticks[is_within], tree)


def _epoch_length(course: Course, batches: Counter, tree: Tree) -> float | None:
    """As it is shown, or stated, or as the last whole epoch had it."""
    stated = tree.caps.get("batches", 0)
    if batches.total or (batches.longest <= stated and batches.latest.noun == "step"):
        return batches.total or stated
    if batches.restarts:
        return batches.longest + batches.stride / 2
    if len(course.ticks) < 2:
        return None
    before, after = _counts_as_epochs_open(course, batches)[-2:]
    return float((after - before) / (course.done[-1] - course.done[-2])) or None


def _counts_as_epochs_open(course: Course, steps: Counter) -> Floats:
    """Where steps that run on through the epochs stood as each of those began."""
    ticks, done = steps.trace.arrays()
    at_start = max(2 * done[0] - done[:2][-1], 0)
    return latest_at(ticks, done, course.ticks - bool(len(course.turns)), at_start)


def _with_ends(course: Course, batch_ticks: Floats, tree: Tree) -> Course:
    """An epoch ends with its last summary; the latest, once it has had as many as the last."""
    turns = course.turns
    if not len(turns):
        return course
    ticks, says_so = tree.summaries.arrays()
    next_turns = np.append(turns[1:], np.inf)
    last_batches = latest_at(batch_ticks, batch_ticks, next_turns - 0.25)
    firsts = ticks.searchsorted(np.maximum(turns + 0.25, last_batches))
    lasts = ticks.searchsorted(next_turns)
    counts = lasts - firsts
    has_ended = counts > 0
    is_nearly_over = course.ordinals[-1] - course.done[-1] <= course.slack
    is_summed_up = counts[-1] >= counts[-2] > 0 if len(turns) > 1 else says_so[firsts[0] :].any()
    has_ended[-1] &= bool(is_nearly_over and is_summed_up)
    course = course.through(ticks[lasts[has_ended] - 1], course.ordinals[has_ended])
    has_validated = tree.shelf.has_checks or any(key[2] for key in tree.counters)
    is_full = course.ordinals[-1] - course.done[-1] < 1.001 - ALMOST
    is_over = (tree.is_over or tree.ending == "finished") and not tree.shelf.has_checks
    never_validates = len(turns) > 1 and not has_validated
    if (is_full and never_validates) or (is_nearly_over and is_over):
        end = course.ticks[-1] if is_full else tree.tick
        course = course.through(np.array([end]), course.ordinals[-1:])
    return course
