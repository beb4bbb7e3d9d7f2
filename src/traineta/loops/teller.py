"""Tells the state how a reading differs from the last: the news, or the whole fit anew."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.state import events
from traineta.forecast.state.phases import BURST_S
from traineta.forecast.state.run_state import RunState, known
from traineta.loops.checks import Checks
from traineta.loops.outlasting import outlasting
from traineta.loops.reading import Reading

STRETCHES = 48  # in which a long past is told
LEAST_WAIT = 2.5  # times the mean pace
FREQUENT_WAITS = STRETCHES // 4  # with so many, no stretch need end between two of them
MOST_INTERVALS = 128  # with more, only whole intervals are timed


class Teller:
    """Tells of one fit. Each event must be applied to the state before the next is asked for."""

    def __init__(self, is_new: bool) -> None:
        """A fit that `is_new` is a training of its own, and no new attempt at the one before."""
        self._is_new = is_new
        self._basis: object = None  # all that has to stay the same for the told past to hold
        self._done = -math.inf
        self._ends: Floats = np.empty(0)  # of intervals
        self._checks = Checks()
        self._count = 0  # of those that were told
        self._is_outlasted = False
        self._own_eta_s: float | None = None

    @property
    def has_begun(self) -> bool:
        return self._basis is not None

    def tell(self, reading: Reading, state: RunState) -> Iterator[events.Event]:
        ends = _ends_of_intervals(reading)
        plan = reading.plan
        self._is_outlasted &= reading.checks.name == self._checks.name
        if self._is_outlasted:
            plan = replace(plan, stop=None, rule_dropped="outlasted")
        # A validation cannot be timed apart where several checks share their place.
        share_places = len(ends) > 1 and len(reading.checks.places) > 1.2 * len(ends) + 1
        is_coarse = len(ends) > MOST_INTERVALS or share_places
        basis = (plan.read_from, plan.epoch_name, plan.start_step, reading.clock, is_coarse)
        settled = self._ends[:-1]
        has_same_past = (
            np.array_equal(ends[: len(settled)], settled) and self._done <= reading.done[-1]
        )
        if basis != self._basis or not has_same_past:
            yield events.FitBegan(float(reading.times[0]), plan, self._is_new)
            self._is_new, self._basis, self._done, self._count = False, basis, -math.inf, 0
            self._ends = np.empty(0)
        elif plan != state.stated_plan:
            yield events.Replanned(state.at, plan)
        yield from self._mended_checks(reading.checks, state.at)
        for index, ends_interval in self._positions(reading, ends, is_coarse):
            at = float(reading.times[index])
            self._done = float(reading.done[index])
            yield events.Reached(at, self._done, ends_interval)
            if ends_interval:
                yield from self._new_checks(at, state)
        self._ends = ends
        yield from self._new_checks(state.at, state)
        if reading.own_eta_s != self._own_eta_s and reading.own_eta_s:
            self._own_eta_s = reading.own_eta_s
            has_no_end = plan.max_epochs is None and plan.max_steps is None
            if has_no_end or reading.clock is None:
                yield events.EtaShown(state.at, reading.own_eta_s)

    def _positions(self, reading: Reading, ends: Floats, is_coarse: bool) -> list[tuple[int, bool]]:
        """The positions that are worth telling, each with whether it ends an interval."""
        done, times = reading.done, reading.times
        is_end = np.zeros(len(done), dtype=bool)
        last_places = done.searchsorted(ends[len(self._ends) :], "right") - 1
        is_end[last_places[last_places >= 0]] = True
        is_news = (done > self._done) | (is_end & (done >= self._done))
        # Time alone would hide quick work after a slow start, and work alone a late slowdown.
        stretch = np.floor(STRETCHES * (_share_after(times) + _share_after(done)) / 2)
        if is_coarse:
            is_overdue = done > ends[-1] + 1.5 * (ends[-1] - ends[-2])
            is_wanted = _last_of_each(stretch, is_end | is_overdue)
            is_wanted[-1] |= done[-1] == (reading.plan.max_epochs or reading.plan.max_steps)
        else:
            is_early = np.isin(done, ends) & ~is_end & (reading.plan.epoch_name != "step")
            timed = np.flatnonzero((reading.is_timed & ~is_early) | is_end)
            is_beside_end = np.convolve([0, *is_end[timed]], [1, 1, 1])[2:-1] > 0
            is_wanted = _last_of_each(stretch, _may_end_a_stretch(reading, stretch))
            is_wanted[[*timed[is_beside_end], *timed[:2], -1]] = True
        is_wanted[0] = True
        return [(int(index), bool(is_end[index])) for index in np.flatnonzero(is_wanted & is_news)]

    def _mended_checks(self, checks: Checks, at: float) -> Iterator[events.Event]:
        """Takes back the checks that were told, if they are not those of this reading."""
        told = self._checks.values[: self._count]
        self._checks = checks
        if not np.array_equal(checks.values[: self._count], told, equal_nan=True):
            self._count = int(checks.places.searchsorted(self._done, "right"))
            yield self._rechecked(at)

    def _new_checks(self, at: float, state: RunState) -> Iterator[events.Event]:
        first = self._count
        self._count = int(self._checks.places.searchsorted(self._done, "right"))
        if self._count <= first:
            return
        _, places, values, lrs, losses = self._checks.rows[:, first : self._count].tolist()
        is_in_step = state.progress.checks == first + self._earlier_checks()
        if not is_in_step or (first == 0 and (len(values) > 1 or places[0] < self._done)):
            yield self._rechecked(at)
        elif places == [self._done]:
            yield events.Checked(at, values[0], known(lrs)[0], known(losses)[0])
        else:
            yield events.CheckedMany(at, values, known(lrs), known(losses), places=places)
        for event in outlasting(state, at):
            self._is_outlasted |= isinstance(event, events.Replanned)
            yield event

    def _rechecked(self, at: float) -> events.Rechecked:
        _, places, values, lrs, losses = self._checks.rows[:, : self._count].tolist()
        if not places:
            return events.Rechecked(at)
        earlier = self._earlier_checks()
        return events.Rechecked(
            at, values, known(lrs), known(losses), places[0], places[-1], earlier, places
        )

    def _earlier_checks(self) -> int:
        """A log that begins late has had checks as far apart before."""
        start, places = self._checks.start, self._checks.places
        spacing = places[1] - places[0] if len(places) > 1 else places[0] - start
        return round(start / spacing) if spacing else 0


def _ends_of_intervals(reading: Reading) -> Floats:
    """The positions of the checks, or where there are none, of the ends of epochs."""
    if reading.checks.name:
        return np.unique(reading.checks.places)
    if reading.plan.epoch_name == "step":
        return np.empty(0)
    epochs = np.floor(reading.done)
    ends: Floats = reading.done[1:][epochs[1:] > epochs[:-1]]
    return ends


def _share_after(amounts: Floats) -> Floats:
    """The share of the whole rise that comes after each, since a stretch is known by its end."""
    shares: Floats = (amounts[-1] - amounts) / (amounts[-1] - amounts[0] or 1)
    return shares


def _may_end_a_stretch(reading: Reading, stretch: Floats) -> np.ndarray:
    """The timed positions, but for those that closely follow a wait.

    Work that is queued for a device is done only by a wait, so a stretch is best cut there.
    """
    times = reading.times
    gaps = np.diff(times, prepend=times[0])
    mean_pace = (times[-1] - times[0]) / (reading.done[-1] - reading.done[0] or 1)
    work = np.diff(reading.done, prepend=reading.done[0])
    is_wait = (work > 0) & (gaps > LEAST_WAIT * mean_pace * work)
    waited_at = np.maximum.accumulate(np.where(is_wait, times, -np.inf))
    reach_s = BURST_S
    if is_wait.sum() >= FREQUENT_WAITS:
        reach_s = 1.5 * float(np.median(np.diff(times[is_wait])))
    follows_a_wait = np.isin(stretch, stretch[is_wait]) | (times - waited_at < reach_s)
    may_end: np.ndarray = reading.is_timed & (is_wait | ~follows_a_wait)
    return may_end


def _last_of_each(stretch: Floats, is_eligible: np.ndarray) -> np.ndarray:
    """Which positions are the last eligible one of their stretch."""
    indices = np.flatnonzero(is_eligible)
    is_last = np.zeros(len(stretch), dtype=bool)
    is_last[indices[np.diff(stretch[indices], append=-1) != 0]] = True
    return is_last
