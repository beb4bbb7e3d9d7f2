"""Which series the stopper follows: that which explains what is said of the best."""

import functools
import re
from typing import NamedTuple

import numpy as np

from traineta.distribution import Floats
from traineta.loops import names
from traineta.loops.facts import STOPPERS_VALUE, Quote
from traineta.loops.series import MOST_CLUES, Series, Shelf
from traineta.loops.text.numbers import quote
from traineta.portable.plan import Mode

SIGNS: dict[Mode, int] = {"min": 1, "max": -1}
UNNAMED = 0.6  # a value that the script names itself is preferred, if it fits about as well
MANY_CHECKS = 10  # beside which a value that came only once is none
CLUES_WEIGHED = 30  # of each kind, the first


class Choice(NamedTuple):
    """The series that is followed, its direction, and others that might be just as well."""

    series: Series | None = None
    mode: Mode | None = None
    rivals: tuple[str, ...] = ()


class Case(NamedTuple):
    """How well a series explains the clues, if it is better in that direction."""

    score: float
    gains: int
    votes: int
    mode: Mode


def choose(shelf: Shelf, shown: list[Series], has_patience: bool) -> Choice:
    """The user's, or a setting's; else that which the best follows; else the validation loss."""
    if shelf.wanted:
        named = _by_preference(_named_so(shown, shelf.wanted))
        return Choice(named[0], _case(named[0], shelf).mode) if named else Choice()
    if any(series.is_held_out and len(series.values) >= MANY_CHECKS for series in shown):
        shown = [series for series in shown if len(series.values) > 1]
    held_out = [series for series in shown if series.is_held_out]
    if named := _named_so(held_out, shelf.named or ""):
        return Choice(named[0], _case(named[0], shelf).mode)
    usual = _usual(held_out)
    has_clues = shelf.marks or shelf.quotes or shelf.waits
    cases = {series: _case(series, shelf) for series in (shown if has_clues else usual[:1])}
    scores = {
        series: case.score * (UNNAMED if series.name == STOPPERS_VALUE else 1)
        for series, case in cases.items()
        if series.is_held_out or (case.votes > 1 and (has_patience or not _trains(series)))
    }
    favoured = max([*usual, *scores], key=lambda series: scores.get(series, 0), default=None)
    if favoured and scores.get(favoured, 0) > 0:
        return Choice(favoured, cases[favoured].mode)
    if not usual:
        return Choice()
    return Choice(usual[0], cases[usual[0]].mode, _distinct(usual))


def _usual(held_out: list[Series]) -> list[Series]:
    """Those that come into question where nothing tells of a best, the likeliest first."""
    if stoppers := [one for one in held_out if one.is_the_stoppers and not one.is_logged]:
        return stoppers[:1]
    most = max((len(series.values) for series in held_out), default=0)
    regular = [series for series in held_out if 2 * len(series.values) >= most]
    wanted = names.candidates(series.name for series in regular)
    found = [series for series in regular if series.name in wanted]
    return _by_preference(found or [series for series in regular if series.is_the_stoppers])


def _case(series: Series, shelf: Shelf) -> Case:
    """In the direction that its name implies, or else in the better one."""
    return max(_case_for(series, shelf, mode) for mode in ([series.mode] if series.mode else SIGNS))


def _case_for(series: Series, shelf: Shelf, mode: Mode) -> Case:
    ticks = np.array(series.ticks[:MOST_CLUES])
    losses = SIGNS[mode] * np.array(series.values[:MOST_CLUES])
    bests = np.fmin.accumulate(np.where(np.isfinite(losses), losses, np.inf))
    is_gain = bests < np.append(np.inf, bests[:-1])
    waits = np.arange(len(ticks)) - np.maximum.accumulate(is_gain * np.arange(len(ticks)))
    votes = 0
    for tick, cited in shelf.quotes[:CLUES_WEIGHED]:
        # A best value may be cited before it is printed.
        count = int(ticks.searchsorted(tick, "right"))
        near = SIGNS[mode] * bests[max(count - 1, 0) : count + 1]
        votes += any(_is_same(best, one) for best in {*near.tolist()} for one in cited)
    for tick, wait in shelf.waits[:CLUES_WEIGHED]:
        count = int(ticks.searchsorted(tick, "right"))
        votes += bool(count and wait and waits[count - 1] == wait)
    score = votes + _score_of_marks(shelf, ticks, losses == bests, int(is_gain.sum()))
    return Case(score, int(is_gain.sum()), votes, mode)


def _score_of_marks(shelf: Shelf, ticks: Floats, is_best: np.ndarray, gains: int) -> float:
    """Above 0 where marks come after gains. A gain with none may have been below `min_delta`."""
    surest = min((mark for _, mark in shelf.marks), default=None)
    moments = [tick for tick, mark in shelf.marks if mark == surest]
    counts = np.unique(ticks.searchsorted(moments, "right"))
    marked = is_best[counts[counts > 0] - 1]
    hits = int(marked.sum())
    misses = len(marked) - hits
    unmarked = max(gains - hits, 0)
    if surest is None or (surest == "saved" and (misses or unmarked > 1 or hits == len(ticks))):
        return 0  # a checkpoint may be saved for other reasons
    return hits - 2 * misses - unmarked / 2


def _trains(series: Series) -> bool:
    return bool(re.search("train|loss", series.name, re.IGNORECASE))


def _by_preference(found: list[Series]) -> list[Series]:
    """A logged value has all its digits, and a loop's may be that of its last batch alone."""
    return sorted(found, key=lambda one: (not one.is_held_out, one.is_from_a_loop, -one.is_logged))


def _distinct(found: list[Series]) -> tuple[str, ...]:
    """The names of these, if they are more than one metric under several names."""
    by_kind: dict[str, str] = {}
    for series in found:
        kinds = re.findall(r"loss|acc", re.sub(r"top\d", "acc", series.name.lower()))
        by_kind.setdefault(kinds[0] if kinds else series.name, series.name)
    return tuple(by_kind.values()) if len(by_kind) > 1 else ()


def _named_so(found: list[Series], wanted: str) -> list[Series]:
    fitting = names.named_so([series.name for series in found], wanted)
    return [series for series in found if series.name in fitting]


@functools.lru_cache(maxsize=4096)
def _is_same(value: float, cited: Quote) -> bool:
    """Within the rounding of either, and as a share or in percent."""
    own = quote(repr(value))[1] if len(repr(value)) > 4 else 0.0
    number, slack = cited
    return any(abs(value * scale - number) <= max(slack, own * scale) for scale in (1, 100, 0.01))
