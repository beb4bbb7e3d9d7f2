"""Durations and deadlines, as people type them."""

import re
from datetime import datetime, timedelta

from dateutil import parser
from pytimeparse2 import parse

from traineta.errors import TrainetaError

_FORMS = "write it like 8h, 1h30m, 17:30, 'tomorrow 9am', 'fri 18:00' or '2027-03-01 09:00'"


def budget_s(text: str) -> float:
    """The seconds in a --budget, such as 90 or 1h30m."""
    seconds = parse(text[:100])
    if not isinstance(seconds, int | float) or not 0 < seconds < 1e9:
        raise TrainetaError(f"--budget {text} is no duration; write it like 90, 10m or 1h30m")
    return seconds


def deadline_s(text: str, now: datetime) -> float:
    """The seconds from `now`, a local time, to a --deadline: a duration, a time or a date."""
    words = re.sub(r"^(in|by) ", "", text[:100].strip().lower())
    if re.fullmatch(r"[\d.,]+|\d+-\d+(:\d+)*", words) or re.search(
        r"(?<![\d/.])\d\d?[/.]\d\d?[/. ]|^\d\d?/\d\d?$", words
    ):
        raise TrainetaError(f"--deadline {text} could mean several things; {_FORMS}")
    try:
        seconds = None if ":" in words else parse(words)
        if not isinstance(seconds, int | float):
            seconds = _moment(words, now).timestamp() - now.timestamp()
    except (ValueError, OverflowError):
        raise TrainetaError(f"--deadline {text} is no duration or time; {_FORMS}") from None
    if not 0 < seconds < 1e10:
        raise TrainetaError(f"--deadline {text} has passed, or is centuries away; {_FORMS}")
    return seconds


def deadline_at(text: str | None) -> float | None:
    """A --deadline in POSIX seconds."""
    now = datetime.now()
    return None if text is None else now.timestamp() + deadline_s(text, now)


def _moment(words: str, now: datetime) -> datetime:
    """The time that `words` name. A time of day, or a weekday, is the next such one."""
    midnight, day = now.replace(hour=0, minute=0, second=0, microsecond=0), timedelta(days=1)
    rest = re.sub(r"today|tomorrow", "", words).replace("noon", "12:00").replace("midnight", "0:00")
    first_day = midnight + day if "tomorrow" in words else midnight
    moment: datetime = parser.parse(rest.upper(), default=first_day)
    for period in (day, 7 * day):
        is_past = moment.timestamp() <= now.timestamp() and "today" not in words
        again = parser.parse(rest.upper(), default=midnight + period) if is_past else moment
        moment = again if again.timestamp() > now.timestamp() else moment
    return moment
