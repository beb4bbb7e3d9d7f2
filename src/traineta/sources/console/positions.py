"""How far a training has come, by the epochs, rounds or progress bars that it prints."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from traineta.sources.console.lines import Count, EpochMatch, Line
from traineta.timing.shifts import LEAST_BYTES
from traineta.timing.timeline import STALLED, Timeline

ALMOST = 0.999  # an epoch is not over when its bar is full: validation follows
MOST_OF_AN_EPOCH = 0.85


@dataclass(frozen=True)
class Position:
    """What the output shows to be done. Another source, or a step back, starts the count anew."""

    at: float
    done: float
    source: str
    ends_interval: bool = False
    unit: str = "epoch"
    cap: float | None = None


class PositionReader:
    """Follows the best sign of progress that the lines have: rounds or epochs, or else a bar."""

    def __init__(self, epochs: int | None) -> None:
        """`epochs` is the cap, if a flag states it."""
        self._epochs, self._bars = _Epochs(epochs), _Bars(epochs)
        self._rounds_done: int | None = None

    @property
    def has_begun(self) -> bool:
        """Whether any sign of training has come."""
        return self._epochs.has_begun or self._bars.has_begun or self._rounds_done is not None

    def see(self, at: float, line: Line, timeline: Timeline) -> Iterator[Position]:
        if line.rounds_done is not None:
            yield from self._round(at, line.rounds_done)
        elif line.epoch:
            yield from self._epochs.mentioned(at, line.epoch, timeline)
        elif line.bar:
            by_bar = list(self._bars.see(at, line.bar, line.counts_epochs))
            if self._epochs.has_begun and not line.counts_epochs:
                yield from self._epochs.within(at, line.bar)
            elif not self._epochs.has_begun and self._rounds_done is None:
                yield from by_bar
        elif line.has_metric:
            self._epochs.has_metric_lines = True

    def end_epoch(self, at: float) -> Iterator[Position]:
        """A validation, or the end of the output, shows that the epoch under way is over."""
        if self._epochs.has_begun:
            yield from self._epochs.end(at)
        elif self._rounds_done is None and not self._bars.may_be_whole_run:
            yield from self._bars.end_pass(at)

    def _round(self, at: float, done: int) -> Iterator[Position]:
        if self._rounds_done is not None and done <= self._rounds_done:
            yield Position(at, 0, "rounds", unit="round")
        self._rounds_done = done
        yield Position(at, done, "rounds", True, "round")


class _Epochs:
    """Some scripts print an epoch as it begins, others as it ends. The second one settles it."""

    def __init__(self, epochs: int | None) -> None:
        self._stated = epochs
        self._first: tuple[float, EpochMatch] | None = None
        self._latest = EpochMatch(0)
        self._done = 0.0
        self._cap: float | None = None
        self._at_end: bool | None = None
        self._is_settled = self._from_zero = self._awaits_bar = False
        self._bar_total: int | None = None
        self.has_metric_lines = False  # apart from the epochs' own

    @property
    def has_begun(self) -> bool:
        return self._first is not None

    def mentioned(self, at: float, epoch: EpochMatch, timeline: Timeline) -> Iterator[Position]:
        if epoch.is_exact:
            yield from self._exactly(at, epoch)
        elif self._first is None or self._starts_anew(epoch):
            is_resumed = self._first is not None and epoch.number > self._first[1].number
            names_last = epoch.total is not None and epoch.total + 1 == self._stated
            self._from_zero = self._from_zero if is_resumed else epoch.number == 0 or names_last
            self._first, self._latest, self._is_settled = (at, epoch), epoch, False
            self._at_end, self.has_metric_lines = None, False
            if epoch.within or epoch.cue:
                yield from self._begin(epoch.cue == "ends" and not epoch.within)
        elif epoch.number > self._latest.number:
            if not self._is_settled:
                yield from self._begin(self._were_printed_at_end(at, epoch, timeline))
            self._is_settled, self._latest = True, epoch
            yield self._reach(at, epoch)
        elif epoch.number == self._latest.number and epoch.within:
            yield from self.within(at, epoch.within)

    def within(self, at: float, count: Count) -> Iterator[Position]:
        """A count of batches. After an epoch that was printed at its end, it is of the next."""
        if self._latest.is_exact:
            self._learn_cap(count)
            return
        if self._at_end is None:
            yield from self._begin(False)
        self._bar_total = self._bar_total or count.total
        before = self._ordinal(self._latest) - (0 if self._at_end else 1)
        done = before + min(count.share, ALMOST)
        if count.total == self._bar_total and done > self._done:
            self._done = done
            yield Position(at, done, "epochs", cap=self._cap)

    def end(self, at: float) -> Iterator[Position]:
        if self._latest.is_exact:
            return
        if self._at_end is None:
            yield from self._begin(False)
        self._is_settled = True
        if self._done < self._ordinal(self._latest):
            self._done = self._ordinal(self._latest)
            yield Position(at, self._done, "epochs", True, cap=self._cap)

    def _ordinal(self, epoch: EpochMatch) -> float:
        return epoch.number + 1 if self._from_zero else epoch.number

    def _starts_anew(self, epoch: EpochMatch) -> bool:
        """The first number may have been a setting; or another fold begins; or a run resumes."""
        assert self._first
        first = self._first[1]
        is_back = epoch.number < self._latest.number and epoch.cue == first.cue
        is_resumed = epoch.total is not None and epoch.total == first.total
        if is_back and (is_resumed or epoch.number == first.number):
            return True
        return epoch.number < first.number or self._latest.is_exact

    def _begin(self, at_end: bool) -> Iterator[Position]:
        assert self._first
        if at_end != self._at_end:
            self._at_end = at_end
            first = self._reach(*self._first)
            if at_end:  # a script that prints every fifth or tenth epoch has not skipped any
                yield replace(first, at=0.0, done=max(first.done - 1, 0) if first.done % 5 else 0)
            yield first

    def _reach(self, at: float, epoch: EpochMatch) -> Position:
        if total := epoch.total:
            names_last = total + 1 == self._stated or total % 5 == 4 or epoch.number == total
            is_one_short = self._from_zero and names_last and total != self._stated
            self._cap = total + 1 if is_one_short else total
        self._bar_total = epoch.within.total if epoch.within else None
        self._done = self._ordinal(epoch) - (0 if self._at_end else 1)
        if epoch.within and not self._at_end:
            self._done += min(epoch.within.share, ALMOST)
        return Position(at, self._done, "epochs", True, cap=self._cap)

    def _were_printed_at_end(self, at: float, second: EpochMatch, timeline: Timeline) -> bool:
        assert self._first
        first_at, first = self._first
        epoch_s = (at - first_at) / (second.number - first.number)
        if self._at_end is False or first_at < MOST_OF_AN_EPOCH * epoch_s:
            return False  # no epoch would have fitted in before the first
        if first.cue or self.has_metric_lines or not epoch_s:
            return first.cue == "ends"
        counts = timeline.counts_at(first_at - epoch_s, first_at, at)[:, :STALLED]
        before, after = np.diff(counts, axis=0)
        reads = after > LEAST_BYTES
        if reads.any():  # then an epoch before the first would have read too
            return bool((before[reads] > MOST_OF_AN_EPOCH * after[reads]).all())
        return first_at < epoch_s + max(0.3, epoch_s / 4)

    def _exactly(self, at: float, epoch: EpochMatch) -> Iterator[Position]:
        is_anew = not self._latest.is_exact or epoch.number < self._done
        ends_interval = epoch.number // 1 > self._done // 1
        self._first, self._latest, self._awaits_bar = (at, epoch), epoch, True
        if is_anew or epoch.number > self._done:
            self._done = epoch.number
            yield Position(at, self._done, "epochs", ends_interval, cap=self._cap)

    def _learn_cap(self, bar: Count) -> None:
        """A trainer that prints exact epochs has one bar for the whole run, and draws it next."""
        is_next, self._awaits_bar = self._awaits_bar, False
        if is_next and bar.done and self._done and not self._stated:
            cap = self._done / bar.share
            slack = cap * 0.005 / max(self._done, 0.005)  # the epoch is rounded
            self._cap = (round(cap) if abs(round(cap) - cap) <= slack else cap) or None


class _Bars:
    """A bar that fills again and again is an epoch. Until then it may be the whole run."""

    def __init__(self, epochs: int | None) -> None:
        self._stated = epochs
        self._latest: Count | None = None
        self._began = (0.0, 0.0)  # the time, and the share that was done by then
        self._passes, self._has_ended = 0, False
        self._epoch_total: int | None = None  # where a bar counts the epochs themselves

    def see(self, at: float, count: Count, counts_epochs: bool) -> Iterator[Position]:
        before = self._latest
        if counts_epochs or (count.total == self._stated and not before):
            self._epoch_total = count.total
        if self._epoch_total:
            if count.total == self._epoch_total:
                yield Position(at, count.done, "epochs", True, cap=count.total)
            return
        if before is None or (count.total > before.total and not self._passes):
            self._began, before = (at, count.share), count
        if count.total != before.total:
            return  # a shorter loop, such as the validation
        self._latest, is_again = count, count.done < before.done
        if is_again:
            yield from self.end_pass(at)
            self._has_ended = False
        if self._passes and not self._has_ended:
            yield Position(at, self._passes + min(count.share, ALMOST), "passes")
        elif self._stated and not self._passes:
            epochs = self._stated if count.total % self._stated == 0 else 1
            yield Position(at, count.share * epochs, "bar")
        elif not self._passes:
            yield Position(at, count.done, "bar", unit="step", cap=count.total)

    def end_pass(self, at: float) -> Iterator[Position]:
        if self._latest is None or self._has_ended:
            return
        if not self._passes:
            yield Position(*self._began, "passes")
        self._passes, self._has_ended = self._passes + 1, True
        yield Position(at, self._passes, "passes", True)

    @property
    def has_begun(self) -> bool:
        return bool(self._latest or self._epoch_total)

    @property
    def may_be_whole_run(self) -> bool:
        """Whether the only bar so far is yet to fill."""
        latest = self._latest
        return bool(latest and not self._passes and latest.share < MOST_OF_AN_EPOCH)
