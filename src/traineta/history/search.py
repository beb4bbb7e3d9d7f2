"""Which runs a list shows, and in which order: as SQL for settled rows, and for other entries."""

import math
import re
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from traineta.history.database import RUNS
from traineta.history.entry import Entry
from traineta.history.snapshot import RunSnapshot

Filter = Literal["all", "live", "attention", "finished", "failed"]
Sort = Literal["end", "start", "name", "duration"]

MOST_WORDS = 10
LEAST_ID_LETTERS = 4
SHORT_ID_LETTERS = 8  # the end of an id, such as "20260105-093000-9f3c2a71"
# A word such as "50", which many an id holds by chance.
_IN_IDS_BY_CHANCE = re.compile(r"[0-9a-f_-]{1,7}")
LONGEST_WORDS = 500  # PostgreSQL indexes no long text
SETTLES_AFTER_S = 86400.0  # a run that only seems dead may be heard from again
_ENDINGS = {
    "finished": ("finished",),
    "failed": ("failed", "died", "interrupted", "abandoned", "damaged"),
}
_COLUMNS = {"end": "ended", "start": "started", "name": "words", "duration": "seconds"}


def listed_columns(entry: Entry) -> dict[str, Any]:
    """The columns that a row is found and sorted by. They are NULL until its run is long over."""
    is_settled = may_be_over(entry.snapshot, entry.now) and not entry.is_live
    columns = _columns(entry)
    return columns if is_settled else dict.fromkeys(columns)


def may_be_over(snapshot: RunSnapshot, now: float) -> bool:
    """Whether it has ended, or has been silent for so long that it will not be heard from again."""
    return bool(snapshot.outcome) or now > snapshot.liveness.heard + SETTLES_AFTER_S


def _columns(entry: Entry) -> dict[str, Any]:
    snapshot = entry.snapshot
    place = snapshot.liveness.place
    texts = (
        snapshot.name,
        snapshot.imported_from,
        snapshot.run_id,
        place.slurm_job,
        place.user,
        *snapshot.hosts,
    )
    return {
        "ended": snapshot.liveness.heard,
        "ending": entry.state,
        "seconds": entry.whole_s,
        "words": _searchable(" ".join(filter(None, texts)))[:LONGEST_WORDS],
    }


def _searchable(text: str) -> str:
    """The text in one case, with a space for each character that cannot be printed."""
    folded = text.casefold()
    if folded.isprintable():
        return folded
    return "".join(letter if letter.isprintable() else " " for letter in folded)


def _has_word(entry: Entry, word: str) -> bool:
    """Whether a word of a search finds the run. A short one must begin an id to find it by that."""
    words = _columns(entry)["words"]
    if not _IN_IDS_BY_CHANCE.fullmatch(word):
        return word in words
    run_id = entry.snapshot.run_id
    job = entry.snapshot.liveness.place.slurm_job or ""
    if word in words.replace(f"{run_id} {job}".rstrip(), ""):
        return True
    if len(word) < LEAST_ID_LETTERS:
        return f"{job}_".startswith(f"{word}_")
    return job.startswith(word) or run_id[-SHORT_ID_LETTERS:].startswith(word)


def _has_word_in_sql(word: str) -> sa.ColumnElement[bool]:
    """The SQL that finds among settled rows what `_has_word` would."""
    is_anywhere = RUNS.c.words.contains(word, autoescape=True)
    if not _IN_IDS_BY_CHANCE.fullmatch(word):
        return is_anywhere
    ids = RUNS.c.run_id + sa.func.coalesce(" " + RUNS.c.job, "")
    ways = [sa.func.replace(RUNS.c.words, ids, "").contains(word, autoescape=True)]
    if len(word) < LEAST_ID_LETTERS:
        ways.append((RUNS.c.job + "_").startswith(f"{word}_", autoescape=True))
    else:
        first_letter = sa.func.length(RUNS.c.run_id) - SHORT_ID_LETTERS + 1
        ways.append(sa.func.substr(RUNS.c.run_id, first_letter).startswith(word, autoescape=True))
        ways.append(RUNS.c.job.startswith(word, autoescape=True))
    return is_anywhere & sa.or_(*ways)


@dataclass(frozen=True)
class Search:
    """A choice of runs, and their order.

    Each word of `text` must be in a run's name, user or nodes, or begin its id or Slurm job.
    """

    text: str = ""
    state: Filter = "all"
    sort: Sort = "end"
    is_reversed: bool = False

    def matches(self, entry: Entry) -> bool:
        """Whether the search finds this run."""
        if not all(_has_word(entry, word) for word in self._words):
            return False
        if self.state == "all":
            return True
        if self.state == "live":
            return entry.is_live
        if self.state == "attention":
            return entry.needs_attention
        return entry.state in _ENDINGS[self.state]

    def condition(self, now: float) -> sa.ColumnElement[bool]:
        """The SQL that finds among settled rows what `matches` would."""
        terms = [_has_word_in_sql(word) for word in self._words]
        if self.state == "attention":
            terms += [RUNS.c.ending.in_(Entry.MISHAPS), RUNS.c.ended > now - Entry.RECENT_S]
        elif self.state != "all":
            terms.append(RUNS.c.ending.in_(_ENDINGS.get(self.state, ())))
        return sa.and_(RUNS.c.ended.is_not(None), *terms)

    def ordered(self, entries: list[Entry]) -> list[Entry]:
        """The entries in order. Live runs come first, and of those the ones in trouble."""
        in_order = sorted(entries, key=self._key, reverse=self._descends)
        return sorted(in_order, key=lambda entry: (not entry.is_live, not entry.trouble))

    def order(self) -> sa.ColumnElement[Any]:
        """The SQL that sorts settled rows as `ordered` would."""
        column: sa.ColumnElement[Any] = RUNS.c[_COLUMNS[self.sort]]
        if self.sort == "start":
            # Otherwise SQLite would use that column's own index, and read whole rows.
            column = column + 0
        return column.desc() if self._descends else column.asc()

    def moving_seconds(self, entry: Entry) -> float | None:
        """The seconds that a run is sorted by, if they change from one moment to the next."""
        if not entry.is_live:
            return None
        if self.sort == "duration":
            return entry.whole_s
        if self.sort == "end" and entry.remaining:
            return entry.remaining.estimate
        return None

    @property
    def is_narrowed(self) -> bool:
        """Whether it may leave some runs out."""
        return bool(self._words) or self.state != "all"

    @property
    def _words(self) -> list[str]:
        return _searchable(self.text).split()[:MOST_WORDS]

    @property
    def _descends(self) -> bool:
        descends_by_default = self.sort != "name"
        return descends_by_default != self.is_reversed

    def _key(self, entry: Entry) -> Any:
        if self.sort == "start":
            return entry.snapshot.liveness.began
        if self.sort == "end" and entry.is_live:
            # The next to end comes first.
            return -entry.remaining.estimate if entry.remaining else -math.inf
        return _columns(entry)[_COLUMNS[self.sort]]
