"""The values that a fit has shown under each name, and what it has said of the best."""

import functools
import math
from array import array
from collections.abc import Iterator

from traineta.loops import names
from traineta.loops.facts import Facts, Mark, Quote

MOST_SERIES = 64
MOST_NAMES = 200
MOST_CLUES = 2000


class Series:
    """The values under one name, each with its tick and with what stood beside it."""

    def __init__(self, name: str, facts: Facts) -> None:
        self.name = names.shown_name(name)
        self.is_logged = facts.logger is not None
        self.is_from_a_loop = facts.is_running
        self.is_sticky = _is_sticky(facts)
        self.is_beside_position = bool(facts.counts) or self.is_logged
        self.is_the_stoppers = name == facts.followed
        self.rank = names.held_out_rank(name)
        self.is_held_out = bool(self.rank or self.is_the_stoppers)
        self.mode = (facts.mode if self.is_the_stoppers else None) or names.implied_mode(name)
        self.ticks = array("d")
        self.values = array("d")
        self.steps = array("d")  # NaN where its line names none, as are the next two
        self.lrs = array("d")
        self.train_losses = array("d")
        # Entries with another value, and no work before them: a rank's, or a lost epoch's.
        self.spares: list[tuple[float, ...]] = []
        self.is_open = False  # the last is the mean of a validation that goes on
        self._work: int | None = None
        self._is_last_running = False

    def add(self, work: int | None, is_running: bool, *figures: float) -> bool:
        """Takes an entry for each column, and returns whether it is news.

        With no work since the last, a value is that one again, or the last word on a mean.
        """
        columns = (self.ticks, self.values, self.steps, self.lrs, self.train_losses)
        if math.isnan(figures[1]) and not (self.values or self.is_the_stoppers):
            return False
        is_again = work is not None and work == self._work
        if is_again and math.isnan(figures[2]) > math.isnan(self.steps[-1]):
            is_again = figures[1] == self.values[-1]  # an epoch's own may follow its last step's
        if self.is_sticky:
            if figures[1] in self.values[-1:]:
                return False
        elif is_again and not self._is_last_running:
            if figures[1] != self.values[-1] and len(self.spares) < MOST_CLUES:
                self.spares.append(figures)
            return False
        elif is_again:
            for column in columns:
                column.pop()
        for column, figure in zip(columns, figures, strict=True):
            column.append(figure)
        self._work = work
        self._is_last_running = is_running
        return True


class Shelf:
    """All series that might be followed, with the clues to which of them is."""

    def __init__(self, wanted: str | None) -> None:
        self.wanted = wanted
        self.named: str | None = None  # by a setting
        self.names: dict[str, None] = {}  # of all values
        self.marks: list[tuple[int, Mark]] = []
        self.quotes: list[tuple[int, list[Quote]]] = []
        self.waits: list[tuple[int, int]] = []
        self.has_checks = False
        self._series: dict[tuple[str, object, bool], Series] = {}
        self._lr = math.nan
        self._train_loss = math.nan

    def __iter__(self) -> Iterator[Series]:
        return (series for series in self._series.values() if series.values)

    def add(self, tick: int, work: int | None, facts: Facts, is_open: bool) -> bool:
        """Returns whether a held-out value is news. `work` is None before any sign of training."""
        self._add_clues(tick, facts)
        if len(self.names) < MOST_NAMES:
            self.names.update(dict.fromkeys(facts.values))
        lr, train_loss = _lr_and_train_loss(tuple(facts.values))
        self._lr = facts.values.get(lr, self._lr)
        self._train_loss = facts.values.get(train_loss, self._train_loss)
        is_reset = any(count.work == "training" and not count.done for count in facts.counts[1:])
        if (work is None and facts.logger is None) or is_reset:
            return False  # a bar that was just reset may still show an older value
        step = next((count.done for count in facts.counts if count.noun == "step"), math.nan)
        has_news = False
        for name, value in facts.values.items():
            series = self._named(name, facts)
            figures = (tick, value, step, self._lr, self._train_loss)
            if series and series.add(work, facts.is_running, *figures):
                series.is_open = is_open
                has_news |= series.is_held_out or bool(self.wanted)
        self.has_checks |= has_news
        return has_news and not is_open

    def _add_clues(self, tick: int, facts: Facts) -> None:
        remarks = facts.remarks
        self.named = remarks.followed or self.named
        if remarks.wait is not None:
            del self.waits[MOST_CLUES:]
            self.waits.append((tick, remarks.wait))
        if facts.quotes and len(self.quotes) < MOST_CLUES:
            self.quotes.append((tick, facts.quotes))
        elif remarks.mark and not facts.quotes and len(self.marks) < MOST_CLUES:
            self.marks.append((tick, remarks.mark))

    def _named(self, name: str, facts: Facts) -> Series | None:
        key = name, facts.logger, _is_sticky(facts)
        series = self._series.get(key)
        if series is None and len(self._series) < MOST_SERIES and self._may_follow(name, facts):
            series = self._series[key] = Series(name, facts)
        return series

    def _may_follow(self, name: str, facts: Facts) -> bool:
        if self.wanted:
            return names.ends_with(name, self.wanted)
        is_of_an_epoch = not facts.is_running and all(c.noun == "epoch" for c in facts.counts)
        may_be = name == facts.followed or names.held_out_rank(name) or is_of_an_epoch
        return bool(may_be) and not _lr_and_train_loss((name,))[0]


def _is_sticky(facts: Facts) -> bool:
    """Whether they are of a training's bar, which shows a value until it changes."""
    return facts.is_running and all(count.work != "validation" for count in facts.counts)


@functools.lru_cache(maxsize=256)
def _lr_and_train_loss(found: tuple[str, ...]) -> tuple[str, str]:
    """The names of those two among the names of a line; empty where it has none."""
    return names.lr_column([*found]) or "", names.train_loss_column([*found]) or ""
