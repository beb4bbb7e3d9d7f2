"""One counter of a loop, and how it has behaved."""

from traineta.loops.facts import Count, Facts
from traineta.loops.traces import Trace

NEARLY_FULL = 0.85
MOST_ECHOES = 8  # in an epoch; more lines than ranks would print are those of its batches
MOST_SHAPES = 50


class Counter:
    """The counts under one key. A pass is a stretch in which they do not go back."""

    def __init__(self, count: Count) -> None:
        self.latest = count
        self.trace = Trace()  # of each move
        self.starts: list[float] = []  # the tick of each pass's first count
        self.seen_at = 0
        self.stride = 0.0  # of the last move forward
        self.longest = 0.0  # the furthest that a pass has come
        self.began_s = 0.0  # this pass, on the clock of the bars
        self.first_began_s = 0.0
        self.spent_s = 0.0  # in the passes before
        self.is_sure = False  # it was read from the running program
        self.has_metrics = False  # beside it
        self.summaries = 0  # moves that came on a line which sums up the work
        self.is_beside_steps = False
        self.follows_steps = False  # on its line, where the outer loop comes first
        self.holds_steps = False  # another counter on its line has moved while it stood
        self.echoes = 0  # counts that said again what the last had, in the same words
        self._movers: set[object] = set()  # the shapes that have moved it
        self._heard: set[object] = set()
        self._last_shape: object = None

    @property
    def done(self) -> float:
        return self.latest.done

    @property
    def total(self) -> float | None:
        return self.latest.total

    @property
    def first_tick(self) -> float:
        return self.trace.ticks[0]

    @property
    def moved_at(self) -> float:
        return self.trace.ticks[-1]

    @property
    def restarts(self) -> int:
        return len(self.starts) - 1

    @property
    def is_timed(self) -> bool:
        return self.latest.elapsed_s is not None

    @property
    def is_full(self) -> bool:
        return self.total is not None and self.done >= self.total

    @property
    def is_nearly_full(self) -> bool:
        """Whether the pass may have ended unseen, as it does where not each step is shown."""
        return self.total is None or self.done + 2 * self.stride >= NEARLY_FULL * self.total

    @property
    def is_named_after(self) -> bool:
        """Whether each epoch is first named on a line that sums it up."""
        moves = len(self.trace)
        may_hold_steps = self.holds_steps or (self.is_beside_steps and moves == 1)
        is_repeated = self.echoes > MOST_ECHOES * moves
        return 2 * self.summaries > moves and not (may_hold_steps or is_repeated)

    def was_moved_by(self, facts: Facts) -> bool:
        return facts.shape in self._movers

    def heeds(self, count: Count, shape: object) -> bool:
        """Whether a count is the loop's own, and no mention of it or a slower rank's."""
        is_new_shape = shape not in self._heard
        if is_new_shape and len(self._heard) < MOST_SHAPES:
            self._heard.add(shape)
        if count.work == "chore" and self.has_metrics and self.latest.work != "chore":
            return False  # a file that has as many bytes as the fit has steps
        move = count.done - self.done
        if self.is_sure or count.noun == "bar" or len(self.trace) < 2:
            return True
        if move >= 0:
            return not is_new_shape or move <= 2 * max(self.stride, 1) or count.total is not None
        is_late = self.echoes and -move <= self.stride and count.done > self.trace.values[0]
        is_over = count.noun == "epoch" and self.is_full
        return (shape in self._movers or count.done == self.trace.values[0]) and (
            is_over or not is_late
        )

    def was_a_setting(self, count: Count, facts: Facts) -> bool:
        """Whether its lone count is belied by the next, as "epoch=100" is by "Epoch 1"."""
        is_lone = len(self.trace) == 1 and facts.shape not in self._movers
        return is_lone and count.noun == "epoch" and count.done - self.done not in (0, 1)

    def begins_again(self, count: Count, is_after_a_turn: bool) -> bool:
        """Whether a count opens a new pass. Of some bars, only the last drawing is saved."""
        if count.done < self.done:
            return True
        if count.done > self.done or count.noun == "epoch":
            return False
        is_lone = self.starts[-1] == self.moved_at and self.done > 0
        has_other_time = abs((count.elapsed_s or 0) - (self.latest.elapsed_s or 0)) > 1
        if self.is_timed:
            return is_after_a_turn and (is_lone or (self.is_full and has_other_time))
        return is_after_a_turn and is_lone and count.total is not None

    def add(self, tick: int, count: Count, facts: Facts, is_anew: bool) -> bool:
        """Takes a count that it heeds, and returns whether that is a move."""
        has_moved = is_anew or count.done > self.done
        if is_anew:
            self.spent_s += (self.latest.elapsed_s or 0.0) * bool(self.starts)
            self.starts.append(tick)
        if has_moved:
            self.stride = count.done - (0 if is_anew else self.done) or self.stride
            self.trace.add(tick, count.done)
            self.summaries += count.cue == "ends" and not facts.is_running
            if len(self._movers) < MOST_SHAPES:
                self._movers.add(facts.shape)
        elif facts.shape == self._last_shape:
            self.echoes += 1
        self.longest = max(self.longest, count.done)
        self.is_sure = facts.loop is not None
        self.latest = count
        self.seen_at = tick
        self._last_shape = facts.shape
        return has_moved
