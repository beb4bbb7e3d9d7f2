"""Makes sense of the loops on a program's stack: which is the fit, and which are parts."""

import math
from collections.abc import Iterator
from dataclasses import replace

from traineta.forecast.state import events
from traineta.loops.facts import STOPPERS_VALUE, Count, Facts, FitLoop, Remarks, Work
from traineta.portable.observations import LoopSeen, RuleSeen, StackSeen
from traineta.portable.part_counter import PARTS_TO_A_LOOP, PartCounter, new_number
from traineta.portable.plan import Mode

MOST_UNSEEN = 200  # checks that may pass between two looks
UNSEEN_TURN_S = 0.05  # a part that is shorter may pass between two looks
MOST_SPEED_UP = 10  # of such short parts, whose pace swings with the load
_OF_WORK = ("epoch", "round", "step")
_UNITS = ("fold", "seed", "trial", "repeat", "run", "split", "model", "config")
_OF_REPEATS = ("fold", "seed", "repeat", "run", "split")
_MODES: dict[str | None, Mode] = {"min": "min", "max": "max"}


def fit_among(stack: StackSeen, present: int | None = None) -> LoopSeen | None:
    """The outermost loop over epochs; else that with a stop rule; else that which learns.

    The loop with the number `present` has been the fit, and gives way only to a surer one.
    """
    if stack.is_fitting:
        return None
    loops = [loop for loop in stack.loops if loop.is_exact and not loop.validates]
    of_epochs = [loop for loop in loops if loop.noun == "epoch" and loop.counts]
    with_rule = [loop for loop in loops if loop.rule and loop.rule.patience]
    as_before = [loop for loop in stack.loops if loop.number == present]
    # A loop with no name has to turn first, since it may be about to begin a fit.
    unnamed = [loop for loop in loops if loop.noun is None and loop.counts]
    named = [loop for loop in loops if loop.noun in _OF_WORK]
    holds_batches = bool(named) and not named[-1].counts
    learning = [loop for loop in unnamed if holds_batches or (loop.done and not named)] + named
    return next(
        iter(of_epochs or with_rule or as_before or [one for one in learning if one.learns]), None
    )


class FramedFit:
    """Turns the looks at a fit's loop into facts."""

    def __init__(self, fit: LoopSeen) -> None:
        self.latest = fit
        self._done: int | None = None
        self._wait: float | None = None
        self._best: float | None = None
        self._is_in_batches = False
        self._epoch_steps = 0
        self._steps_cap: int | None = None
        self._counts_steps = False  # they, and not the loop's own turns, reach their cap first
        self._began_at: dict[int, float] = {}  # the pass of its batches

    def facts_in(self, at: float, fit: LoopSeen, within: list[LoopSeen]) -> Iterator[Facts]:
        self.latest = fit
        rule = fit.rule
        if rule and rule.patience and self._done is not None:
            yield from self._checks(rule, fit.done)
        counts = [self._count(fit.done)]
        batches = next(filter(_may_be_batches, within), None)
        self._is_in_batches = batches is not None and batches.learns and not batches.validates
        if batches:
            self._began_at = {batches.number: self._began_at.get(batches.number, at)}
            elapsed_s = at - self._began_at[batches.number]
            work: Work = "validation" if batches.validates else "training"
            counts.append(Count(batches.place, "bar", batches.done, batches.total, work, elapsed_s))
        if steps := self._steps(fit, batches):
            counts.append(steps)
        self._done = fit.done
        yield Facts(counts=counts, is_running=True, loop=self._fit_loop())

    def last_facts(self) -> Iterator[Facts]:
        """The loop is off the stack: after one more check, or with no other exit, at its end."""
        fit = self.latest
        has_no_exit = fit.rule == RuleSeen(0) and not fit.cap
        if fit.rule and fit.rule.patience and fit.rule.is_each_turn:
            yield from self._checks(
                replace(fit.rule, value=None, wait=None, best=None), fit.done + 1
            )
        elif fit.total and (has_no_exit or fit.done + 1 == fit.total) and fit.done >= fit.total / 2:
            yield Facts(counts=[self._count(fit.total)], is_running=True, loop=self._fit_loop())
        was_left = has_no_exit and fit.done < (fit.total or 0) / 2  # by an exception or an exit
        yield Facts(
            remarks=Remarks(outcome="failed" if was_left else "finished", is_early_stop=True)
        )

    def _count(self, done: int) -> Count:
        fit = self.latest
        if fit.noun in ("epoch", "round"):
            return Count("turn", "bar", done, fit.total, "epochs")
        return Count("turn", "step", done, fit.total, "training")

    def _fit_loop(self) -> FitLoop:
        fit = self.latest
        return FitLoop(
            fit.number, fit.place, fit.before, fit.rule, self._is_in_batches, self._steps_cap
        )

    def _checks(self, rule: RuleSeen, done: int) -> Iterator[Facts]:
        """A check for each turn that has ended, with the script's own value if it can be read."""
        assert self._done is not None
        turns = range(self._done, done) if rule.is_each_turn else range(0)
        for turn in turns[-MOST_UNSEEN:]:
            value = self._last_value(rule) if turn == done - 1 else math.nan
            yield Facts(
                values={STOPPERS_VALUE: value},
                followed=STOPPERS_VALUE,
                mode=_MODES.get(rule.mode),
                logger="frames",
            )
            yield Facts(counts=[self._count(turn + 1)], is_running=True, loop=self._fit_loop())
        if done > self._done or rule.wait != self._wait:
            self._wait = rule.wait
            quotes = [] if rule.best is None else [(rule.best, 1e-9), (-rule.best, 1e-9)]
            wait = None if rule.wait is None else int(rule.wait)
            yield Facts(quotes=quotes, remarks=Remarks(wait=wait))

    def _last_value(self, rule: RuleSeen) -> float:
        """The value of the last check. Its variable may hold the next one's already."""
        has_gained = rule.best != self._best and not rule.wait
        self._best = rule.best
        if rule.best is None or rule.mode is None:
            return math.nan
        if has_gained:
            return rule.best
        sign = 1 if rule.mode == "min" else -1
        is_no_gain = rule.value is not None and sign * (rule.best - rule.value) <= rule.min_delta
        return rule.value if rule.value is not None and is_no_gain else math.nan

    def _steps(self, fit: LoopSeen, batches: LoopSeen | None) -> Count | None:
        """The steps through all epochs, if a patience counts them or their cap is the nearer."""
        is_trained = batches is not None and not batches.validates
        if batches and is_trained:
            self._epoch_steps = self._epoch_steps or batches.total or 0
        if fit.rule and fit.rule.steps is not None:
            if fit.done and not self._epoch_steps:  # its batches have no length that can be read
                self._epoch_steps = round(fit.rule.steps / fit.done)
            self._steps_cap = (fit.total or 0) * self._epoch_steps or None
            return Count("steps", "step", fit.rule.steps)
        if fit.cap is None:
            return None
        done, total = fit.cap
        within = batches.done / self._epoch_steps if batches and is_trained else 1
        self._counts_steps |= not fit.total or done / total > 1.05 * (fit.done + within) / fit.total
        return Count("steps", "step", done, total) if self._counts_steps else None


def _may_be_batches(loop: LoopSeen) -> bool:
    is_of_phases = not loop.counts and (loop.total or 0) <= 3
    return loop.is_exact and (loop.total or 0) > 1 and not is_of_phases


class FramedParts:
    """The loops around a fit, as one loop over the product of their turns."""

    def __init__(self) -> None:
        self._counter: PartCounter | None = None
        self._numbers: set[int] = set()
        self._outermost = 0  # the number of its pass
        self.may_go_on = False  # beyond its count, since a loop's length is not known
        self._depth = 0
        self._turned_at: dict[int, tuple[int, float]] = {}  # of each loop: its turn, and since when

    @property
    def is_open(self) -> bool:
        return self._counter is not None

    def holds(self, loop: LoopSeen) -> bool:
        """Whether a loop has been seen to be over parts, and so is no fit between two of them."""
        return loop.number in self._numbers

    def see(self, at: float, stack: StackSeen, fit: LoopSeen | None) -> Iterator[events.OfParts]:
        loops = stack.loops
        if self._counter and not any(loop.number == self._outermost for loop in loops):
            yield from _last_turns(self._counter, at)
            yield from self.close(at)
        self._turned_at = {
            loop.number: seen
            if (seen := self._turned_at.get(loop.number)) and seen[0] == loop.done
            else (loop.done, at)
            for loop in loops
        }
        around = _loops_of_parts(stack, fit)
        if self._counter and len(around) < self._depth:
            around = [loop for loop in loops if _may_be_parts(loop)][: self._depth]
            if len(around) < self._depth:
                return
        if not around:
            return
        done, count = _flattened(around)
        began_at = max(self._turned_at[loop.number][1] for loop in around)
        if self._counter is None:
            unit = around[0].noun if len(around) == 1 and around[0].noun in _UNITS else "fit"
            plan = events.PartsPlanned(
                began_at, new_number(), unit or "fit", count, "frames", 1, done
            )
            self._counter = PartCounter(replace(plan, kinds=_kinds(around)))
            self._outermost = around[0].number
            yield from self._counter.start()
        elif count != self._counter.plan.count:
            yield from self._counter.replan(at, count=count, kinds=_kinds(around))
        self._depth = len(around)
        self._numbers = {loop.number for loop in around}
        self.may_go_on = any(loop.total is None for loop in around)
        yield from self._counter.advance(began_at, done)

    def close(self, at: float) -> Iterator[events.OfParts]:
        if self._counter:
            yield from self._counter.close(at, "finished")
        self._counter = None
        self._depth = 0
        self.may_go_on = False


def _last_turns(counter: PartCounter, at: float) -> Iterator[events.OfParts]:
    """The turns that a loop had left, if at their pace they fitted between two looks."""
    plan = counter.plan
    seen = counter.ended - plan.done_before
    if plan.count is None or not seen:
        return
    turn_s = (counter.last_at - plan.at) / seen
    least_s = (plan.count - counter.ended) * turn_s / MOST_SPEED_UP
    if turn_s < UNSEEN_TURN_S and least_s < at - counter.last_at:
        yield from counter.advance(at, plan.count - 1)


def _loops_of_parts(stack: StackSeen, fit: LoopSeen | None) -> list[LoopSeen]:
    """The loops around the fit. With none, those down to a loop over folds."""
    loops = stack.loops
    if fit:
        around = loops[: loops.index(fit)]
    elif stack.is_fitting:
        around = [] if any(loop.noun == "epoch" for loop in loops) else loops
    else:
        of_folds = [
            place
            for place, loop in enumerate(loops)
            if loop.noun in ("fold", "split") and loop.fits
        ]
        around = loops[: of_folds[-1] + 1] if of_folds else []
        is_a_splitters = len(around) == 1 and not around[0].counts  # which has a hook of its own
        around = [] if is_a_splitters and not around[0].is_thinned else around
    # A loop that trains one of its folds has to overrule a splitter, or a printed "fold 1 of 5".
    of_one_part = [loop for loop in around if _is_one_of_several(loop)]
    return [loop for loop in around if _may_be_parts(loop)] or of_one_part[:1]


def _is_one_of_several(loop: LoopSeen) -> bool:
    return loop.is_thinned and loop.total == 1 and (loop.fits or loop.noun in _OF_REPEATS)


def _may_be_parts(loop: LoopSeen) -> bool:
    """A library's loop with no bound is its plumbing, and a script's `while` may be a retry."""
    if loop.total is None:
        return not (loop.is_a_librarys or loop.counts)
    return loop.total > 1


def _kinds(loops: list[LoopSeen]) -> int:
    """How many stretches of parts the outer loops make that are over unlike things, as models."""
    kinds = 1
    for depth, loop in enumerate(loops[:-1], start=1):
        if not loop.counts and loop.noun not in _OF_REPEATS:
            kinds = _flattened(loops[:depth])[1]
    return kinds


def _flattened(loops: list[LoopSeen]) -> tuple[int, int]:
    """How many parts are done, and of how many. A loop of unknown length ends with this turn."""
    done = 0
    count = 1
    for loop in loops:
        total = loop.total or loop.done + 1
        done = done * total + loop.done
        count *= total
    return done, min(count, PARTS_TO_A_LOOP - 1)
