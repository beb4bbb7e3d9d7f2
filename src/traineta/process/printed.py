"""Progress from what a training prints: its epochs, or else its progress bar."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from traineta.core.events import Advanced
from traineta.process.lines import Count, EpochMatch, Line
from traineta.timing.shifts import LEAST_BYTES
from traineta.timing.timeline import Timeline

ALMOST = 0.999  # an epoch is not over when its bar is full: validation follows


class Printed:
    def __init__(self, epochs: int | None, timeline: Timeline) -> None:
        self._epochs, self._bars = _Epochs(epochs, timeline), _Bars(epochs)

    def see(self, at: float, line: Line) -> Iterator[Advanced]:
        if line.epoch_match:
            yield from self._epochs.mentioned(at, line.epoch_match, self._bars.latest)
        elif line.bar:
            by_bar = list(self._bars.see(at, line.bar, line.counts_epochs))
            if not self._epochs.has_begun:
                yield from by_bar
            elif not line.counts_epochs:
                yield from self._epochs.within(at, line.bar)
        elif line.has_metric:
            self._epochs.has_metric_lines = True


class _Epochs:
    """Some scripts print an epoch as it begins, others as it ends. The second one settles it."""

    def __init__(self, epochs: int | None, timeline: Timeline) -> None:
        self._stated, self._trace = epochs, timeline
        self._first: tuple[float, EpochMatch] | None = None
        self._number = self._done = 0.0
        self._cap: float | None = None
        self._at_end: bool | None = None
        self._is_settled = False
        self._bar_total: int | None = None
        self.has_metric_lines = False  # apart from the epochs' own

    @property
    def has_begun(self) -> bool:
        return self._first is not None

    def mentioned(
        self, at: float, epoch_match: EpochMatch, bar: Count | None
    ) -> Iterator[Advanced]:
        if epoch_match.is_exact:
            yield from self._exactly(at, epoch_match, bar)
        elif self._first is None or self._starts_anew(epoch_match):
            self._first, self._number, self._is_settled = (
                (at, epoch_match),
                epoch_match.number,
                False,
            )
            self._at_end, self.has_metric_lines = None, False
            if epoch_match.within or epoch_match.cue:
                yield from self._begin(epoch_match.cue == "ends" and not epoch_match.within)
        elif epoch_match.number > self._number:
            if not self._is_settled:
                yield from self._begin(self._were_printed_at_end(at, epoch_match))
            self._is_settled, self._number = True, epoch_match.number
            yield self._reach(at, epoch_match)
        elif epoch_match.number == self._number and epoch_match.within:
            yield from self.within(at, epoch_match.within)

    def within(self, at: float, count: Count) -> Iterator[Advanced]:
        if self._first and self._first[1].is_exact:
            return
        if self._at_end is None:
            yield from self._begin(False)
        self._bar_total = self._bar_total or count.total
        done = self._done // 1 + min(count.share, ALMOST)
        if count.total == self._bar_total and done > self._done:
            self._done = done
            yield Advanced(at, done, "epochs", cap=self._cap)

    def _starts_anew(self, epoch_match: EpochMatch) -> bool:
        """The first number may have been a setting; or another fold begins."""
        assert self._first
        first = self._first[1].number
        is_back = epoch_match.number <= first < self._number
        return epoch_match.number < first or (is_back and self._first[1].cue == epoch_match.cue)

    def _begin(self, at_end: bool) -> Iterator[Advanced]:
        assert self._first
        if at_end != self._at_end:
            self._at_end = at_end
            first = self._reach(*self._first)
            if at_end:
                yield replace(first, at=0.0, done=max(first.done - 1, 0))
            yield first

    def _reach(self, at: float, epoch_match: EpochMatch) -> Advanced:
        assert self._first
        from_zero = self._first[1].number == 0
        if total := epoch_match.total:
            names_last = total + 1 == self._stated or total % 5 == 4 or epoch_match.number == total
            self._cap = total + (from_zero and names_last and total != self._stated)
        self._bar_total = epoch_match.within.total if epoch_match.within else None
        self._done = epoch_match.number - (not from_zero) + bool(self._at_end)
        if epoch_match.within and not self._at_end:
            self._done += min(epoch_match.within.share, ALMOST)
        return Advanced(at, self._done, "epochs", True, cap=self._cap)

    def _were_printed_at_end(self, at: float, second: EpochMatch) -> bool:
        assert self._first
        first_at, first = self._first
        epoch_s = (at - first_at) / (second.number - first.number)
        if self._at_end is False or first_at < 0.85 * epoch_s:
            return False  # no epoch would have fitted in before the first
        if first.cue or self.has_metric_lines:
            return first.cue == "ends"
        before, after = np.diff(self._trace.counts_at(first_at - epoch_s, first_at, at), axis=0)[
            :, :2
        ]
        if (
            reads := after > LEAST_BYTES
        ).any():  # then an epoch before the first would have read too
            return bool((before[reads] > 0.85 * after[reads]).all())
        return first_at < epoch_s + max(0.3, epoch_s / 4)

    def _exactly(self, at: float, epoch_match: EpochMatch, bar: Count | None) -> Iterator[Advanced]:
        """Such a trainer has one bar for the whole run, which tells its epochs."""
        if bar and bar.done and not self._stated:
            cap = epoch_match.number / bar.share
            slack = cap * (
                0.005 / max(epoch_match.number, 0.005) + 1.5 / bar.done
            )  # both are rounded
            self._cap = (round(cap) if abs(round(cap) - cap) <= slack else cap) or None
        ends_interval = epoch_match.number // 1 > self._done // 1
        if epoch_match.number > self._done:
            self._first, self._done = (at, epoch_match), epoch_match.number
            yield Advanced(at, self._done, "epochs", ends_interval, cap=self._cap)


class _Bars:
    """A bar that fills again and again is an epoch. Until then it may be the whole run."""

    def __init__(self, epochs: int | None) -> None:
        self._stated = epochs
        self.latest: Count | None = None
        self._began = (0.0, 0.0)  # the time, and the share that was done by then
        self._passes = 0
        self._epoch_total: int | None = None  # where a bar counts the epochs themselves

    def see(self, at: float, count: Count, counts_epochs: bool) -> Iterator[Advanced]:
        before = self.latest
        if counts_epochs or (count.total == self._stated and not before):
            self._epoch_total = count.total
        if self._epoch_total:
            if count.total == self._epoch_total:
                yield Advanced(at, count.done, "epochs", True, cap=count.total)
            return
        if before is None or (count.total > before.total and not self._passes):
            self._began, before = (at, count.share), count
        if count.total != before.total:
            return  # a shorter loop, such as the validation
        self.latest, is_again = count, count.done < before.done
        if is_again and not self._passes:
            yield Advanced(*self._began, "passes")
        self._passes += is_again
        if self._passes:
            yield Advanced(at, self._passes + min(count.share, ALMOST), "passes", is_again)
        elif self._stated:
            epochs = self._stated if count.total % self._stated == 0 else 1
            yield Advanced(at, count.share * epochs, "bar")
        else:
            yield Advanced(at, count.done, "bar", unit="step", cap=count.total)
