"""Numbers and durations, as programs print them."""

import re

from traineta.loops.facts import Quote
from traineta.loops.names import SECONDS_IN

NUMBER = r"[-+]?(?:(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,3})?|nan|NaN|inf)"
CLOCK = r"(?:\d{1,4} days?, )?\d{1,4}(?::\d\d){1,2}(?:\.\d{1,9})?"  # "1 day, 11:31:47"
UNITS = SECONDS_IN | {
    "us": 1e-6,
    "s": 1,
    "m": 60,
    "minute": 60,
    "hour": 3600,
    "hr": 3600,
    "d": 86400,
}

_AMOUNT = re.compile(r"(\d{1,12}(?:\.\d{1,20})?(?:e[-+]\d\d)?) ?([a-z]*)")
_DECIMAL = re.compile(r"-?\d{1,30}\.\d{1,30}(?:e[-+]\d\d)?")


def seconds_in(text: str) -> float:
    """The seconds in "1:02:03", "2 days, 1:02:03" or "7m 34s". A bare number is seconds."""
    if ":" not in text or text[-1] in "ms":
        amounts = _AMOUNT.findall(text)
        return sum(float(amount) * UNITS.get(unit, 1) for amount, unit in amounts)
    days, _, clock = text.rpartition(", ")
    seconds = 0.0
    for place in clock.split(":"):
        seconds = 60 * seconds + float(place)
    return seconds + UNITS["d"] * int(days.partition(" ")[0] or 0)


def quotes_in(text: str) -> list[Quote]:
    """All numbers with a fraction, even within the name of a file."""
    return [quote(number) for number in _DECIMAL.findall(text[:1000])]


def quote(number: str) -> Quote:
    """A printed number, with half of its last digit."""
    digits, _, exponent = number.lower().partition("e")
    decimals = len(digits.partition(".")[2])
    return float(number), 0.51 * 10.0 ** (min(int(exponent or 0), 99) - decimals)
