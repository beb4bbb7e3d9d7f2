"""Numbers and times, as people and spreadsheets write them."""

import math
import re
import unicodedata
from datetime import datetime

MISSING = frozenset(["", "na", "n/a", "#n/a", "none", "null", "-", "--"])
_AROUND_A_NUMBER = re.compile(r"^tensor\(|^\[|(, ?device.*)?\)$|\]$|/\d+$|[\s'%]")


def is_missing(cell: object) -> bool:
    """Whether a cell is absent, blank, or one of the words for no value. NaN is a value."""
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING)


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
    if text.count(",") == 1 and text.rfind(",") > text.rfind("."):  # a decimal comma
        return float(text.replace(".", "").replace(",", "."))
    return float(text.replace(",", ""))


def is_number(cell: str) -> bool:
    try:
        return number(cell) is not None
    except ValueError:
        return False


def or_nan(cell: object) -> float:
    """A cell's number, or else NaN: for what a forecast can do without."""
    try:
        found = number(cell)
    except ValueError:
        return math.nan
    return math.nan if found is None else found


def seconds(cell: object) -> float:
    """The seconds in a number, a duration or a date. NaN where it is none of them."""
    if not (math.isnan(found := or_nan(cell)) and isinstance(cell, str) and cell.strip()):
        return found
    try:
        return datetime.fromisoformat(cell.strip()).timestamp()
    except (ValueError, OverflowError):
        return _parse_time(cell.strip()[:60])


def _parse_time(text: str) -> float:
    from dateutil import parser
    from pytimeparse2 import parse

    if isinstance(duration := parse(text), int | float):
        return duration
    try:
        return float(parser.parse(text, ignoretz=True, dayfirst="." in text[:3]).timestamp())
    except (ValueError, OverflowError):
        return math.nan
