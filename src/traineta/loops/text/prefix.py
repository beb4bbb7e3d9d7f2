"""What loggers and launchers put before a line: a time stamp, a level, a name, a rank."""

import functools
import re
from datetime import date, datetime, timedelta

DAY_S = 86400

# Matches "[rank0]: ", srun's "3: " and Ray's "(main_task pid=54569) ".
_RANK = re.compile(
    r"\[(?:rank|default) ?\d{1,5}\]: ?|\d{1,5}: (?=\D|20\d\d)|\(\w{1,40} pid=[^)]{1,60}\) "
)
_STAMP = re.compile(
    r"""
    (?:
      (?: (\d{4}[-/.]\d\d[-/.]\d\d)                   # 2026-03-01
        | \d\d?[-/.]\w{1,3} (?:[-/.]\d{2,4})?         # 03/01/26, 01-Mar
        | [IWE]\d{4}                                  # I0301
        | [A-Z][a-z]{2}\ {1,2}\d\d?                   # Mar 1
      ) [\ T_,]{1,2}
      | ^\W{0,3}                                      # or no date at all
    )
    (\d\d):(\d\d):(\d\d(?:[.,]\d{1,9})?) (?![\d<]) (\ [AP]M)?
    """,
    re.VERBOSE,
)
# Matches "INFO:root:" and "INFO | __main__:train:172 - ".
_LEVEL = re.compile(
    r"\b(?:INFO|DEBUG|WARNING|SUCCESS)\b(?::\w{1,30}:|[\s|]{1,9}\S{1,80}:\d{1,5} -)?[\]\s:|-]{0,20}"
)
_STAMP_WITHIN = 60  # letters
_LEVEL_WITHIN = 120
_LEADING_WITHIN = 12
_DATED_WITHIN = 24  # a date further on may be that of a file or a build

Stamp = re.Match[str]


def split_prefix(text: str) -> tuple[Stamp | None, str]:
    """A line's time stamp, if it has one, and the message that follows."""
    if rank := _RANK.match(text):
        text = text[rank.end() :]
    stamp = _STAMP.search(text, 0, _STAMP_WITHIN) if ":" in text else None
    if level := _LEVEL.search(text, 0, _LEVEL_WITHIN):
        return stamp, text[max(level.end(), stamp.end() if stamp else 0) :]
    if stamp and stamp.start() < _LEADING_WITHIN:
        return stamp, text[stamp.end() :].lstrip("]:|- ")
    return stamp, text


class StampClock:
    """Turns the stamps of one output into seconds since the first. It never goes back."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._time_of_day: float | None = None
        self._day: int | None = None
        self._first_dated: tuple[int, float] | None = None  # a day, and the time of that day
        self._last_dated: tuple[int, float] | None = None

    @property
    def dates(self) -> tuple[datetime, datetime] | None:
        """The first and the last stamp with a whole date, on the output's own clock."""
        if not (self._first_dated and self._last_dated):
            return None
        return _moment(*self._first_dated), _moment(*self._last_dated)

    def seconds_at(self, stamp: Stamp) -> float:
        """Where the dates are not spelt in full, less than a day is taken to have passed."""
        time_of_day = _time_of_day(stamp)
        day = _day(stamp[1]) if stamp[1] else None
        if day and stamp.start() < _DATED_WITHIN:
            self._last_dated = day, time_of_day
            self._first_dated = self._first_dated or self._last_dated
        passed = 0.0 if self._time_of_day is None else time_of_day - self._time_of_day
        if day and self._day:
            passed += (day - self._day) * DAY_S
        elif passed < -3600:
            passed += DAY_S
        if -60 < passed < 0:  # another rank's line has come late
            return self._seconds
        self._time_of_day = time_of_day
        self._day = day
        self._seconds += max(passed, 0.0)
        return self._seconds


def _moment(day: int, time_of_day: float) -> datetime:
    return datetime.fromordinal(day) + timedelta(seconds=min(time_of_day, DAY_S - 1))


def _time_of_day(stamp: Stamp) -> float:
    hours = int(stamp[2])
    if stamp[5]:
        hours = hours % 12 + 12 * (stamp[5] == " PM")
    return hours * 3600 + int(stamp[3]) * 60 + float(stamp[4].replace(",", "."))


@functools.lru_cache(maxsize=16)
def _day(text: str) -> int | None:
    try:
        return date(int(text[:4]), int(text[5:7]), int(text[8:])).toordinal()
    except ValueError:
        return None
