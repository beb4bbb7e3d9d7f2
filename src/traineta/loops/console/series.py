"""All series of values that a fit shows, and which of them its stopper follows."""

import bisect
import copy
import math
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from traineta.loops import names
from traineta.loops.console.figures import Quote, quote
from traineta.loops.console.lines import Line
from traineta.loops.console.remarks import Mark
from traineta.portable.plan import Mode

MOST_SERIES = 64
SETTLED_CHECKS = 2000  # from then on, only the followed series is kept
MODES: tuple[Mode, ...] = ("min", "max")


@dataclass
class Evidence:
    """How well a series, with one direction, explains what the output says of its best."""

    sign: float
    best: float = math.nan
    wait: int = 0
    gains: int = 0
    votes: int = 0  # lines that cite its best value, or its count of patience
    hits: dict[Mark, int] = field(default_factory=dict)  # marks that came after a gain
    misses: dict[Mark, int] = field(default_factory=dict)  # and those that came after none

    def add(self, value: float) -> None:
        if self.sign * value < self.sign * self.best or (
            math.isnan(self.best) and math.isfinite(value)
        ):
            self.best, self.wait, self.gains = value, 0, self.gains + 1
        else:
            self.wait += 1

    def score(self, mark: Mark | None, checks: int) -> float:
        """Above 0 where it explains them. A gain with no mark may have been below `min_delta`."""
        if mark is None:
            return self.votes
        hits, misses = self.hits.get(mark, 0), self.misses.get(mark, 0)
        unmarked = max(self.gains - hits, 0)
        if mark == "saved" and (misses or unmarked > 1 or hits == checks):
            return self.votes  # a checkpoint may be saved for other reasons
        return self.votes + hits - 2 * misses - unmarked / 2


class Series:
    """The values under one name, each with the position at which it came."""

    def __init__(self, name: str, line: Line) -> None:
        self.name = names.shown_name(name)
        self.is_logged = line.is_logged
        self.is_from_a_loop = line.is_running or line.is_of_a_batch
        self.is_beside_position = bool(line.epoch or line.step or line.is_logged)
        self.is_the_stoppers = name == line.followed
        self.rank = names.held_out_rank(name)
        self.is_held_out = bool(self.rank or self.is_the_stoppers)
        self.named_mode = (line.mode if self.is_the_stoppers else None) or names.implied_mode(name)
        self._clear()

    def _clear(self) -> None:
        self.values, self.places, self.lrs, self.train_losses = (array("d") for _ in range(4))
        self.work = -1  # the count of work at its latest value
        self.is_at_step = False  # that value came with a step, and the epoch's own may follow
        self.pending: float | None = None  # a value that counts once the position moves on
        self.changes = 0  # of that value, within this epoch
        self.evidence = {"min": Evidence(1.0), "max": Evidence(-1.0)}
        self._marked: dict[Mark, int] = {}

    def add(self, value: float, place: float, lr: float, train_loss: float) -> None:
        for column, figure in zip(self.columns, (value, place, lr, train_loss), strict=True):
            column.append(figure)
        if len(self.values) <= SETTLED_CHECKS:
            for evidence in self.evidence.values():
                evidence.add(value)

    @property
    def columns(self) -> tuple["array[float]", ...]:
        return self.values, self.places, self.lrs, self.train_losses

    def first(self, count: int) -> "Series":
        """A copy with only that many values, and none of the evidence for it."""
        part = copy.copy(self)
        part._clear()
        for check in zip(*(column[:count] for column in self.columns), strict=True):
            part.add(*check)
        return part

    def mark(self, mark: Mark) -> None:
        if self._marked.get(mark) != len(self.values):
            self._marked[mark] = len(self.values)
            for evidence in self.evidence.values():
                tally = evidence.hits if evidence.best == self.values[-1] else evidence.misses
                tally[mark] = tally.get(mark, 0) + 1

    def vote(self, quotes: Iterable[Quote], wait: int | None) -> bool:
        """Whether the quotes hold its best value."""
        is_cited = False
        for evidence in self.evidence.values():
            cites = math.isfinite(evidence.best) and any(
                _is_same(evidence.best, it) for it in quotes
            )
            evidence.votes += cites or bool(wait and wait == evidence.wait)
            is_cited |= cites
        return is_cited

    def best_case(self, mark: Mark | None) -> tuple[float, Mode]:
        """Its score, in the direction that its name implies or else in the better one."""
        scores = {it: self.evidence[it].score(mark, len(self.values)) for it in MODES}
        mode = self.named_mode or max(MODES, key=lambda it: (scores[it], self.evidence[it].gains))
        return scores[mode], mode


class SeriesTable:
    """The series of one fit, printed or logged, and the choice among them."""

    def __init__(self, given: str | None) -> None:
        """`given` is the user's name for the one to follow."""
        self._given = given
        self._by_name: dict[tuple[str, bool], Series] = {}
        self._mark: Mark | None = None  # the surest kind so far
        self._unmatched: list[Quote] = []  # a best value may be cited before it is printed
        self.followed: Series | None = None
        self.mode: Mode | None = None
        self.rivals: list[str] = []  # that might be followed just as well

    def __iter__(self) -> Iterator[Series]:
        return iter(self._by_name.values())

    @property
    def is_settled(self) -> bool:
        return self.followed is not None and len(self.followed.values) > SETTLED_CHECKS

    def until(self, place: float) -> "SeriesTable":
        """A table for the next fit, with the values up to where that resumes."""
        table = SeriesTable(self._given)
        for key, series in self._by_name.items():
            count = bisect.bisect_right(series.places, place) if place > 0 else 0
            is_waiting = series.is_logged and not series.values
            if count or is_waiting:
                table._by_name[key] = series if is_waiting else series.first(count)
        return table

    def named(self, name: str, line: Line, may_be_new: bool) -> Series | None:
        """The series of a figure, if it is one that might be followed."""
        if series := self._by_name.get((name, line.is_logged)):
            return None if self.is_settled and series is not self.followed else series
        if not may_be_new or not self._may_be_followed(name, line):
            return None
        series = self._by_name[name, line.is_logged] = Series(name, line)
        return series

    def weigh(self, line: Line, latest: list[Series]) -> None:
        """Takes what a line says of the best. `latest` are the series of the latest check."""
        wait, mark = line.remarks.wait, line.remarks.mark
        if line.figures and self._unmatched and not line.is_running:
            for series in latest:
                series.vote(self._unmatched, None)
            self._unmatched = []
        if line.quotes or wait:
            cited = [it.vote(line.quotes, wait) for it in self if it.values]
            self._unmatched = [] if any(cited) else line.quotes
        if mark and not line.quotes and latest:
            self._mark = "best" if "best" in (mark, self._mark) else mark
            for series in latest:
                series.mark(mark)

    def choose(self, setting: str | None, is_over: bool, has_patience: bool) -> None:
        """The user's; else that which the output's best follows; else the validation loss."""
        shown = [it for it in self if it.values]
        self.rivals = []
        if self._given:
            self.followed = next(iter(_by_preference(_named_so(shown, self._given))), None)
        else:
            usual = self._usual([it for it in shown if _is_validation(it, is_over)], setting)
            self.followed = next(iter(usual), None)
            scores = {
                it: it.best_case(self._mark)[0]
                for it in shown
                if it.rank or _may_rule(it, has_patience)
            }
            favoured = max([*usual, *scores], key=lambda it: scores.get(it, 0), default=None)
            if favoured and scores.get(favoured, 0) > max(scores.get(self.followed, 0), 0):  # type: ignore[arg-type]
                self.followed = favoured
            elif self.followed and not scores.get(self.followed, 0) > 0:
                self.rivals = _distinct(usual)
        self.mode = self.followed.best_case(self._mark)[1] if self.followed else None

    def _usual(self, held_out: list[Series], setting: str | None) -> list[Series]:
        """Those that come into question where nothing tells of a best, the likeliest first."""
        if named := _named_so(held_out, setting) if setting else []:
            return named[:1]
        if stoppers := [it for it in held_out if it.is_the_stoppers and not it.is_logged]:
            return stoppers[:1]
        most = max((len(it.values) for it in held_out), default=0)
        regular = [it for it in held_out if 2 * len(it.values) >= most]
        wanted = names.candidates(it.name for it in regular)
        found = [it for it in regular if it.name in wanted]
        return _by_preference(found or [it for it in regular if it.is_the_stoppers])

    def _may_be_followed(self, name: str, line: Line) -> bool:
        if self._given:
            return len(self._by_name) < MOST_SERIES and _ends_with(name, self._given)
        is_of_an_epoch = not (line.is_running or line.count or line.step or line.rounds_done)
        may_be = name == line.followed or names.held_out_rank(name) or is_of_an_epoch
        return bool(may_be) and len(self._by_name) < MOST_SERIES and not names.lr_column([name])


def _is_validation(series: Series, is_over: bool) -> bool:
    """A lone value that stands apart from the epochs may be that of a test after them."""
    if not series.is_held_out:
        return False
    if len(series.values) > 1 or series.is_beside_position or series.is_the_stoppers:
        return True
    return not is_over and (series.rank == 2 or series.places[0] <= 1)


def _may_rule(series: Series, has_patience: bool) -> bool:
    """Whether a series that is not called held-out may be followed, if its best is cited."""
    is_of_training = re.search("train|loss", series.name, re.IGNORECASE)
    is_cited = any(it.votes > 1 for it in series.evidence.values())
    return is_cited and (has_patience or not is_of_training)


def _by_preference(found: list[Series]) -> list[Series]:
    """A logged value has all its digits, and a loop's may be that of its last batch alone."""
    return sorted(found, key=lambda it: (it.is_from_a_loop, not it.is_logged))


def _distinct(found: list[Series]) -> list[str]:
    """The names of these, if they are more than one metric under several names."""
    by_kind: dict[str, str] = {}
    for series in found:
        kind = re.search(r"loss|acc|top\d|$", series.name.lower())[0]  # type: ignore[index]
        by_kind.setdefault("acc" if kind.startswith("top") else kind or series.name, series.name)
    return list(by_kind.values()) if len(by_kind) > 1 else []


def _named_so(found: list[Series], wanted: str) -> list[Series]:
    exact = [it for it in found if names.split_words(it.name) == names.split_words(wanted)]
    return exact or [it for it in found if _ends_with(it.name, wanted)]


def _ends_with(name: str, wanted: str) -> bool:
    words = names.split_words(wanted)
    return bool(words) and names.split_words(name)[-len(words) :] == words


def _is_same(value: float, cited: Quote) -> bool:
    """Within the rounding of either, and as a share or in percent."""
    own = quote(repr(value))[1] if len(repr(value)) > 4 else 0.0
    return any(abs(value * it - cited[0]) <= max(cited[1], own * it) for it in (1, 100, 0.01))
