"""How long each check took: by the log's own times, or by when its rows arrived."""

import numpy as np

from traineta.distribution import Floats
from traineta.loops import names
from traineta.loops.columns import CLOCK, DURATION

CALENDAR = 1e9  # a time beyond this is a date


def by_column(name: str, times: Floats) -> Floats:
    """Each check's seconds, or NaN, from durations or from a clock that a resume may restart."""
    times = np.where(np.isinf(times), np.nan, times)
    if np.nanmin(times, initial=np.inf) > 100 * CALENDAR:
        times = times / 1000
    elif _are_spreadsheet_dates(name, times[np.isfinite(times)]):
        times = times * 86400
    elif name not in (CLOCK, DURATION):
        times = times * names.SECONDS_IN.get(names.split_words(name)[-1], 1)
    known = times[np.isfinite(times)]
    if name == DURATION or not (name == CLOCK or _is_a_clock(known)):
        return np.where(times >= 0, times, np.nan)
    gaps = np.diff(times, prepend=np.nan if len(known) and known[0] > CALENDAR else 0)
    return np.where(gaps >= 0, gaps, np.nan)


def by_arrival(checks: int, arrivals: list[tuple[int, float]]) -> Floats:
    """Each check's seconds, or NaN, from how many checks there were at some times."""
    counts, times = np.array(arrivals or [(0, np.nan)], dtype=float).T
    arrived: Floats = np.interp(np.arange(checks + 1), counts, times - times[0], left=np.nan)
    return np.diff(arrived)


def _are_spreadsheet_dates(name: str, times: Floats) -> bool:
    """Whether they count days from 1900, as a spreadsheet that has lost a date's format does."""
    is_named_so = not {"date", "datetime", "timestamp"}.isdisjoint(names.split_words(name))
    return (
        is_named_so
        and len(times) > 0
        and 40_000 < times.min() <= times.max() < times[0] + 365 < 80_000
    )


def _is_a_clock(times: Floats) -> bool:
    """Whether the times add up, as against each being one check's own."""
    if len(times) < 2 or times[0] > CALENDAR:
        return True
    gaps = np.diff(times)
    return bool(np.mean(gaps >= 0) >= 0.75 and (len(gaps) > 7 or np.median(gaps) > times[0] / 5))
