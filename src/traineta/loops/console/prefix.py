"""What loggers and launchers put before a line: a time stamp, a level, a name, a rank."""

import re
from datetime import date

DAY_S = 86400

_RANK = re.compile(
    r"\[(?:rank|default) ?\d{1,5}\]: ?|\d{1,5}: (?=\D|20\d\d)|\(\w{1,40} pid=[^)]{1,60}\) "
)
_STAMP = re.compile(
    r"(?:(?:(\d{4})[-/.](\d\d)[-/.](\d\d)|\d\d?[-/.]\w{1,3}(?:[-/.]\d{2,4})?|[IWE]\d{4}"
    r"|[A-Z][a-z]{2} {1,2}\d\d?)[ T_,]{1,2}|^\W{0,3})"
    r"(\d\d):(\d\d):(\d\d(?:[.,]\d{1,9})?)(?![\d<])( [AP]M)?"
)
_LEVEL = re.compile(
    r"\b(?:INFO|DEBUG|WARNING|SUCCESS)\b(?::\w{1,30}:|[\s|]{1,9}\S{1,80}:\d{1,5} -)?[\]\s:|-]{0,20}"
)
_STAMP_WITHIN, _LEVEL_WITHIN = 60, 120  # letters

Stamp = re.Match[str]


def split_prefix(text: str) -> tuple[Stamp | None, str]:
    """A line's time stamp, if it has one, and the message that follows."""
    if rank := _RANK.match(text):
        text = text[rank.end() :]
    stamp = _STAMP.search(text, 0, _STAMP_WITHIN) if ":" in text else None
    if level := _LEVEL.search(text, 0, _LEVEL_WITHIN):
        return stamp, text[max(level.end(), stamp.end() if stamp else 0) :]
    is_leading = stamp and stamp.start() < 12
    return stamp, text[stamp.end() :].lstrip("]:|- ") if stamp and is_leading else text


def seconds_between(earlier: Stamp, later: Stamp) -> float:
    """Where the dates are not spelt in full, less than a day is taken to have passed."""
    seconds, days = _time_of_day(later) - _time_of_day(earlier), [_day(earlier), _day(later)]
    if days[0] and days[1]:
        return seconds + (days[1] - days[0]) * DAY_S
    return seconds + DAY_S if seconds < -3600 else seconds


def _time_of_day(stamp: Stamp) -> float:
    hours = int(stamp[4]) % 12 + 12 * (stamp[7] == " PM") if stamp[7] else int(stamp[4])
    return hours * 3600 + int(stamp[5]) * 60 + float(stamp[6].replace(",", "."))


def _day(stamp: Stamp) -> int | None:
    try:
        return date(*map(int, stamp.group(1, 2, 3))).toordinal() if stamp[1] else None
    except ValueError:
        return None
