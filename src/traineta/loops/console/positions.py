"""How far a training has come, by the epochs, rounds or progress bars that it prints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from traineta.forecast.timing.shifts import LEAST_BYTES
from traineta.forecast.timing.timeline import STALLED, Timeline
from traineta.loops.console.lines import Count, EpochMatch, Line

ALMOST = 0.999  # an epoch is not over when its bar is full: validation follows
MOST_OF_AN_EPOCH = 0.85


@dataclass(frozen=True)
class LoopPosition:
    """What the output shows to be done. Another source, or a step back, starts the count anew."""

    at: float
    done: float
    source: str
    ends_interval: bool = False
    unit: str = "epoch"
    cap: float | None = None


class PositionReader:
    """Follows the best sign of progress that the lines have: rounds, epochs, steps, or a bar."""

    def __init__(self, epochs: int | None, began_at: float) -> None:
        """`epochs` is the cap, if a flag states it. No epoch began before `began_at`."""
        self._epochs, self._bars, self._steps = _Epochs(epochs, began_at), _Bars(epochs), _Steps()
        self._rounds_done: int | None = None
        self.step: int | None = None  # the latest that was printed
        self._counts: tuple[Count, Count] | None = None  # the last two within this epoch
        self._last_count: Count | None = None
        self.work = 0  # rises with each sign of training, even where the position stands
        self.is_stale = False  # the last line was of an epoch that is over, as a slower rank's is

    @property
    def has_begun(self) -> bool:
        """Whether any sign of training has come."""
        readers = self._epochs, self._bars, self._steps
        return any(it.has_begun for it in readers) or self._rounds_done is not None

    @property
    def is_within_epoch(self) -> bool:
        """Whether the counts of batches show that the epoch is far from its end."""
        before, last = self._counts or (None, None)
        if not (before and last) or last.total != before.total or last.done <= before.done:
            return False
        return last.share < MOST_OF_AN_EPOCH and 3 * last.done - 2 * before.done < last.total

    @property
    def has_open_epoch(self) -> bool:
        """Whether the epoch that was named last is yet to end."""
        return self._epochs.is_open

    def begin_after(self, at: float) -> None:
        """What came before that time was start-up, and no part of the first epoch."""
        self._epochs.begin_after(at)

    def state_cap(self, epochs: int) -> None:
        self._epochs.stated = self._bars.stated = epochs

    def see(self, at: float, line: Line, timeline: Timeline) -> Iterator[LoopPosition]:
        line = self._epochs.heeded(line)
        self.is_stale = bool(line.epoch and self._epochs.is_stale(line.epoch))
        if self.is_stale:
            return
        self._count_work(line)
        if line.rounds_done is not None:
            yield from self._round(at, line.rounds_done)
        elif line.epoch:
            yield from self._epochs.mentioned(at, line.epoch, timeline)
        elif line.step is not None and not (self._epochs.counts or self._bars.counts_epochs):
            yield from self._steps.see(at, line.step, line.max_steps)
        elif line.bar:
            yield from self._bar(at, line.bar, line.counts_epochs)
        elif line.has_metric:
            self._epochs.has_metric_lines = True

    def end_epoch(self, at: float) -> Iterator[LoopPosition]:
        """A validation, or the end of the output, shows that the epoch under way is over."""
        self._counts = None
        if self._epochs.has_begun and (self._epochs.counts or not self._steps.has_begun):
            yield from self._epochs.end(at)
        elif self._rounds_done is None and not self._steps.has_begun:
            yield from self._bars.end_pass(at)

    def _count_work(self, line: Line) -> None:
        count = line.epoch.within if line.epoch else None if line.counts_epochs else line.bar
        last = self._counts[1] if self._counts else None
        if count and count.total == (self._bars.pass_total or count.total):
            self.work += count != self._last_count
            self._counts, self._last_count = (last or count, count), count
        if line.step is not None and line.step != self.step:
            self.step, self.work = line.step, self.work + 1

    def _bar(self, at: float, count: Count, counts_epochs: bool) -> Iterator[LoopPosition]:
        by_bar = list(self._bars.see(at, count, counts_epochs))
        if self._epochs.has_begun and self._bars.is_of_epochs(count):
            self._epochs.take_cap(count.total)
        elif self._epochs.has_begun:
            yield from self._epochs.within(at, count)
        elif self._steps.has_begun:
            self._steps.take_cap(count)
        elif self._rounds_done is None:
            yield from by_bar

    def _round(self, at: float, done: int) -> Iterator[LoopPosition]:
        if self._rounds_done is not None and done <= self._rounds_done:
            yield LoopPosition(at, 0, "rounds", unit="round")
        self._rounds_done = done
        yield LoopPosition(at, done, "rounds", True, "round")


class _Steps:
    """The steps of a run that names no epochs."""

    def __init__(self) -> None:
        self._latest: int | None = None
        self._cap: int | None = None

    @property
    def has_begun(self) -> bool:
        return self._latest is not None

    def see(self, at: float, step: int, cap: int | None) -> Iterator[LoopPosition]:
        if self._latest and 0.9 * self._latest < step < self._latest:
            return  # a slower rank, or a validation that counts in its own way
        self._latest, self._cap = step, cap or self._cap
        yield LoopPosition(at, step, "steps", unit="step", cap=self._cap)

    def take_cap(self, bar: Count) -> None:
        """A bar that stands at the step that was just printed is the whole run's."""
        if self._latest and abs(bar.done - self._latest) <= 1:
            self._cap = bar.total


class _Epochs:
    """Some scripts print an epoch as it begins, others as it ends. The second one settles it."""

    def __init__(self, epochs: int | None, began_at: float) -> None:
        self.stated = epochs
        self._first: tuple[float, EpochMatch] | None = None
        self._latest = EpochMatch(0)
        self._done, self._ended_at = 0.0, began_at  # when the fit before was last heard of
        self._heard_at = 0.0
        self._cap: float | None = None
        self._at_end: bool | None = None
        self._is_settled = self._from_zero = self._awaits_bar = False
        self._bar: Count | None = None  # the latest count within the epoch
        self._whole_run: int | None = None  # the total of a bar that goes on through all epochs
        self._validation_total: int | None = None  # of a bar that began after an exact epoch
        self._total: int | None = None  # with which this fit names its epochs
        self._last_number: int | None = None  # that a fit has reached, counting from 0
        self._others: list[float] = []  # numbers that were named without it, in a row
        self._trusts_guesses: bool | None = None
        self._said: object = None
        self._has_ranks = False  # some line has come twice
        self.has_metric_lines = False  # apart from the epochs' own

    @property
    def has_begun(self) -> bool:
        return self._first is not None

    @property
    def counts(self) -> bool:
        """Whether it has given a position. A lone number may have been a setting."""
        return self._at_end is not None or self._latest.is_exact

    @property
    def is_open(self) -> bool:
        return self._done < self._ordinal(self._latest) or self._done % 1 > 0

    def heeded(self, line: Line) -> Line:
        """The line, without an epoch that is a batch, or that is counted unlike the run's."""
        epoch = line.epoch
        if epoch is None:
            return line
        said = epoch, tuple(line.figures)
        self._has_ranks |= said == self._said and not line.is_running and not epoch.within
        self._said = said
        is_apart = abs(epoch.number - self._latest.number) > 1
        if self._trusts_guesses is None or (
            self._latest.is_guess and is_apart and not epoch.is_guess
        ):
            self._trusts_guesses = epoch.is_guess
        if epoch.is_guess and not self._trusts_guesses:
            bar = Count(int(min(epoch.number, epoch.total)), epoch.total) if epoch.total else None
            return replace(line, epoch=None, bar=bar)
        if epoch.total or not self._total or epoch.number == self._latest.number or epoch.is_exact:
            self._others = [] if epoch.total else self._others
            return line
        if line.has_metric and epoch.number not in self._others:
            self._others.append(epoch.number)
        is_next_stage = bool(epoch.within) and epoch.number <= 1 and self._done >= self._total
        if len(self._others) > 2 or is_next_stage:  # another fit has begun, which names no total
            self._first, self._total, self._cap, self._others = None, None, None, []
            return line
        return replace(line, epoch=None, bar=epoch.within)

    def is_stale(self, epoch: EpochMatch) -> bool:
        """Whether it is the epoch before, as a slower rank prints it."""
        latest = self._latest
        is_last = latest.total is not None and self._ordinal(latest) >= latest.total
        is_alike = self._has_ranks and epoch.total == latest.total and not epoch.is_exact
        is_first = self._first is not None and epoch.number == self._first[1].number
        return is_alike and epoch.number == latest.number - 1 and not (is_last or is_first)

    def take_cap(self, total: int) -> None:
        self._cap = self._cap or total

    def begin_after(self, at: float) -> None:
        self._ended_at = max(self._ended_at, at)

    def mentioned(self, at: float, epoch: EpochMatch, timeline: Timeline) -> Iterator[LoopPosition]:
        heard_at, self._heard_at = self._heard_at, at
        if epoch.is_exact:
            yield from self._exactly(at, epoch)
        elif self._first is None or self._starts_anew(epoch):
            is_resumed = self.counts and self._first and epoch.number > self._first[1].number
            is_resumed = is_resumed and epoch.total == self._total
            names_last = epoch.total is not None and epoch.total + 1 == self.stated
            self._from_zero = self._from_zero if is_resumed else epoch.number == 0 or names_last
            self._ended_at = heard_at if self.counts else self._ended_at
            self._first, self._latest, self._is_settled = (at, epoch), epoch, False
            self._at_end, self.has_metric_lines, self._total = None, False, epoch.total
            self._cap, self._bar, self._whole_run = None if self._total else self._cap, None, None
            if epoch.within or epoch.cue:
                yield from self._begin(epoch.cue == "ends" and not epoch.within)
        elif epoch.number > self._latest.number:
            if not self._is_settled:
                yield from self._begin(self._were_printed_at_end(at, epoch, timeline))
            self._is_settled, self._latest = True, epoch
            yield self._reach(at, epoch)
        elif epoch.number == self._latest.number:
            self._take_total(epoch)
            if epoch.within:
                yield from self.within(at, epoch.within)
            elif epoch.cue == "ends" and (self._bar or self._latest.cue == "begins"):
                yield from self.end(at)

    def within(self, at: float, count: Count) -> Iterator[LoopPosition]:
        """A count of batches. After an epoch that was printed at its end, it is of the next."""
        if self._latest.is_exact:
            cap = self._cap
            self._learn_cap(count)
            if self._cap != cap:
                yield LoopPosition(at, self._done, "epochs", cap=self._cap)
            return
        if self._at_end is None:
            yield from self._begin(False)
        if count.total == self._whole_run or (self._bar and count.total != self._bar.total):
            return
        self._bar = count
        done = self._ordinal(self._latest) - (0 if self._at_end else 1) + min(count.share, ALMOST)
        if done > self._done:
            self._done = done
            yield LoopPosition(at, done, "epochs", cap=self._cap)

    def end(self, at: float) -> Iterator[LoopPosition]:
        if self._latest.is_exact:
            return
        if self._at_end is None:
            yield from self._begin(False)
        self._is_settled = True
        if self._done < self._ordinal(self._latest):
            self._done = self._ordinal(self._latest)
            yield LoopPosition(at, self._done, "epochs", True, cap=self._cap)

    def _ordinal(self, epoch: EpochMatch) -> float:
        return epoch.number + 1 if self._from_zero else epoch.number

    def _starts_anew(self, epoch: EpochMatch) -> bool:
        """The first number may have been a setting; or another fold begins; or a run resumes."""
        assert self._first
        first = self._first[1]
        if epoch.total and self._total != epoch.total:
            return (
                bool(self._total)
                or epoch.number - self._latest.number not in (0, 1)
                or (not self._is_settled and epoch.number != first.number)
            )
        is_back = epoch.number < self._latest.number and (
            epoch.cue == first.cue or bool(epoch.total)
        )
        is_resumed = epoch.total is not None and epoch.total == first.total
        if is_back and (is_resumed or epoch.number == first.number):
            return True
        return epoch.number < first.number or self._latest.is_exact

    def _begin(self, at_end: bool) -> Iterator[LoopPosition]:
        assert self._first
        if at_end != self._at_end:
            self._at_end = at_end
            first = self._reach(*self._first)
            if at_end:  # a script that prints every fifth or tenth epoch has not skipped any
                before = max(first.done - 1, 0) if first.done % 5 else 0
                yield replace(first, at=self._ended_at, done=before)
            yield first

    def _take_total(self, epoch: EpochMatch) -> None:
        if total := epoch.total:
            self._total = total
            if epoch.number == total and self._from_zero:
                self._last_number = total
            names_last = total + 1 == self.stated or total % 5 == 4 or total == self._last_number
            is_one_short = self._from_zero and names_last and total != self.stated
            self._cap = total + 1 if is_one_short else total

    def _reach(self, at: float, epoch: EpochMatch) -> LoopPosition:
        self._take_total(epoch)
        before, self._bar, done_before = self._bar, epoch.within, self._done
        self._done = self._ordinal(epoch) - (0 if self._at_end else 1)
        was_ended = self._is_settled and self._done == done_before  # and so was its interval
        if (bar := self._bar) and before and _goes_on(before, bar) and not self._whole_run:
            self._whole_run, self._cap = bar.total, self._cap or round(self._done / bar.share)
        if bar and bar.total != self._whole_run and not self._at_end:
            self._done += min(bar.share, ALMOST)
        return LoopPosition(at, self._done, "epochs", not was_ended, cap=self._cap)

    def _were_printed_at_end(self, at: float, second: EpochMatch, timeline: Timeline) -> bool:
        assert self._first
        first_at, first = self._first
        since_s = first_at - self._ended_at
        epoch_s = (at - first_at) / (second.number - first.number)
        if self._at_end is False or (
            since_s < MOST_OF_AN_EPOCH * epoch_s and (since_s or not first.cue)
        ):
            return False  # no epoch would have fitted in before the first
        if first.cue or self.has_metric_lines or not epoch_s:
            return first.cue == "ends"
        counts = timeline.counts_at(first_at - epoch_s, first_at, at)[:, :STALLED]
        before, after = np.diff(counts, axis=0)
        reads = after > LEAST_BYTES
        if reads.any():  # then an epoch before the first would have read too
            return bool((before[reads] > MOST_OF_AN_EPOCH * after[reads]).all())
        return since_s < epoch_s + max(0.3, epoch_s / 4)

    def _exactly(self, at: float, epoch: EpochMatch) -> Iterator[LoopPosition]:
        is_anew = not self._latest.is_exact or epoch.number < self._done
        ends_interval = epoch.number // 1 > self._done // 1
        self._first, self._latest, self._awaits_bar = (at, epoch), epoch, True
        self._validation_total = None
        if is_anew or epoch.number > self._done:
            self._done = epoch.number
            yield LoopPosition(at, self._done, "epochs", ends_interval, cap=self._cap)

    def _learn_cap(self, bar: Count) -> None:
        """A trainer that prints exact epochs has one bar for the whole run, and draws it next.

        A validation's bar comes first where its start has flushed the epochs from a buffer.
        """
        if not bar.done:
            self._validation_total = bar.total
        if bar.total == self._validation_total:
            return
        is_next, self._awaits_bar = self._awaits_bar, False
        if is_next and self._done and not self.stated:
            cap = self._done / bar.share
            slack = cap * (0.005 / max(self._done, 0.005) + 1 / bar.done)  # rounding, and a step
            self._cap = (round(cap) if abs(round(cap) - cap) <= slack else cap) or None


def _goes_on(before: Count, after: Count) -> bool:
    """Whether a bar has gone on into the next epoch, where most begin anew."""
    is_timed = before.elapsed_s is not None and after.elapsed_s is not None
    is_later = is_timed and (after.elapsed_s or 0) >= (before.elapsed_s or 0) > 0
    return (
        is_later
        and after.total == before.total
        and before.done <= after.done > 0
        and after.share <= 0.6
    )


class _Bars:
    """A bar that fills again and again is an epoch. Until then it may be the whole run."""

    def __init__(self, epochs: int | None) -> None:
        self.stated = epochs
        self._latest: Count | None = None
        self._began = (0.0, 0.0)  # the time, and the share that was done by then
        self._passes, self._has_ended = 0, False
        self._of_epochs: Count | None = None  # the latest of a bar that counts the epochs
        self._reached = 0  # within the epoch of that bar

    @property
    def has_begun(self) -> bool:
        return bool(self._latest or self._of_epochs)

    @property
    def counts_epochs(self) -> bool:
        return self._of_epochs is not None

    @property
    def pass_total(self) -> int | None:
        """The length of the bar that is taken for the training's."""
        return self._latest.total if self._latest else None

    def is_of_epochs(self, count: Count) -> bool:
        return self._of_epochs is count

    def see(self, at: float, count: Count, counts_epochs: bool) -> Iterator[LoopPosition]:
        before, outer = self._latest, self._of_epochs
        is_outer = (
            count.total == (outer.total if outer else self.stated)
            and count.total != self.pass_total
        )
        if counts_epochs or is_outer:
            yield from self._see_epochs(at, count)
            return
        if before is None or (count.total > before.total and not self._passes):
            self._began, before = (at, count.share), count
        if count.total != before.total:
            return  # a shorter loop, such as the validation
        is_again = count.done < before.done or (self._has_ended and count != before)
        self._latest = count
        if outer:
            self._passes = 1
            if not self._has_ended and count.done >= self._reached:
                self._reached = count.done
                yield LoopPosition(
                    at, outer.done + min(count.share, ALMOST), "epochs", cap=outer.total
                )
            return
        if is_again:
            yield from self.end_pass(at, is_sure=True)
            self._has_ended = False
        if self._passes and not self._has_ended:
            yield LoopPosition(at, self._passes + min(count.share, ALMOST), "passes")
        elif self.stated and not self._passes:
            epochs = self.stated if count.total % self.stated == 0 else 1
            yield LoopPosition(at, count.share * epochs, "bar")
        elif not self._passes:
            yield LoopPosition(at, count.done, "bar", unit="step", cap=count.total)

    def end_pass(self, at: float, is_sure: bool = False) -> Iterator[LoopPosition]:
        """Unless it `is_sure`, a lone bar that is yet to fill may be the whole run, and goes on."""
        latest, outer = self._latest, self._of_epochs
        if self._has_ended or (outer and outer.done >= outer.total):
            return
        if outer:
            self._has_ended = True
            yield LoopPosition(at, outer.done + 1, "epochs", True, cap=outer.total)
        elif latest and (is_sure or self._passes or latest.share >= MOST_OF_AN_EPOCH):
            if not self._passes:
                yield LoopPosition(*self._began, "passes")
            self._passes, self._has_ended = self._passes + 1, True
            yield LoopPosition(at, self._passes, "passes", True)

    def _see_epochs(self, at: float, count: Count) -> Iterator[LoopPosition]:
        before, self._of_epochs = self._of_epochs, count
        if before is None:
            self._latest, self._passes = None, 0
        if before is None or count.done != before.done:
            self._has_ended, self._reached = False, 0
            yield LoopPosition(at, count.done, "epochs", True, cap=count.total)
