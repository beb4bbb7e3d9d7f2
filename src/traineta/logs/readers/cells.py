"""Numbers and times, as people and spreadsheets write them."""

import math
import re
import unicodedata
from datetime import datetime

MISSING = frozenset(["", "na", "n/a", "#n/a", "none", "null", "-", "--"])
# Matches all but the number in "tensor(0.41, device='cuda:0')", "[0.41]", "3/50" and "91 %".
_AROUND_A_NUMBER = re.compile(
    r"""
      ^tensor\(
    | ^\[
    | (,[ ]?device.*)? \)$  # the end of a printed tensor
    | \]$
    | /\d+$                 # the total after a count
    | [\s'%]                # marks between thousands, and a per cent sign
    """,
    re.VERBOSE,
)
# Matches the start of "03/04/2025" and "3-4-25", in which the day or the month may be first.
_IN_EITHER_ORDER = re.compile(r"\s*\d\d?([/-])\d\d?\1")


def is_missing(cell: object) -> bool:
    """Whether a cell is absent, blank, or one of the words for no value. NaN is a value."""
    if cell is None:
        return True
    return isinstance(cell, str) and cell.strip().lower() in MISSING


def number(cell: object) -> float | None:
    """A cell's number, or None where it is missing. Raises ValueError where it is other text."""
    if cell is None:
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, OverflowError):
        raise ValueError(cell) from None
    except ValueError:
        text = unicodedata.normalize("NFKC", str(cell)).strip().lower()
    if text in MISSING:
        return None
    text = _AROUND_A_NUMBER.sub("", text).replace("\u2212", "-")
    has_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
    if has_decimal_comma:
        return float(text.replace(".", "").replace(",", "."))
    return float(text.replace(",", ""))


def is_number(cell: str) -> bool:
    """Whether a cell holds a number, in any of the ways that `number` reads."""
    try:
        return number(cell) is not None
    except ValueError:
        return False


def or_nan(cell: object) -> float:
    """A cell's number, or else NaN: for what a forecast can do without."""
    try:
        value = number(cell)
    except ValueError:
        return math.nan
    return math.nan if value is None else value


def count(cell: object) -> float:
    """A cell's whole number, or else NaN. So a point in it parts the thousands, as in "1.250"."""
    if isinstance(cell, str) and re.fullmatch(r"\s*[1-9]\d{0,2}(\.\d{3})+\s*", cell):
        cell = cell.replace(".", "")
    return or_nan(cell)


class TimeColumn:
    """The reader of one column's times, from row to row.

    From 05/03 to 06/03 is a day or a month, by which comes first. The shorter is taken.
    """

    def __init__(self) -> None:
        self._last_readings: tuple[float, float] | None = None  # month first, and day first
        self._last_s = math.nan

    def seconds(self, cell: object) -> float:
        """The seconds in the next cell. Of such dates, only the differences are sure."""
        month_first = _seconds(cell, is_day_first=False)
        if math.isnan(month_first) or not _IN_EITHER_ORDER.match(str(cell)):
            return month_first
        day_first = _seconds(cell, is_day_first=True)
        if self._last_readings is None:
            self._last_s = month_first
        else:
            last_month_first, last_day_first = self._last_readings
            self._last_s += min(month_first - last_month_first, day_first - last_day_first, key=abs)
        self._last_readings = month_first, day_first
        return self._last_s


def _seconds(cell: object, is_day_first: bool) -> float:
    """The seconds in a number, a duration or a date. NaN where it is none of them."""
    value = or_nan(cell)
    if not math.isnan(value) or not isinstance(cell, str):
        return value
    text = cell.strip()
    if not text:
        return math.nan
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return _parse_time(text[:60], is_day_first)


def _parse_time(text: str, is_day_first: bool) -> float:
    """The seconds in a duration such as "1m 30s", or in a date that is not ISO's. Else NaN."""
    from dateutil import parser
    from pytimeparse2 import parse

    duration = parse(text)
    if isinstance(duration, int | float):
        return duration
    # A date with dots, such as 03.04.2025, has its day first.
    is_day_first |= "." in text[:3]
    try:
        return float(parser.parse(text, ignoretz=True, dayfirst=is_day_first).timestamp())
    except (ValueError, OverflowError):
        return math.nan
