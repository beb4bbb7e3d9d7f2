"""Numbers and times, as people and spreadsheets write them."""

import math
import re
import unicodedata
from datetime import datetime

MISSING = frozenset(["", "na", "n/a", "#n/a", "none", "null", "-", "--"])


def is_missing(cell: object) -> bool:
    """Whether a cell is absent, blank, or one of the words for no value. NaN is a value."""
    return cell is None or (isinstance(cell, str) and cell.strip().lower() in MISSING)


def number(cell: object) -> float | None:
    """None where it is missing. Raises ValueError where it is no number."""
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
    text = re.sub(r"^tensor\(|^\[|(, ?device.*)?\)$|\]$|/\d+$|[\s'%]", "", text).replace(
        "\u2212", "-"
    )
    has_decimal_comma = text.count(",") == 1 and text.rfind(",") > text.rfind(".")
    return float(
        text.replace(".", "").replace(",", ".") if has_decimal_comma else text.replace(",", "")
    )


def is_number(cell: str) -> bool:
    try:
        return number(cell) is not None
    except ValueError:
        return False


def or_nan(cell: object) -> float:
    """For what a forecast can do without."""
    try:
        found = number(cell)
    except ValueError:
        return math.nan
    return math.nan if found is None else found


def seconds(cell: object) -> float:
    """From a number, a duration or a date. NaN where it is none of them."""
    if not (math.isnan(found := or_nan(cell)) and isinstance(cell, str) and cell.strip()):
        return found
    try:
        return datetime.fromisoformat(cell.strip()).timestamp()
    except (ValueError, OverflowError):
        return _spelt_out(cell.strip()[:60])


def _spelt_out(text: str) -> float:
    from dateutil import parser
    from pytimeparse2 import parse

    if isinstance(duration := parse(text), int | float):
        return duration
    try:
        return float(parser.parse(text, ignoretz=True, dayfirst="." in text[:3]).timestamp())
    except (ValueError, OverflowError):
        return math.nan
