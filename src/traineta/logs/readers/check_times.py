"""How long each check took: by the log's own times, or by when its rows arrived."""

import numpy as np

from traineta.distribution import Floats
from traineta.loops import names
from traineta.loops.columns import CLOCK, DURATION

CALENDAR = 1e9  # a time beyond this is a date
DAY_S = 86400


def by_column(name: str, times: Floats) -> Floats:
    """Each check's seconds, or NaN, from durations or from a clock that a resume may restart."""
    seconds = _in_seconds(name, np.where(np.isinf(times), np.nan, times))
    known = seconds[np.isfinite(seconds)]
    if not _is_a_clock(name, known):
        return _without_negatives(seconds)
    # A clock of dates does not show when the first check began. Any other starts at zero.
    is_calendar = len(known) > 0 and known[0] > CALENDAR
    start = np.nan if is_calendar else 0
    return _without_negatives(np.diff(seconds, prepend=start))


def by_arrival(checks: int, arrivals: list[tuple[int, float]]) -> Floats:
    """Each check's seconds, or NaN, from how many checks there were at some times."""
    counts, times = np.array(arrivals or [(0, np.nan)], dtype=float).T
    arrived_at: Floats = np.interp(np.arange(checks + 1), counts, times - times[0], left=np.nan)
    return np.diff(arrived_at)


def _without_negatives(durations: Floats) -> Floats:
    return np.where(durations >= 0, durations, np.nan)


def _in_seconds(name: str, times: Floats) -> Floats:
    """A column's times in seconds, from the unit that their size or its name shows."""
    are_dates_in_ms = np.nanmin(times, initial=np.inf) > 100 * CALENDAR
    if are_dates_in_ms:
        return times / 1000
    if _are_spreadsheet_dates(name, times[np.isfinite(times)]):
        return times * DAY_S
    if name in (CLOCK, DURATION):
        return times
    unit = names.split_words(name)[-1]
    return times * names.SECONDS_IN.get(unit, 1)


def _are_spreadsheet_dates(name: str, times: Floats) -> bool:
    """Whether times count days from 1900, as a spreadsheet that has lost a date's format does."""
    if {"date", "datetime", "timestamp"}.isdisjoint(names.split_words(name)) or len(times) == 0:
        return False
    # They lie between about 2009 and 2119, and within a year of the first.
    a_year_on = times[0] + 365
    return bool(times.min() > 40_000 and times.max() < a_year_on < 80_000)


def _is_a_clock(name: str, times: Floats) -> bool:
    """Whether a column's times add up, as against each being one check's own."""
    if name == DURATION:
        return False
    if name == CLOCK or len(times) < 2 or times[0] > CALENDAR:
        return True
    gaps = np.diff(times)
    mostly_rises = np.mean(gaps >= 0) >= 0.75
    if not mostly_rises:
        return False
    # A few durations may rise by chance, but only by a little.
    return bool(len(gaps) > 7 or np.median(gaps) > times[0] / 5)
