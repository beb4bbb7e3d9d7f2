"""A job's parts, as its output and its progress bars show them."""

from collections.abc import Iterator
from dataclasses import replace

from traineta.forecast.state import events
from traineta.forecast.state.parts import JobState
from traineta.loops.facts import PartSign
from traineta.loops.text.part_signs import bar_unit
from traineta.portable.observations import BarSeen
from traineta.portable.part_counter import PartCounter, new_number, plain_value

MOST_STEP = 3  # a heading whose number leaps further is a mention of another part


class Headings:
    """A loop that prints each part's number as that begins."""

    def __init__(self, at: float, sign: PartSign, total: int | None) -> None:
        assert sign.number is not None
        self.number, self.first = sign.number, sign.number
        done = max(sign.number - 1, 0)
        self.plan = events.PartsPlanned(at, new_number(), sign.unit, total, "headings", 1, done)
        self.is_told = self.is_running = False

    def start(self) -> Iterator[events.OfParts]:
        self.is_told = self.is_running = True
        yield self.plan
        yield events.PartBegan(self.plan.at, self.plan.loop + self.number)

    def advance(self, at: float, number: int, total: int | None) -> Iterator[events.OfParts]:
        yield from () if self.is_told else self.start()
        yield from self.end_part(at)
        count = total or self.plan.count
        if self.first == 0 and total == number:  # "fold 0 of 4" may name the last of five
            count = number + 1
        skipped = number - self.number - 1
        plan = replace(self.plan, count=count, done_before=self.plan.done_before + skipped)
        if plan != self.plan:
            self.plan = replace(plan, at=at)
            yield self.plan
        self.number, self.is_running = number, True
        yield events.PartBegan(at, self.plan.loop + number)

    def end_part(self, at: float, sign: PartSign | None = None) -> Iterator[events.OfParts]:
        if self.is_running:
            self.is_running = False
            state, value = (sign.state, plain_value(sign.value)) if sign else ("finished", None)
            yield events.PartEnded(at, self.plan.loop + self.number, state, value)

    def close(self, at: float) -> Iterator[events.OfParts]:
        if self.is_told:
            yield from self.end_part(at)
            yield replace(self.plan, at=at, is_over=True)


class PrintedParts:
    """Follows a loop for each word for a part. The job's state picks the outermost."""

    def __init__(self, given_total: int | None, is_one_task: bool = False) -> None:
        """In one task of an array, "fold 2 of 5" does not say that more will follow."""
        self._given_total, self._is_one_task = given_total, is_one_task
        self._headings: dict[str, Headings] = {}
        self._counters: dict[str, PartCounter] = {}
        self._totals: dict[str, int] = {}
        self._began_at: dict[str, float] = {}
        self._ended: set[tuple[str, int]] = set()

    def take_settings(self, settings: dict[str, float]) -> None:
        for unit in ("fold", "trial"):
            if settings.get(f"{unit}s", 0) > 1:
                self._totals[unit] = int(settings[f"{unit}s"])

    def own_time(self, sign: PartSign) -> float | None:
        """When a line was printed, by the durations that it states."""
        counter = self._counters.get(sign.unit)
        began_at = counter.plan.at if counter else self._began_at.get(sign.unit, 0.0)
        if sign.elapsed_s is not None:
            return began_at + sign.elapsed_s
        if sign.seconds is None or sign.unit in self._headings:
            return None
        return counter.last_at + sign.seconds / counter.plan.workers if counter else sign.seconds

    def see(self, at: float, sign: PartSign, job: JobState) -> Iterator[events.Event]:
        unit, counter = sign.unit, self._counters.get(sign.unit)
        match sign.kind:
            case "total" if sign.total and sign.total > 1:
                self._totals[unit] = sign.total
            case "start":
                yield from self._close_counter(unit, at)
                self._began_at[unit] = at
                yield from self._open_counter(unit, at, sign.total, 0) if sign.total else ()
            case "workers" if counter and sign.number and sign.number > counter.plan.workers:
                yield from counter.replan(at, workers=sign.number)
            case "count" if sign.number is not None:
                yield from self._count(at, sign, sign.number)
            case "heading" if sign.number is not None and counter is None:
                yield from self._heading(at, sign, sign.number)
            case "result":
                yield from self._result(at, sign, job)

    def _total(self, sign: PartSign) -> int | None:
        stated = sign.total or self._totals.get(sign.unit)
        return None if self._is_one_task or self._given_total not in (None, stated) else stated

    def _heading(self, at: float, sign: PartSign, number: int) -> Iterator[events.Event]:
        loop = self._headings.get(sign.unit)
        if loop and 0 < number - loop.number <= MOST_STEP:
            yield from loop.advance(at, number, self._total(sign))
        elif loop is None or (number != loop.number and (number <= loop.first or not loop.is_told)):
            yield from loop.close(at) if loop else ()
            loop = self._headings[sign.unit] = Headings(at, sign, self._total(sign))
            is_alone = self._given_total == 1 or self._is_one_task
            is_first = sign.is_sure and (number <= 1 or loop.plan.count or self._given_total)
            yield from loop.start() if is_first and not is_alone else ()

    def _result(self, at: float, sign: PartSign, job: JobState) -> Iterator[events.Event]:
        """Where a run is in the part, the result may be an early one, so only that run is ended."""
        if loop := self._headings.get(sign.unit):
            if sign.number == loop.number and loop.is_told:
                part = job.running.get(loop.plan.loop + loop.number)
                has_run = part and part.runs and sign.counts_from is None
                yield from [events.FitEnded(at)] if has_run else loop.end_part(at, sign)
            return
        if sign.number is not None and (sign.unit, sign.number) in self._ended:
            return  # it is printed again, as in a summary
        if sign.unit not in self._counters:
            is_summary = any(it.loop and it.label == sign.unit for it in job.groups)
            is_first = sign.number is not None and (
                sign.counts_from is not None or sign.number <= 1
            )
            if not (is_first and sign.is_sure) or (is_summary and sign.counts_from is None):
                return
            first = (sign.number or 0) - (sign.counts_from or 0)
            is_new = sign.counts_from is None or sign.unit in self._began_at
            began_at = self._began_at.get(sign.unit, 0.0)
            yield from self._open_counter(
                sign.unit, began_at, self._total(sign), 0 if is_new else first
            )
        self._ended |= set() if sign.number is None else {(sign.unit, sign.number)}
        counter = self._counters[sign.unit]
        ended = min(counter.ended + 1, counter.plan.count or counter.ended + 1)
        own_number = None if sign.counts_from is None else sign.number
        yield from counter.advance(at, ended, sign.state, plain_value(sign.value), own_number)

    def _count(self, at: float, sign: PartSign, ended: int) -> Iterator[events.Event]:
        """A bar's count. Where each end is printed too, as by Optuna, it only adds the total."""
        counter, unit = self._counters.get(sign.unit), sign.unit
        is_printed = any(it == unit for it, _ in self._ended)
        if counter and sign.total and ended < counter.ended and not is_printed:
            yield from self._close_counter(unit, at)
        if unit not in self._counters and sign.total and sign.total > 1:
            began_at = max(at - (sign.elapsed_s or 0.0), 0.0)
            yield from self._open_counter(
                unit, began_at, sign.total, 0 if sign.elapsed_s else ended
            )
        if counter := self._counters.get(unit):
            if sign.total and counter.plan.count is None:
                yield from counter.replan(at, count=counter.plan.done_before + sign.total)
            yield from () if is_printed else counter.advance(at, ended)

    def _open_counter(
        self, unit: str, at: float, total: int | None, done_before: int
    ) -> Iterator[events.Event]:
        plan = events.PartsPlanned(at, new_number(), unit, total, "count", 1, done_before)
        self._counters[unit] = PartCounter(plan)
        return self._counters[unit].start()

    def _close_counter(self, unit: str, at: float) -> Iterator[events.Event]:
        self._ended = {it for it in self._ended if it[0] != unit}
        if counter := self._counters.pop(unit, None):
            yield from counter.close(at, "finished")


class BarsOfParts:
    """The outer bar, as the hooks see it, if its label says so or one of its steps holds a fit."""

    def __init__(self) -> None:
        self._outer: tuple[BarSeen, float] | None = None  # as last seen, and when it last moved
        self._counter: PartCounter | None = None
        self._is_known = False  # to count the parts of a loop that something else tells of

    def claims(self, seen: BarSeen, job: JobState) -> bool:
        """Whether the bar is of parts, and so says nothing of epochs."""
        loop = job.groups[-1].loop if job.groups and job.running else None
        if self._outer is None or seen.bar != self._outer[0].bar:
            is_beside_loop = loop and loop.count == seen.total and len(job.groups[-1].parts) == 1
            return seen.outer is None and bool(bar_unit(seen.label) or is_beside_loop)
        return bool(self._counter or self._is_known)

    def is_drawn_in(self, text: str) -> bool:
        """Whether a line of output is a drawing of the bar of parts."""
        outer = self._outer[0] if self._outer and (self._counter or self._is_known) else None
        return bool(outer and "%|" in text and f"/{round(outer.total or 0)} [" in text)

    def see(self, at: float, seen: BarSeen, job: JobState) -> Iterator[events.Event]:
        is_claimed = self.claims(seen, job)
        if self._outer is None and seen.outer is None and (seen.total or 0) > 1:
            self._outer, self._is_known = (seen, at), is_claimed
            yield from self._open(unit) if (unit := bar_unit(seen.label)) else ()
        if self._outer is None:
            return
        if seen.bar != self._outer[0].bar:
            yield from self.holds_a_fit() if "epoch" in seen.label.lower() and _counts(seen) else ()
            return
        self._outer = seen, at if seen.done != self._outer[0].done else self._outer[1]
        if self._counter:
            yield from self._counter.advance(at, round(seen.done))
        if seen.is_closed:
            yield from self._counter.close(at, "finished") if self._counter else ()
            self._outer, self._counter, self._is_known = None, None, False

    def holds_a_fit(self) -> Iterator[events.Event]:
        """A whole training has begun within the present step of the outer bar."""
        if self._outer and not (self._counter or self._is_known):
            is_of_epochs = "epoch" in self._outer[0].label.lower()
            yield from () if is_of_epochs else self._open("part")

    def _open(self, unit: str) -> Iterator[events.Event]:
        assert self._outer
        seen, at = self._outer
        count, done = round(seen.total or 0), round(seen.done)
        plan = events.PartsPlanned(at, new_number(), unit, count, "bar", done_before=done)
        self._counter = PartCounter(plan)
        return self._counter.start()


def _counts(seen: BarSeen) -> bool:
    """Whether a bar that speaks of epochs counts them. "Epoch 3" is the label of their batches."""
    return not any(map(str.isdigit, seen.label))
