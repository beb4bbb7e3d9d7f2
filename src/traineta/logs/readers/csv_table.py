"""CSV and its kin, such as Keras's CSVLogger and Lightning's metrics.csv write."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from traineta.logs.readers.cells import is_missing, is_number
from traineta.logs.readers.reader import (
    Candidate,
    Certainty,
    Claim,
    LineReader,
    LogError,
    Record,
    as_count,
    read_settings,
)
from traineta.loops.names import speaks_of_validation

SEPARATORS = "\t;,|"
TABLE_SUFFIXES = (".csv", ".tsv")
SPLITS = ("phase", "split", "mode", "set", "stage", "subset")  # names a row's part of the data
MOST_COLUMNS = 50_000
LINES_SNIFFED = 50

# Matches a whole number with commas between its thousands, such as "1,250".
_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
# Matches the end of "loss: 0.41", "Epoch 8/100" and "took 1.5 s".
_STATES_A_VALUE = re.compile(
    r"""
    (
        [:=] \s? -?\d           # a number after a name
      | \s -?\d{1,9} [./] \d    # or a decimal or a fraction after a space
    )
    [\d.e/+-]{0,30}             # the rest of the number
    \s? [a-z%]{0,2} $           # its unit
    """,
    re.VERBOSE,
)


def claim(candidate: Candidate) -> Claim | None:
    """Claims any text as a possible table, and as likely if a column speaks of validation."""
    path = candidate.path
    if not candidate.is_text:
        return None
    parser = _Parser(path)
    for line in candidate.start[: 2**16].splitlines()[:LINES_SNIFFED]:
        parser.row_in(line, is_whole=True)
    is_likely = path.suffix != ".json" and speaks_of_validation(" ".join(parser.names))
    return Claim(Certainty.LIKELY if is_likely else Certainty.POSSIBLE, path)


class CsvTable(LineReader):
    """A table with a header, whose cells are parted by one of `SEPARATORS` or by spaces."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._parser = _Parser(path)
        if path.name == "metrics.csv":
            hyperparameters = read_settings(path.with_name("hparams.yaml"))
            self.metadata.cap = as_count(hyperparameters.get("max_epochs"))

    def records(self, to_the_end: bool) -> Iterator[Record]:
        parser = self._parser
        for line, is_whole in self._lines.read(to_the_end):
            row = parser.row_in(line, is_whole)
            self.metadata.names = [] if parser.split else parser.names
            if not row:
                continue
            if parser.split:
                row = prefix_with_split(row, parser.split)
            yield row


class _Parser:
    """Tells a table's header and rows from the titles, notes and other prose around them.

    A line with no number for a cell may be a header. In a file that is not named as a table, it
    counts as one only once a row of the same shape has followed.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_named_a_table = path.suffix.lower() in TABLE_SUFFIXES
        self._separator: str | None = ","  # None for runs of spaces
        self._header: list[str] = []
        self._named: list[str] = []  # the header's cells that are not blank
        self._last_cells: list[str] = []  # of the latest row
        self.split: str | None = None  # the column, if any, that is one of `SPLITS`

    @property
    def names(self) -> list[str]:
        """The names of the columns, once there is known to be a table."""
        if self._last_cells or self._is_named_a_table:
            return self._named
        return []

    def row_in(self, line: str, is_whole: bool) -> Record | None:
        """The row that a line holds. None for a line that is no row, or that may be cut short."""
        cells = _split(line, self._separator)
        has_number = any(map(is_number, cells[:MOST_COLUMNS]))
        if not has_number or not self._fits(cells):
            self._consider_as_header(line)
            return None
        if not is_whole and not self._looks_whole(cells):
            return None
        self._last_cells = cells
        return dict(zip(self._header, cells, strict=False))

    def _fits(self, cells: list[str]) -> bool:
        """Whether cells with a number among them can be a row under the header."""
        width = len(self._header)
        if width == 0 or (len(cells) == 1 and width > 1):
            return False
        if self._separator is None:
            # Most cells must be numbers, or any sentence with a number in it would pass.
            return len(cells) == width and 2 * sum(map(is_number, cells)) > len(cells)
        if self.names:
            return True
        return len(self._named) <= len(cells) <= width + 1

    def _looks_whole(self, cells: list[str]) -> bool:
        """Whether a row has every cell, and its last is about as long as the one above it."""
        if len(cells) < len(self._header):
            return False
        above = self._last_cells[-1].strip() if self._last_cells else ""
        return len(cells[-1].strip()) >= min(len(above) - 1, 6)

    def _consider_as_header(self, line: str) -> None:
        """Makes a line the header, unless it is prose or a note."""
        if max(map(line.count, SEPARATORS + " ")) > MOST_COLUMNS:
            raise LogError(f"{self._path} has over {MOST_COLUMNS:,} columns, so is no training log")
        separator = _separator_of(line)
        header = [cell.strip() for cell in _split(line.lstrip("#"), separator)]
        named = [name for name in header if not is_missing(name)]
        if not named or _is_prose(named) or self._is_a_note(named, separator):
            return
        self._separator = separator
        self._header = header
        self._named = named
        self.split = next((name for name in named if name.lower() in SPLITS), None)

    def _is_a_note(self, named: list[str], separator: str | None) -> bool:
        """Whether a line with these cells is a lesser one than the header at hand."""
        if not self.names:
            return False
        if self._last_cells:
            return separator is None or len(named) < len(self._named)
        return separator is None and self._separator is not None


def prefix_with_split(row: Record, split: str) -> Record:
    """The row with its figures also under the name of its part of the data, as in val/loss.

    This tells training from validation where they have a row each. `split` is the part's column.
    """
    part = str(row.get(split, "")).strip()
    prefixed = {f"{part}/{name}": cell for name, cell in row.items() if name != split}
    return {**row, **prefixed}


def _is_prose(cells: list[str]) -> bool:
    """Whether cells give values, as "Epoch 8/100" and "loss: 0.41" do, and so name no columns."""
    if any(map(is_number, cells)):
        return True
    value_count = sum(bool(_STATES_A_VALUE.search(cell[-50:])) for cell in cells)
    return 2 * value_count > len(cells)


def _separator_of(line: str) -> str | None:
    """The separator that parts a line into the most cells, or None if the line has none."""
    likeliest = max(SEPARATORS, key=lambda separator: len(_split(line, separator)))
    return likeliest if likeliest in line else None


def _split(line: str, separator: str | None) -> list[str]:
    """A line's cells, without their quotes. With no separator, runs of spaces part them."""
    if separator is None or '"' not in line:
        return line.split(separator)
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    # Between commas, "1,250" is what an English spreadsheet makes of a whole number.
    is_english = separator == "," and any("." in cell for cell in cells)
    if not is_english:
        return cells
    return [cell.replace(",", "") if _GROUPED.fullmatch(cell) else cell for cell in cells]
