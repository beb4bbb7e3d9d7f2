"""CSV and its kin, such as Keras's CSVLogger and Lightning's metrics.csv write."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from traineta.readers.cells import MISSING, is_number
from traineta.readers.names import speaks_of_validation
from traineta.readers.reader import (
    Candidate,
    Certainty,
    Claim,
    LineReader,
    LogError,
    Record,
    as_count,
    settings_in,
)

SEPARATORS = "\t;,|"
SPLITS = ("phase", "split", "mode", "set", "stage", "subset")  # names a row's part of the data
MOST_COLUMNS = 50_000

_GROUPED = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_NOT_IN_TEXT = re.compile(r"[\x01-\x06\x0e-\x19]")


def claim(candidate: Candidate) -> Claim | None:
    """Any text may be a table. It is likely to be a log if its first lines speak of validation."""
    path, start = candidate.path, candidate.start
    if candidate.is_folder or _NOT_IN_TEXT.search(start[:1000]):
        return None
    heading = "\n".join(start.strip().splitlines()[:6])
    is_likely = path.suffix != ".json" and speaks_of_validation(heading)
    return Claim(Certainty.LIKELY if is_likely else Certainty.POSSIBLE, path)


class CsvTable(LineReader):
    """A row with no number in it is a header, so a title above the real one does no harm."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._separator: str | None = ","
        self._header: list[str] = []
        self._split: str | None = None
        self._has_rows = False
        self._last_cells: list[str] = []
        if path.name == "metrics.csv":
            self.metadata.cap = as_count(
                settings_in(path.with_name("hparams.yaml")).get("max_epochs")
            )

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for line, has_end in self._lines.read(to_the_end):
            cells = _cells(line, self._separator)
            if not any(map(is_number, cells[:MOST_COLUMNS])):
                self._see_text(line)
            elif self._header and self._is_whole(cells, has_end):
                self._has_rows, self._last_cells = True, cells
                row = dict(zip(self._header, cells, strict=False))
                yield by_split(row, self._split) if self._split else row

    def _see_text(self, line: str) -> None:
        if max(map(line.count, SEPARATORS + " ")) > MOST_COLUMNS:
            raise LogError(f"{self.path} has over {MOST_COLUMNS:,} columns, so is no training log")
        separator = max(SEPARATORS, key=lambda it: len(_cells(line, it)))
        chosen = separator if separator in line else None
        names = [cell.strip() for cell in _cells(line.lstrip("#"), chosen)]
        named = [name for name in names if name.lower() not in MISSING]
        is_lesser = len(named) < sum(map(bool, self._header)) and (self._has_rows or not chosen)
        is_prose = chosen is None and self._separator is not None and self._header
        if named and not (is_prose or (is_lesser and self._separator is not None)):
            self._separator, self._header = chosen, names
            self._split = next((name for name in names if name.lower() in SPLITS), None)
            self.metadata.names = [] if self._split else named

    def _is_whole(self, cells: list[str], has_end: bool) -> bool:
        """A last cell that is shorter than the one above it may be cut in the middle."""
        if has_end:
            return len(cells) > 1 or len(self._header) == 1
        above = self._last_cells[-1].strip() if self._last_cells else ""
        return len(cells) >= len(self._header) and len(cells[-1].strip()) >= min(len(above) - 1, 6)


def by_split(row: Record, split: str) -> Record:
    """Where training and validation have a row each, their figures get names of their own."""
    part = str(row.get(split, "")).strip()
    return {**row, **{f"{part}/{name}": cell for name, cell in row.items() if name != split}}


def _cells(line: str, separator: str | None) -> list[str]:
    if separator is None or '"' not in line:
        return line.split(separator)
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    # Between commas, "1,250" is what an English spreadsheet makes of a whole number.
    is_english = separator == "," and any("." in cell for cell in cells)
    return [it.replace(",", "") if is_english and _GROUPED.fullmatch(it) else it for it in cells]
