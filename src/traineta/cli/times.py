"""Durations and deadlines, as people type them."""

import re
from datetime import datetime, timedelta

from dateutil import parser
from pytimeparse2 import parse

from traineta.errors import TrainetaError

_FORMS = "write it like 8h, 1h30m, 17:30, 'tomorrow 9am', 'fri 18:00' or '2027-03-01 09:00'"
_LONGEST_TEXT = 100  # the parsers are given no more characters than this
_DAY = timedelta(days=1)

_PREPOSITION = re.compile(r"^(in|by) ")  # as of "in 8h" or "by 17:30"
_AMBIGUOUS = re.compile(
    r"""
      ^ [\d.,]+ $                               # "8": hours, seconds or o'clock
    | ^ \d+ - \d+ (:\d+)* $                     # "1-12:00": Slurm's days and hours, or a date
    | ^ \d\d? / \d\d? $                         # "3/4": the day first, or the month
    | (?<![\d/.]) \d\d? [/.] \d\d? [/.\ ]       # "3/4/2027" or "3.4. 9am": likewise
    """,
    re.VERBOSE,
)


def budget_s(text: str) -> float:
    """The seconds in a --budget, such as 90 or 1h30m."""
    seconds = parse(text[:_LONGEST_TEXT])
    if not isinstance(seconds, int | float) or not 0 < seconds < 1e9:
        raise TrainetaError(f"--budget {text} is no duration; write it like 90, 10m or 1h30m")
    return seconds


def deadline_s(text: str, now: datetime) -> float:
    """The seconds from `now`, a local time, to a --deadline: a duration, a time or a date."""
    words = _PREPOSITION.sub("", text[:_LONGEST_TEXT].strip().lower())
    if _AMBIGUOUS.search(words):
        raise TrainetaError(f"--deadline {text} could mean several things; {_FORMS}")
    try:
        seconds = _seconds_until(words, now)
    except (ValueError, ArithmeticError):
        raise TrainetaError(f"--deadline {text} is no duration or time; {_FORMS}") from None
    if not 0 < seconds < 1e10:
        raise TrainetaError(f"--deadline {text} has passed, or is centuries away; {_FORMS}")
    return seconds


def deadline_at(text: str | None) -> float | None:
    """A --deadline in POSIX seconds, or None if there is none."""
    if text is None:
        return None
    now = datetime.now()
    return now.timestamp() + deadline_s(text, now)


def _seconds_until(words: str, now: datetime) -> float:
    # With a colon, as in "17:30", it is a time of day, though it would parse as a duration too.
    if ":" not in words:
        duration_s = parse(words)
        if isinstance(duration_s, int | float):
            return duration_s
    return _moment(words, now).timestamp() - now.timestamp()


def _moment(words: str, now: datetime) -> datetime:
    """The time that `words` name. A time of day, or a weekday, is the next such one."""
    text = re.sub(r"today|tomorrow", "", words)
    text = text.replace("noon", "12:00").replace("midnight", "0:00").upper()
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    first_day = midnight + _DAY if "tomorrow" in words else midnight
    moment: datetime = parser.parse(text, default=first_day)
    if moment.timestamp() > now.timestamp() or "today" in words:
        return moment
    for period in (_DAY, 7 * _DAY):
        next_moment: datetime = parser.parse(text, default=midnight + period)
        if next_moment.timestamp() > now.timestamp():
            return next_moment
    return moment
