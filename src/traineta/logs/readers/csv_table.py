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

_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_STATES_A_VALUE = re.compile(r"([:=]\s?-?\d|\s-?\d{1,9}[./]\d)[\d.e/+-]{0,30}\s?[a-z%]{0,2}$")


def claim(candidate: Candidate) -> Claim | None:
    """Any text may be a table. It is likely to be a log if a column speaks of validation."""
    path, start = candidate.path, candidate.start
    if not candidate.is_text:
        return None
    parser = _Parser(path)
    for line in start[: 2**16].splitlines()[:LINES_SNIFFED]:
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
            if row:
                yield prefix_with_split(row, parser.split) if parser.split else row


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
        """Of the columns, once there is known to be a table."""
        return self._named if self._last_cells or self._is_named_a_table else []

    def row_in(self, line: str, is_whole: bool) -> Record | None:
        """None for a line that is no row, or that may be cut short."""
        cells = _split(line, self._separator)
        if any(map(is_number, cells[:MOST_COLUMNS])) and self._fits(cells):
            if not (is_whole or self._looks_whole(cells)):
                return None
            self._last_cells = cells
            return dict(zip(self._header, cells, strict=False))
        self._consider_as_header(line)
        return None

    def _fits(self, cells: list[str]) -> bool:
        """Whether cells with a number among them can be a row under the header."""
        if not self._header or (len(cells) == 1 and len(self._header) > 1):
            return False
        if self._separator is None:  # any sentence with a number in it would pass otherwise
            return len(cells) == len(self._header) and 2 * sum(map(is_number, cells)) > len(cells)
        return bool(self.names) or len(self._named) <= len(cells) <= len(self._header) + 1

    def _looks_whole(self, cells: list[str]) -> bool:
        """A last cell that is shorter than the one above it may be cut in the middle."""
        above = self._last_cells[-1].strip() if self._last_cells else ""
        return len(cells) >= len(self._header) and len(cells[-1].strip()) >= min(len(above) - 1, 6)

    def _consider_as_header(self, line: str) -> None:
        if max(map(line.count, SEPARATORS + " ")) > MOST_COLUMNS:
            raise LogError(f"{self._path} has over {MOST_COLUMNS:,} columns, so is no training log")
        likeliest = max(SEPARATORS, key=lambda it: len(_split(line, it)))
        separator = likeliest if likeliest in line else None
        header = [cell.strip() for cell in _split(line.lstrip("#"), separator)]
        named = [name for name in header if not is_missing(name)]
        if named and not _is_prose(named) and not self._is_a_note(named, separator):
            self._separator, self._header, self._named = separator, header, named
            self.split = next((name for name in named if name.lower() in SPLITS), None)

    def _is_a_note(self, named: list[str], separator: str | None) -> bool:
        """Whether a line with these cells is a lesser one than the header at hand."""
        if not self.names:
            return False
        if self._last_cells:
            return separator is None or len(named) < len(self._named)
        return separator is None and self._separator is not None


def prefix_with_split(row: Record, split: str) -> Record:
    """Where training and validation have a row each, their figures get names of their own."""
    part = str(row.get(split, "")).strip()
    return {**row, **{f"{part}/{name}": cell for name, cell in row.items() if name != split}}


def _is_prose(cells: list[str]) -> bool:
    """Whether they give values, as "Epoch 8/100" and "loss: 0.41" do, and so name no columns."""
    stating = sum(bool(_STATES_A_VALUE.search(cell[-50:])) for cell in cells)
    return any(map(is_number, cells)) or 2 * stating > len(cells)


def _split(line: str, separator: str | None) -> list[str]:
    if separator is None or '"' not in line:
        return line.split(separator)
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    # Between commas, "1,250" is what an English spreadsheet makes of a whole number.
    is_english = separator == "," and any("." in cell for cell in cells)
    return [it.replace(",", "") if is_english and _GROUPED.fullmatch(it) else it for it in cells]
