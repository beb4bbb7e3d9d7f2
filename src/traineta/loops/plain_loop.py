"""A plain loop: facts go in, with or without times, and the events of its fits come out."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.loops.checks import Checks
from traineta.loops.facts import Facts
from traineta.loops.overrides import Overrides
from traineta.loops.reading import Reading, patience_in, read, with_rule
from traineta.loops.roles import begins_a_fit, unclaimed_pass
from traineta.loops.teller import Teller
from traineta.loops.tree import Tree
from traineta.portable.cadence import interval_at
from traineta.portable.plan import Plan

LEAST_AGE_S = 0.25  # of a training; a log that is printed at once is none
LEAST_SILENT_FIT_S = 1.0  # bars with no loss that end sooner were over files, or the like
LEAST_DONE = {"passes": 2, "bar": 5}  # by which a loop that shows no epochs looks like a training
MOST_RECENT = 2000  # facts, among which a new fit may turn out to have begun
PROMPT_CHECKS = 100  # later news waits its turn, as boosting prints thousands a second


class Loop:
    """Grows a tree for each fit, and tells what that comes to.

    Each event must be applied to `state` before the next is asked for.
    """

    def __init__(
        self, given: Overrides, epochs: int | None, began_at: float = 0, is_doubted: bool = False
    ) -> None:
        """`epochs` is the cap where none is shown. What is `given` overrides what is.

        A loop that `is_doubted`, as one that follows a fit is, is silent until it is a training.
        """
        self.given = given
        self._epochs = epochs
        self.is_doubted = is_doubted
        self.now = began_at
        self.tree = Tree({}, given.metric, began_at)
        self.reading: Reading | None = None
        self._teller = Teller(is_new=True)
        self._earlier = Checks()
        self._recent: deque[tuple[float | None, Facts]] = deque(maxlen=MOST_RECENT)
        self._follows_a_whole_fit = True
        self._read_at = (0, -math.inf)  # the tick and the time
        self._has_told_end = False
        self._closings = 0  # lines such as "Done", since this fit began
        self._usual_closings = 0  # and after the fit before

    @property
    def has_position(self) -> bool:
        return bool(self.reading or self.tree.counters)

    @property
    def is_told(self) -> bool:
        return self._teller.has_begun

    @property
    def is_training(self) -> bool:
        """Whether the fit under way has the looks of one, as a mere loop over files has not."""
        if self.reading is None:
            return False
        if self.tree.loop:
            return bool(self.reading.done[-1] > self.reading.plan.start_step)
        plan = self.reading.plan
        least = LEAST_DONE.get(plan.read_from or "", 0)
        has_signs = self.tree.has_metrics or bool((plan.max_epochs or plan.max_steps) and not least)
        has_checks = len(self.reading.checks.values) > 1
        return has_checks or (has_signs and bool(self.reading.done[-1] > least))

    @property
    def has_closed_job(self) -> bool:
        """Whether more has been said of an end than after the fit before."""
        return self._closings > self._usual_closings

    @property
    def patience(self) -> int | None:
        return patience_in(self.tree.rule_settings, self.given)

    @property
    def first_plan(self) -> Plan:
        """What is known before any position is."""
        plan = Plan(self.given.max_epochs or self._epochs, read_from="epochs", mode=self.given.mode)
        return with_rule(plan, self.tree.settings, self.given)

    def take(self, at: float | None, facts: Facts, state: RunState) -> Iterator[events.Event]:
        """Takes the facts of a moment. Only those that end a fit are told of before a `flush`."""
        if begins_a_fit(self.tree, facts, self._epochs):
            yield from self.flush(state, is_all=True)
            self._begin_fit(state)
        self.now = max(self.now, at or 0, facts.stamp_s or 0)
        if not self.tree.counters:
            self.tree.began_at = max(self.tree.began_at, min(state.job.announced_at, self.now))
        self.tree.add(at, facts)
        self._recent.append((at, facts))
        remarks = facts.remarks
        self._closings += remarks.outcome == "finished" and not remarks.is_early_stop

    def flush(self, state: RunState, is_all: bool = False) -> Iterator[events.Event]:
        """Tells what has changed: a position within an epoch only now and then, or if all."""
        tree = self.tree
        tick, at = self._read_at
        is_young = self.reading is None or len(self.reading.checks.values) < PROMPT_CHECKS
        is_prompt = self.reading is None or (is_young and tree.news_at > tick)
        is_due = is_all or is_prompt or self.now - at >= interval_at(self.now) / 2
        if tree.tick == tick or not is_due:
            return
        self._read_at = tree.tick, self.now
        self.reading = read(tree, self.given, self._epochs, self._earlier, state.timeline)
        if self.reading is None or not self._is_believed(self.reading):
            return
        if not self.is_told:
            is_resumed = bool(len(self._earlier.places)) and 0 in self.reading.checks.ticks[:1]
            self._teller = Teller(self._follows_a_whole_fit and not is_resumed)
        self.now = max(self.now, float(self.reading.times[-1]))
        yield from self._teller.tell(self.reading, state)
        yield from self._recount(self.reading, state)
        if tree.ending == "finished" and not self._has_told_end:
            yield events.FitEnded(self.now)
        self._has_told_end = tree.ending == "finished"

    def finish(self, state: RunState, at: float) -> Iterator[events.Event]:
        """The output has come to a good end, and so has its epoch, unless batches were left."""
        self.now = max(self.now, at)
        self.tree.add(at, Facts())
        self.tree.is_over = True
        yield from self.flush(state, is_all=True)

    def _is_believed(self, reading: Reading) -> bool:
        if self.is_told or not self.is_doubted:
            return True
        is_lone_bar = reading.plan.read_from == "bar" and len(reading.checks.values) < 2
        is_old_enough = self.now - self.tree.began_at >= LEAST_AGE_S
        return self.is_training and is_old_enough and not is_lone_bar  # which may be a test's

    def _recount(self, reading: Reading, state: RunState) -> Iterator[events.Event]:
        """The stopper's own count of patience, if it has been printed since the last check."""
        checks, waits = reading.checks, self.tree.shelf.waits
        rule = state.plan.stop
        if not (waits and len(checks.ticks) and rule and rule.patience == self.patience):
            return
        tick, wait = waits[-1]
        count = events.Recounted(state.at, wait)
        if tick >= checks.ticks[-1] and wait < len(checks.ticks) and not state.agrees_with(count):
            yield count

    def _begin_fit(self, state: RunState) -> None:
        old = self.tree
        reading = self.reading
        is_whole = old.ending == "finished"
        if reading and self.is_training and not old.ending:
            has_lasted = old.has_metrics or np.ptp(reading.times) >= LEAST_SILENT_FIT_S
            is_whole = reading.may_have_ended and bool(has_lasted)
        self._follows_a_whole_fit = is_whole or not self.is_told
        if is_whole:
            self._closings, self._usual_closings = 0, self._closings
        self._earlier = reading.checks if reading else Checks()
        first = unclaimed_pass(old, self._epochs) or old.tick + 1
        times = reading.times[reading.ticks < first] if reading else np.empty(0)
        began_at = max(times.max(initial=old.began_at), state.job.announced_at)
        self.tree = Tree(old.settings, self.given.metric, float(began_at))
        self.tree.take_over(old, first, np.diff(times[1:]).max(initial=0))
        for at, facts in list(self._recent)[
            max(len(self._recent) + int(first) - old.tick - 1, 0) :
        ]:
            self.tree.add(at, facts)
        self._teller = Teller(is_new=True)
        self.reading = None
        self._read_at = (0, -math.inf)
        self._has_told_end = False
