"""All that the sources have told of one fit. It records, and `roles.py` makes sense of it."""

import math
from dataclasses import dataclass, field

from traineta.loops import names
from traineta.loops.counters import Counter
from traineta.loops.facts import NO_REMARKS, Count, Facts, FitLoop, Key, Outcome, Remarks, Time
from traineta.loops.series import Shelf
from traineta.loops.traces import Trace

MOST_COUNTERS = 64
MOST_TIMINGS = 32
NO_CAP = 1e9  # a cap as large stands for none
CAPS = ("epochs", "steps", "batches")


@dataclass
class Timing:
    """The times under one name, each with the steps that were done since the one before."""

    time: Time
    seconds: Trace = field(default_factory=Trace)
    steps: Trace = field(default_factory=Trace)
    done: float = 0.0
    heard: object = None  # after which work, and in which words


class Tree:
    """The counters, values, times and remarks of a fit."""

    def __init__(self, settings: dict[str, float], wanted: str | None, began_at: float) -> None:
        """`wanted` is the user's name for the value to follow. No work began before `began_at`."""
        self.settings = settings
        self.caps = {name: settings[name] for name in CAPS if name in settings}
        self.began_at = began_at
        self.usual_silence_s = math.inf  # the longest within the fit before
        self.tick = 0
        self.work = 0  # rises with each move of a counter that is no validation's
        self.worked_at = 0  # the tick of that
        self.counters: dict[Key, Counter] = {}
        self.loop: FitLoop | None = None  # as the frames last showed it
        self.shelf = Shelf(wanted)
        self.summaries = Trace()  # lines that sum up some work: 1 if they say that it is over
        self.has_metrics = False
        self.arrivals = Trace()
        self.stamps = Trace()
        self.bars = Trace()  # the seconds of all passes of bars, end to end
        self.timings: dict[tuple[object, ...], Timing] = {}
        self.left: tuple[int, float] | None = None  # the latest ETA of a line, and its tick
        self.outcome: Outcome | None = None  # since the last work
        self.ended_at = 0
        self.is_over = False  # its process has exited well
        self.earlier_last: float | None = None  # the last epoch that the fit before named
        self.news_at = 0  # the tick of the last facts that should be told at once
        self._turned_at = 0  # when another epoch was named, or with none, of the last summary
        self._epoch: float | None = None  # that was named last

    @property
    def has_trained(self) -> bool:
        return self.has_metrics and self.work > 1

    @property
    def rule_settings(self) -> dict[str, float]:
        """Those of the loop's own `break`, where that was read: flags may be there and unused."""
        rule = self.loop.rule if self.loop else None
        return {"patience": rule.patience, "min_delta": rule.min_delta} if rule else self.settings

    def take_over(self, earlier: "Tree", first: float, usual_silence_s: float) -> None:
        """Takes what holds of the fit before, which ended before the tick `first`."""
        self.shelf.named = earlier.shelf.named
        self.usual_silence_s = usual_silence_s or math.inf
        epochs = [
            counter for counter in earlier.counters.values() if counter.latest.noun == "epoch"
        ]
        self.earlier_last = max((counter.longest for counter in epochs), default=None)
        for tick, seconds in zip(earlier.stamps.ticks, earlier.stamps.values, strict=True):
            if earlier.worked_at <= tick < first:
                self.stamps.add(tick - first + 1, seconds)

    def add(self, at: float | None, facts: Facts) -> None:
        """Records the facts, which came at that time if it is known."""
        self.tick += 1
        self.loop = facts.loop or self.loop
        if at is not None:
            self.arrivals.add(self.tick, at)
        if facts.stamp_s is not None:
            self.stamps.add(self.tick, facts.stamp_s)
        if not (self.counters or facts.counts or self.shelf.has_checks):
            self._note_set_up(at, facts)
        firsts = {count.key: count for count in reversed(facts.counts)}
        heeded = [one for one in facts.counts if one is firsts[one.key] and self.heeds(one, facts)]
        if facts.counts and not heeded:
            return
        self._add_counts(heeded, facts)
        has_metrics = any(map(names.implied_mode, facts.values))
        self.has_metrics |= has_metrics and bool(self.counters)
        for count in heeded if has_metrics else ():
            self.counters[count.key].has_metrics = True
        if not facts.is_running:
            self._add_summary(facts, has_metrics)
        for time in facts.times if self.counters else ():
            self._add_time(time, heeded, facts.shape)
        is_a_test = self.ending == "finished" and all(one.work == "validation" for one in heeded)
        if (facts.values or facts.quotes or facts.remarks is not NO_REMARKS) and not is_a_test:
            work = self.work if self.counters else None
            if self.shelf.add(self.tick, work, facts, self._is_within_validation(heeded)):
                self.news_at = self.tick
        if facts.remarks is not NO_REMARKS:
            self._add_remarks(facts.remarks)

    def _note_set_up(self, at: float | None, facts: Facts) -> None:
        """Keeps the start-up out of a first epoch that is named only once it is over."""
        said_at = facts.stamp_s if at is None else at
        states_a_cap = any(name in facts.remarks.settings for name in CAPS)
        if said_at is not None and (facts.is_set_up or states_a_cap):
            self.began_at = max(self.began_at, said_at)

    def heeds(self, count: Count, facts: Facts) -> bool:
        counter = self.counters.get(count.key)
        return counter is None or counter.heeds(count, facts.shape)

    def _add_counts(self, counts: list[Count], facts: Facts) -> None:
        moved = [count for count in counts if self._add_count(count, facts)]
        for count in counts:
            if count.noun == "epoch" and len(counts) > 1:
                counter = self.counters[count.key]
                counter.is_beside_steps = True
                counter.follows_steps = counts[0].noun == "step"
                counter.holds_steps |= bool(moved) and count not in moved
        if any(count.noun in ("epoch", "round") or count.work == "epochs" for count in moved):
            self.news_at = self.tick
        if any(count.work not in ("validation", "chore") for count in moved):
            self.work += 1
            self.worked_at = self.tick

    def _add_count(self, count: Count, facts: Facts) -> bool:
        counter = self.counters.get(count.key)
        is_new = counter is None or counter.was_a_setting(count, facts)
        if counter is None or is_new:
            if len(self.counters) >= MOST_COUNTERS:
                del self.counters[min(self.counters, key=lambda key: self.counters[key].seen_at)]
            counter = self.counters[count.key] = Counter(count)
        if count.noun == "epoch" and count.done != self._epoch:
            self._epoch = count.done
            self._turned_at = self._turned_at if count.is_exact else self.tick
        is_after_a_turn = self._turned_at > counter.seen_at
        is_anew = is_new or counter.begins_again(count, is_after_a_turn)
        has_moved = counter.add(self.tick, count, facts, is_anew)
        now = self.bars.values[-1] if self.bars else 0.0
        counter.began_s = now if is_anew else counter.began_s
        counter.first_began_s = now if is_new else counter.first_began_s
        if count.elapsed_s is not None and count.work != "chore":
            self.bars.add(self.tick, max(now, counter.began_s + count.elapsed_s))
        return has_moved

    def _add_summary(self, facts: Facts, has_metrics: bool) -> None:
        if any(count.noun in ("step", "count") for count in facts.counts):
            return
        says_so = any(count.cue == "ends" or count.noun == "bar" for count in facts.counts)
        is_over = says_so or any(time.kind == "span" for time in facts.times)
        if is_over or has_metrics:
            self.summaries.add(self.tick, is_over)
            self._turned_at = self.tick if self._epoch is None else self._turned_at
            self.news_at = self.tick if is_over else self.news_at

    def _add_time(self, time: Time, counts: list[Count], shape: object) -> None:
        steps = next((count for count in counts if count.noun != "epoch"), None)
        if time.kind == "left":
            if not (steps and steps.work == "validation"):
                self.left = self.tick, time.seconds
            return
        key = (time.name, time.kind, time.work, steps is None)
        if key not in self.timings and len(self.timings) < MOST_TIMINGS:
            self.timings[key] = Timing(time)
        timing = self.timings.get(key)
        is_validation = steps is not None and steps.work == "validation"
        if timing is None or (timing.heard == (self.work, shape) and not is_validation):
            return  # it is another rank's
        advance = 1.0
        if steps:
            advance = steps.done - timing.done
            if advance <= 0:
                advance = steps.done + max((steps.total or 0) - timing.done, 0) * (advance < 0)
            timing.done = steps.done
        timing.heard = self.work, shape
        if math.isfinite(time.seconds):
            timing.seconds.add(self.tick, time.seconds)
            timing.steps.add(self.tick, max(advance, 1))

    def _is_within_validation(self, counts: list[Count]) -> bool:
        """Whether they are of a validation that has more batches to come."""
        for count in counts:
            if count.work == "validation" and count.total:
                slack = 0 if count.noun == "bar" else max(self.counters[count.key].stride, 1)
                return count.done + slack < count.total
        return False

    def _add_remarks(self, remarks: Remarks) -> None:
        """A cap that comes after the fit has begun is the next one's, unless this has none."""
        self.news_at = self.tick
        stated = {name: amount for name, amount in remarks.settings.items() if amount < NO_CAP}
        says_more = remarks.followed or remarks.outcome or remarks.wait is not None
        is_lone = stated.keys() <= {"patience", "any_patience"} and len({*stated.values()}) == 1
        is_under_way = self.shelf.has_checks and not self.ending and "round" not in self._nouns
        if is_lone and is_under_way and not says_more:
            stated = {}  # such as "Patience: 2", which counts the checks with no gain
        self.settings.update(stated)
        for name in CAPS:
            if stated.get(name) and not (self.has_trained and self.caps.get(name)):
                self.caps[name] = stated[name]
        if remarks.outcome == "failed" or (
            remarks.outcome and (self.work > 1 or self.has_metrics or self.loop)
        ):
            self.end("failed" if self.ending == "failed" else remarks.outcome)

    def end(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.ended_at = self.tick

    @property
    def ending(self) -> Outcome | None:
        """What was said of the end, unless work has gone on since."""
        return self.outcome if self.ended_at >= self.worked_at else None

    @property
    def _nouns(self) -> set[str]:
        return {counter.latest.noun for counter in self.counters.values()}
