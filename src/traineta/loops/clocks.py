"""The time at each position of a fit: as its facts came, or by the times that they state."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import Floats
from traineta.loops.course import Course
from traineta.loops.roles import Roles
from traineta.loops.traces import latest_at, nearest
from traineta.loops.tree import Timing, Tree

ADDS_UP = 1.4  # a time that has grown so much, and never fallen, is that since the start
CALENDAR_S = 1e9  # a time beyond this is a date
LEAST_COVERED = 0.7  # of the work, by a clock that is still going
LOOSE_STAMPS = 0.8  # stamps on other lines are rough, so they must show much that others miss
# A silence so much longer than any other lay between two launches, and was no first epoch.
IDLE_FACTOR = 10
LEAST_IDLE_S = 900.0
LEAST_COUNTDOWN_S = 60.0
LONGEST_STEP_S = 2.0  # a bare time that is shorter is that of one step, and not of several


@dataclass(frozen=True)
class Clock:
    """The seconds at some ticks. `origin_s` is when the work began, if that is known."""

    name: object
    ticks: Floats
    seconds: Floats
    origin_s: float | None
    is_whole: bool = True  # else it times the steps alone

    def times_of(self, course: Course) -> Floats:
        """The time of each position, or NaN: the reading that has it as its nearest."""
        times = np.full(len(course.ticks), np.nan)
        if len(self.ticks):
            readings = nearest(self.ticks, course.ticks)
            is_own = nearest(course.ticks, self.ticks[readings]) == np.arange(len(times))
            times[is_own] = self.seconds[readings[is_own]]
        return times

    def pace(self, course: Course) -> float:
        """The mean seconds for a unit of work; 0 if the clock has stopped, or never went."""
        times = self.times_of(course)
        done = course.done[np.isfinite(times)]
        times = times[np.isfinite(times)]
        if self.origin_s is not None:
            done = np.append(course.start, done)
            times = np.append(self.origin_s, times)
        if len(done) < 2 or done[-1] <= done[0]:
            return 0.0
        is_recent = done[-1] + (course.unit != "step") * 2 >= course.done[-3:][0]
        is_going = is_recent or done[-1] >= LEAST_COVERED * course.done[-1]
        return float((times[-1] - times[0]) / (done[-1] - done[0])) if is_going else 0.0


def clock_of(tree: Tree, roles: Roles, course: Course, left_s: float | None) -> Clock:
    """The clock that misses least. The log's own `left_s` is a witness against a wrong one."""
    ticks, seconds = tree.arrivals.arrays()
    arrivals = latest_at(ticks, seconds, course.ticks, tree.began_at)
    if len(ticks):
        # The frames show when the work is under way, so no start-up need be counted in.
        return Clock("arrivals", course.ticks, arrivals, None if tree.loop else tree.began_at)
    bars = _of_bars(tree, roles, course)
    outermost = roles.steps or roles.epochs
    spans_all = outermost is not None and outermost.is_timed and outermost.latest.noun == "bar"
    stamps = _of_stamps(tree, course)
    are_stamped = bool(np.isin(course.ticks[-3:], stamps.ticks).any())
    for clock in (*bars[:spans_all], *[stamps] * are_stamped):
        if clock.pace(course) > 0:
            return clock
    stated = [stamps, *_stated(tree)]
    paces = {clock.name: clock.pace(course) for clock in (*bars, *stated)}
    paces["stamps"] *= LOOSE_STAMPS
    going = [clock for clock in (*bars, *stated) if paces[clock.name] > 0]
    if not going:
        return Clock(None, course.ticks, arrivals, None)
    if left_s and course.cap and course.cap > course.done[-1]:
        expected = left_s / (course.cap - course.done[-1])
        going = [one for one in going if 0.5 < paces[one.name] / expected < 2] or going
    return max(going, key=lambda clock: (clock.is_whole, paces[clock.name]))


def _of_stamps(tree: Tree, course: Course) -> Clock:
    """A first epoch that is named once it is over has filled the last long silence before it."""
    ticks, seconds = tree.stamps.arrays()
    if _may_span_a_relaunch(ticks, tree, course):
        is_before = ticks < course.ticks[0]
        return Clock("stamps", ticks[is_before], seconds[is_before], None)
    origin_s = None
    before = np.maximum(seconds[: ticks.searchsorted(course.ticks[0], "right")], tree.began_at)
    silences = np.diff(before)
    is_first_stamped = course.ticks[0] in ticks and course.done[0] - course.start == 1
    if course.unit == "epoch" and is_first_stamped and silences.any():
        longest_later_s = np.diff(seconds[len(before) - 1 :]).max(initial=0) or np.inf
        is_long = silences >= min(silences.max(), longest_later_s, tree.usual_silence_s) / 2
        last_long = np.flatnonzero(is_long)[-1]
        usual_s = min(longest_later_s, tree.usual_silence_s)
        if silences[last_long] < IDLE_FACTOR * usual_s + LEAST_IDLE_S:
            origin_s = float(before[last_long])
    return Clock("stamps", ticks, seconds, origin_s)


def _may_span_a_relaunch(stamp_ticks: Floats, tree: Tree, course: Course) -> bool:
    """Whether a fit has no stamp of its own and no end, so that the next may be from any time."""
    is_own = (course.ticks[0] <= stamp_ticks) & (stamp_ticks <= course.ticks[-1])
    is_at_cap = course.cap is not None and course.done[-1] >= course.cap
    return not (is_own.any() or is_at_cap or tree.ending)


def _of_bars(tree: Tree, roles: Roles, course: Course) -> list[Clock]:
    """The clock of the bars, if one of them is of the training."""
    own = [counter for counter in vars(roles).values() if counter and counter.is_timed]
    trains = any(
        counter.is_timed and counter.latest.work not in ("validation", "chore")
        for counter in tree.counters.values()
    )
    if not (trains and tree.bars):
        return []
    ticks, seconds = tree.bars.arrays()
    origin_s = min((counter.first_began_s for counter in own), default=0.0)
    seconds = np.maximum(seconds - origin_s, 0)
    epochs = course.done - course.start
    passes = _passes_of_lone_bar(roles)
    if passes and passes + 1 < LEAST_COVERED * (epochs[-1] + 1):
        # The passes that were lost have taken as long as the others.
        ticks, seconds = course.ticks, epochs * seconds[-1] / passes
    return [Clock("bars", ticks, tree.began_at + seconds, tree.began_at)]


def _passes_of_lone_bar(roles: Roles) -> float | None:
    """How many passes the batches' bar has shown, if it alone times the epochs."""
    batches = roles.batches
    if roles.epochs is None or roles.epochs.is_timed or batches is None:
        return None
    if not (batches.is_timed and batches.total and batches.restarts):
        return None
    return batches.restarts + batches.done / batches.total


def _stated(tree: Tree) -> list[Clock]:
    """A clock for each way to read each named time, with the validation's added to a part's."""
    clocks = []
    of_validation = []
    for key, timing in tree.timings.items():
        for way, seconds, is_whole in _readings(timing) if timing.seconds else ():
            clock = Clock((key, way), np.array(timing.seconds.ticks), seconds, 0.0, is_whole)
            if timing.time.work == "validation":
                of_validation.append(clock)
            elif timing.time.work != "chore":
                clocks.append((clock, timing.time.work == "training" or not is_whole))
    # A time that comes with few of the validations is from other text, such as a model's samples.
    checks = max((len(series.values) for series in tree.shelf if series.is_held_out), default=0)
    of_validation = [clock for clock in of_validation if len(clock.ticks) >= checks // 4]
    validation = max(of_validation, key=lambda one: (len(one.ticks), one.seconds[-1]), default=None)
    return [_summed(tree, clock, validation if is_part else None) for clock, is_part in clocks]


def _summed(tree: Tree, clock: Clock, other: Clock | None) -> Clock:
    ticks = np.union1d(clock.ticks, other.ticks) if other else clock.ticks
    seconds = tree.began_at + latest_at(clock.ticks, clock.seconds, ticks)
    if other:
        seconds += latest_at(other.ticks, other.seconds, ticks)
    return Clock(clock.name, ticks, seconds, tree.began_at, clock.is_whole)


def _readings(timing: Timing) -> list[tuple[str, Floats, bool]]:
    """The seconds so far, as a time that adds up, or each line's own, or one step's would tell."""
    seconds = np.array(timing.seconds.values)
    steps = np.array(timing.steps.values)
    gains = np.diff(seconds, prepend=seconds[0] * (seconds[0] > CALENDAR_S))
    rises = np.count_nonzero(gains[1:] > 0)
    has_grown = seconds[-1] >= ADDS_UP * seconds[0] or rises >= 7 or seconds[0] > CALENDAR_S
    is_called_so = len(seconds) == 1 and timing.time.name.startswith(("elapsed", "total"))
    falls = np.count_nonzero(gains < 0)
    if is_called_so or (has_grown and rises and falls <= rises / 10):
        return [("adds up", np.cumsum(np.where(gains < 0, seconds, gains)), True)]
    if _counts_down(timing):
        # It is rounded, so only its whole fall tells the pace.
        spent_s = -gains[1:][gains[1:] <= seconds[1:] / 2].sum()
        return [("counts down", np.cumsum(steps) * max(spent_s, 0) / steps[1:].sum(), True)]
    # The time of one step may hold a validation, which the others had not.
    earlier = np.append(seconds[0], seconds[:-1])
    others = np.where(seconds > 2 * earlier, earlier, seconds)
    by_steps = ("of a step", np.cumsum(seconds + (steps - 1) * others), steps.max() == 1)
    is_short = np.median(seconds) < LONGEST_STEP_S and np.median(steps) > 1
    if timing.time.kind == "step" or is_short:
        return [by_steps]
    return [("its own", np.cumsum(seconds), True), by_steps]


def _counts_down(timing: Timing) -> bool:
    """Whether a time that is named for the epoch, and shown within it, is what is left of it."""
    seconds = np.array(timing.seconds.values)
    is_within_epochs = np.median(timing.steps.values) > 1
    if not (is_within_epochs and "epoch" in timing.time.name and seconds[0] >= LEAST_COUNTDOWN_S):
        return False
    gains = np.diff(seconds)
    falls = int(np.count_nonzero(gains < 0))
    rises = int(np.count_nonzero(gains > 0))
    return falls >= max(3, 2 * rises)
