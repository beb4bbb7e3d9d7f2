"""A table that is printed among other output: a header, and later its rows."""

import re

from traineta.loops.text.numbers import NUMBER

MOST_COLUMNS = 40

_HEADER = re.compile(r"\W{0,20}(?:epoch|ep|step|iter(?:ation)?|e {1,9}#)[\s|]")
_OF_METRICS = re.compile(r"loss|acc|score|err|val")
_HAS_A_NUMBER = re.compile(r"[\s|:=]\d")
_CELL = re.compile(rf"{NUMBER}(?:%|s|/\d{{1,9}})?|\d{{1,4}}(?::\d\d){{1,2}}|\*")
_GAP = re.compile(r"\s{2,}|\t|\s?\|\s?")
# The first of a name's two words, as in "Train Loss" or spaCy's "LOSS NER".
_FIRST_WORD = re.compile(r"(?i:train(ing)?|val(id(ation)?)?|test|dev|learning|best)|LOSS")


class PrintedTable:
    """Keeps the latest header, and puts each row in words."""

    def __init__(self) -> None:
        self.header: str | None = None

    def in_words(self, text: str) -> str | None:
        """A row as the line that would name each of its cells. None for any other line."""
        lower = text[:300].lower()
        if _HEADER.match(lower) and not _HAS_A_NUMBER.search(lower):
            if _OF_METRICS.search(lower):
                self.header = text[:1000]
            return None
        if self.header is None:
            return None
        cells = text[:1000].replace("|", " ").replace("No log", "nan").split()
        if not (2 < len(cells) <= MOST_COLUMNS and all(map(_CELL.fullmatch, cells))):
            return None
        mark = f" {cells.pop()}" if cells[-1] == "*" else ""
        columns = _columns(self.header, len(cells))
        if columns is None:
            return None
        row = dict(zip(columns, cells, strict=True))
        if "#" in row and "SCORE" in row:  # spaCy's steps, and what its stopper follows
            return f"step: {row['#']} | val score: {row['SCORE']}"
        return " | ".join(f"{name}: {cell}" for name, cell in row.items()) + mark


def _columns(header: str, count: int) -> list[str] | None:
    """The names in a header, if it can be read as having that many."""
    by_gaps = [name for name in _GAP.split(header.strip()) if name]
    words = header.replace("|", " ").split()
    joined: list[str] = []
    for word in words:
        if joined and _FIRST_WORD.fullmatch(joined[-1]):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return next((names for names in (by_gaps, joined, words) if len(names) == count), None)
