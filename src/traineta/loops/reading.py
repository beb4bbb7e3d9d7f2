"""What a tree comes to: a plan, positions with their times, and checks. It is a pure function."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.timing.shifts import LEAST_BYTES
from traineta.forecast.timing.timeline import STALLED, Timeline
from traineta.loops import course as courses
from traineta.loops.checks import Checks, checks_in, may_hold_checks
from traineta.loops.choice import choose
from traineta.loops.clocks import Clock, clock_of
from traineta.loops.counters import Counter
from traineta.loops.course import Course
from traineta.loops.overrides import Overrides
from traineta.loops.roles import Roles, roles_in
from traineta.loops.tree import Tree
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan

EPOCHS_WITHOUT_VALUES = 2  # after which a stop rule has nothing to go on
RECENT_GAPS = 8
MOST_OF_AN_EPOCH = 0.85


@dataclass(frozen=True)
class Reading:
    """A fit as its facts so far show it. The arrays have an entry for each position."""

    plan: Plan
    ticks: Floats
    done: Floats
    times: Floats
    is_timed: np.ndarray  # else its time lies between those of its neighbours
    clock: object = None  # which gave the times
    checks: Checks = field(default_factory=Checks)
    rivals: tuple[str, ...] = ()
    own_eta_s: float | None = None  # of the whole fit, at the last position

    @property
    def may_have_ended(self) -> bool:
        """Whether it stands where a fit can end: at its cap, or at a check that may stop it."""
        done = self.done[-1]
        cap = self.plan.max_epochs or self.plan.max_steps
        if cap is None or done > cap - max(np.diff(self.done[-2:]).sum(), 1):
            return bool(done - self.plan.start_step >= 1)
        places = self.checks.places
        return len(places) > 2 and bool(done - places[-1] < (places[-1] - places[-2]) / 10)


def read(
    tree: Tree, given: Overrides, epochs: float | None, earlier: Checks, timeline: Timeline
) -> Reading | None:
    """None while no loop shows. A fit that resumes takes up the `earlier` checks.

    `epochs` is the cap that a flag states. The `timeline` is a witness of what was read when.
    """
    cap = epochs or tree.caps.get("epochs")
    roles = roles_in(tree, cap)
    course = _course(tree, roles, cap, timeline)
    if course is None:
        return None
    shown = [series for series in tree.shelf if may_hold_checks(series, course, tree)]
    choice = choose(tree.shelf, shown, bool(patience_in(tree.rule_settings, given)))
    checks = Checks()
    if choice.series:
        checks = checks_in(choice.series, choice.mode, course, is_sampled=tree.loop is not None)
    course = course.through(checks.ticks, checks.places).without_idle_turns()
    own_eta_s = _own_eta(tree, roles, course)
    clock = clock_of(tree, roles, course, own_eta_s)
    checks = earlier.continued_by(checks, course.start)
    plan = _plan(tree, given, course, checks)
    ticks, done, times, is_timed = _timed(course, clock)
    return Reading(plan, ticks, done, times, is_timed, clock.name, checks, choice.rivals, own_eta_s)


def patience_in(settings: dict[str, float], given: Overrides) -> int | None:
    """As it was given or shown: in rounds for boosting, and else in checks."""
    if given.patience is not None:
        return given.patience or None
    is_schedulers = settings.get("any_patience") == settings.get("scheduler_patience")
    plain = 0 if is_schedulers else settings.get("any_patience", 0)
    return int(settings.get("patience", plain)) or None


def with_rule(plan: Plan, settings: dict[str, float], given: Overrides, gap: float = 1) -> Plan:
    """The plan with the stop rule, for checks that lie `gap` epochs or rounds apart."""
    patience = patience_in(settings, given)
    if not patience:
        return plan
    min_delta = settings.get("min_delta", 0) if given.min_delta is None else given.min_delta
    return replace(plan, stop=Patience(math.ceil(patience / gap), min_delta, plan.mode or "min"))


def _course(tree: Tree, roles: Roles, cap: float | None, timeline: Timeline) -> Course | None:
    if roles.steps:
        return courses.of_steps(roles, tree, cap)
    if roles.epochs:
        is_after = roles.epochs.is_named_after or (
            roles.batches is None and _is_a_footer(roles.epochs, tree, timeline)
        )
        return courses.of_epochs(roles, tree, cap, is_after)
    if roles.batches:
        return courses.of_passes(roles.batches, tree, cap)
    logged = [series for series in tree.shelf if series.is_held_out and len(series.values) > 1]
    return courses.of_values(logged[0], cap) if logged else None


def _is_a_footer(epochs: Counter, tree: Tree, timeline: Timeline) -> bool:
    """Whether a bare "Epoch 1" came after as much time, or as many reads, as an epoch takes."""
    ticks, numbers = epochs.trace.arrays()
    is_bare = not (epochs.latest.cue or tree.has_metrics)
    if not (is_bare and epochs.latest.noun == "epoch" and len(ticks) > 1 and tree.arrivals):
        return False
    first_at, second_at = np.interp(ticks[:2], *tree.arrivals.arrays())
    epoch_s = (second_at - first_at) / (numbers[1] - numbers[0])
    since_s = first_at - tree.began_at
    if not epoch_s or since_s < MOST_OF_AN_EPOCH * epoch_s:
        return False
    counts = timeline.counts_at(first_at - epoch_s, first_at, second_at)[:, :STALLED]
    before, after = np.diff(counts, axis=0)
    reads = after > LEAST_BYTES
    if reads.any():
        return bool((before[reads] > MOST_OF_AN_EPOCH * after[reads]).all())
    return bool(since_s < epoch_s + max(0.3, epoch_s / 4))


def _plan(tree: Tree, given: Overrides, course: Course, checks: Checks) -> Plan:
    in_steps = course.unit == "step"
    start = checks.start if len(checks.places) else course.start
    plan = Plan(
        max_epochs=None if in_steps else given.max_epochs or course.cap,
        max_steps=round(course.cap) if in_steps and course.cap else None,
        start_step=math.floor(start),
        epoch_name=course.unit,
        read_from="frames" if tree.loop else course.source,
        found_at=tree.loop.place if tree.loop and tree.loop.rule else None,
        metric=checks.name,
        mode=given.mode or checks.mode,
    )
    settings = tree.rule_settings
    patience = patience_in(settings, given)
    if patience and not checks.name:
        plan = _before_any_check(plan, tree, patience, course.done[-1] - start)
    if plan.rule_dropped:
        return plan
    return with_rule(plan, settings, given, _gap(tree, course, checks))


def _before_any_check(plan: Plan, tree: Tree, patience: int, done: float) -> Plan:
    """The plan while no value has come for the stop rule. It is dropped once one is overdue."""
    rule = tree.loop.rule if tree.loop else None
    if plan.epoch_name != "step":
        is_overdue = done >= EPOCHS_WITHOUT_VALUES
    elif rule and rule.is_a_span:
        is_overdue = done > patience
    else:
        return plan
    if is_overdue:
        return replace(plan, rule_dropped="no values")
    # Until the checks show their spacing, a patience in steps has each step stand for one.
    return replace(plan, validate_every=1) if plan.epoch_name == "step" else plan


def _gap(tree: Tree, course: Course, checks: Checks) -> float:
    """How much of the patience passes from one check that is seen to the next."""
    rule = tree.loop.rule if tree.loop else None
    if rule and rule.is_a_span and len(checks.places):
        gaps = np.diff(checks.places, prepend=course.start)[-RECENT_GAPS:]
        # Steps are sampled, so a patience of five gaps must not come out as a little more.
        return float(np.median(gaps)) * (1 + 0.02 * (course.unit == "step")) or 1
    if tree.loop or course.unit == "step" or course.source == "bar":
        return 1
    return float(np.diff(np.floor(course.done[-1000:])).max(initial=1))


def _own_eta(tree: Tree, roles: Roles, course: Course) -> float | None:
    """The time left that the log last showed, if that is of the whole fit and still fresh."""
    outermost = roles.steps or roles.epochs
    if outermost and outermost.latest.left_s:
        return outermost.latest.left_s
    if tree.left is None or tree.left[0] < course.ticks[-3:][0]:
        return None
    return tree.left[1] if roles.batches is None else None


def _timed(course: Course, clock: Clock) -> tuple[Floats, Floats, Floats, np.ndarray]:
    """The ticks, positions and times, from the origin on. Those with no reading go by the pace."""
    ticks, done, times = course.ticks, course.done, clock.times_of(course)
    is_counted_in = course.unit != "step" or clock.name != "arrivals"
    is_from_start = course.start == 0 or done[0] - course.start < 1 or clock.name != "arrivals"
    if clock.origin_s is not None and done[0] > course.start and is_counted_in and is_from_start:
        ticks = np.append(0, ticks)
        done = np.append(course.start, done)
        times = np.append(clock.origin_s, times)
    elif clock.origin_s is not None and np.isnan(times[0]) and done[0] == course.start:
        times[0] = clock.origin_s
    is_timed = np.isfinite(times)
    known_done, known_times = done[is_timed], np.maximum.accumulate(times[is_timed])
    beyond = np.maximum(done - known_done[-1], 0) * clock.pace(course)
    times[is_timed] = known_times
    times = np.where(is_timed, times, np.interp(done, known_done, known_times) + beyond)
    return ticks, done, np.maximum.accumulate(times), is_timed
