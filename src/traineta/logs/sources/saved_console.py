"""Console output in a file, such as a slurm-123.out."""

import itertools
import re
from collections.abc import Iterator
from datetime import datetime

from traineta.logs.readers.json_table import is_whole_table
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError
from traineta.logs.readers.text import TextLines
from traineta.logs.sources.loop_log import LoopLog
from traineta.loops import names
from traineta.loops.facts import Facts
from traineta.loops.text.thinning import Moment, ThinnedText

TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
SOURCES = (
    ".md",
    ".rst",
    ".html",
    ".tex",
    ".py",
    ".ipynb",
    ".sh",
    ".c",
    ".cpp",
    ".js",
    ".yaml",
    ".yml",
)
LINES_SNIFFED = 3000
LINES_OF_A_TRAINING = 5  # each with a position and a metric
TITLE_LINES = 5  # above a table that is a file of its own

_OBJECT = re.compile(r"""(^|\])\{ ?["']""")
_OF_TRANSFORMERS = re.compile(r"\{'(eval_)?loss': .{0,2000}'epoch': ")
_MAY_TELL = re.compile(
    r"\d\.\d|\d/ ?\d"
    r"|(?i:epoch|step|iter|loss|valid|test|traceback|interrupt|cancelled|fold|trial|fits)"
)
_LINE_END = re.compile(r"[\r\n]+")


def claim(candidate: Candidate) -> Claim | None:
    """A text that counts epochs, steps or rounds beside their figures, or that shows a crash."""
    suffix = candidate.path.suffix.lower()
    is_document = suffix in SOURCES or candidate.path.stem.lower() in ("readme", "changelog")
    if is_document and not candidate.is_folder:
        raise LogError(f"{candidate.path} is a document or source code, and no training log")
    if not candidate.is_text or suffix in TABLES or is_whole_table(candidate.start):
        return None
    certainty = _certainty(candidate.start)
    return Claim(certainty, candidate.path) if certainty else None


def _certainty(start: str) -> Certainty | None:
    certainty = None
    values = 0
    positions = 0
    headings = 0
    losses = 0
    for number, facts in _telling_facts(start):
        sign = facts.part
        if sign and sign.is_alone and sign.kind in ("result", "start"):
            return Certainty.LIKELY
        if facts.is_row and number - positions <= TITLE_LINES and facts.stamp_s is None:
            return None
        headings += bool(sign and sign.is_sure and sign.number is not None)
        counts = [count for count in facts.counts if count.work != "chore"]
        positions += bool(counts)
        if positions and (facts.followed or names.candidates(facts.values)):
            values += 2 if counts else 1  # one alone may be a test after the training
        nouns = ("epoch", "bar", "step") if facts.times else ("epoch", "bar")
        has_cap = any(count.total and count.noun in nouns for count in counts)
        is_header = has_cap and counts[0].noun == "epoch" and not facts.values
        has_metric = positions and any(map(names.implied_mode, facts.values))
        losses += bool(has_metric and counts)
        is_a_round = any(count.noun == "round" for count in counts)
        if is_header or is_a_round or values > 1 or losses >= LINES_OF_A_TRAINING:
            return Certainty.LIKELY
        if has_metric or has_cap or headings > 1 or facts.remarks.outcome == "failed":
            certainty = Certainty.POSSIBLE
    return certainty


def _telling_facts(start: str) -> Iterator[tuple[int, Facts]]:
    """The facts of a text's first lines, with their numbers. Objects are left to the tables."""
    text = ThinnedText()
    has_bars = "%|" in start
    lines = enumerate(_LINE_END.split(start))
    telling = ((number, line) for number, line in lines if _MAY_TELL.search(line, 0, 300))
    for number, line in itertools.islice(telling, LINES_SNIFFED):
        if not _OBJECT.search(line) or (has_bars and _OF_TRANSFORMERS.search(line)):
            yield from ((number, facts) for _, facts in text.read(None, line))


class SavedConsole(LoopLog):
    """What a run has printed."""

    @property
    def dates(self) -> tuple[datetime, datetime] | None:
        return self._text.stamps.dates

    def _open(self) -> None:
        self._lines = TextLines(self._path)
        self._text = ThinnedText()

    def _moments(self, at: float | None) -> Iterator[Moment]:
        for text, is_whole in self._lines.read(self.to_the_end):
            yield from self._text.read(at, text, is_whole)
        yield from self._text.flush()

    @property
    def _was_replaced(self) -> bool:
        return self._lines.was_replaced
