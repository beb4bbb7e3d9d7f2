"""The cards that a job runs on: their name, how busy they are, and who else computes on them."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, median_low

import psutil

from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions
from traineta.forecast.state.run_state import RunState
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.session.pipeline import Source
from traineta.session.workload import cuda, nvml
from traineta.session.workload.nvml import Card, Usage

GAP_S = 2.0
RECENT_SAMPLES = 15
NOTABLE_CHANGE = 0.05  # of the busy share
NOTABLE_RIVALRY = 0.1  # the share of a run from which it has been beside a rival
HOST_PID_NAMESPACE = 0xEFFFFFFC  # its inode, which Linux fixes


@dataclass(frozen=True)
class CardUse:
    """The use of a job's cards, at one moment or on average."""

    name: str
    busy: float | None
    rivals: int


class CardWatch:
    """Samples the cards of a process and its descendants, once any of those is on one."""

    def __init__(self, pid: int, has_just_begun: bool) -> None:
        self._pid = pid
        self._has_just_begun = has_just_begun
        self._devices: list[Card] | None = None
        self._visible_uuids: set[str] = set()
        self._own_pids = {pid}
        self._earlier_pids: set[int] = set()  # that were on a card before the job
        self._earlier_rivals: set[int] = set()  # those of them whose card was busy
        self._recent: deque[CardUse] = deque(maxlen=RECENT_SAMPLES)
        self._samples = 0
        self._samples_with_rivals = 0
        self._most_rivals = 0
        self._busy_sum = 0.0
        self._task: PeriodicTask | None = None

    def start(self, guard: Guard) -> None:
        """Goes on sampling in a thread, since a driver may hang. With no driver it does nothing."""
        if nvml.HAS_DRIVER:
            self._task = PeriodicTask("read the GPU's use", guard, self.sample, 0.0)

    def close(self) -> None:
        """Ends the thread."""
        if self._task:
            self._task.close()

    def sample(self) -> float:
        """Asks the driver once, and gives the seconds until the next time."""
        if self._devices is None:
            self._devices = self._first_look()
        usages = [nvml.usage(device) for device in self._devices]
        listed_pids = {pid for usage in usages for pid in usage.pids}
        self._own_pids |= set(filter(self._descends, listed_pids - self._own_pids))
        use = self._use_by_pids(usages)
        if use is None and _is_in_a_container():
            use = self._use_by_arrival(usages)
        if use:
            self._samples_with_rivals += bool(use.rivals)
            self._most_rivals = max(self._most_rivals, use.rivals)
            self._busy_sum += use.busy or 0.0
            self._samples += 1
            self._recent.append(use)
        return GAP_S

    @property
    def lately(self) -> CardUse | None:
        """The use over the latest samples."""
        uses = list(self._recent)
        if not uses:
            return None
        shares = [use.busy for use in uses if use.busy is not None]
        rivals = median_low(use.rivals for use in uses)
        return CardUse(uses[-1].name, fmean(shares) if shares else None, rivals)

    @property
    def overall(self) -> CardUse | None:
        """The use over all the time that the job has been on a card."""
        lately = self.lately
        if lately is None:
            return None
        busy = None if lately.busy is None else self._busy_sum / self._samples
        had_rivals = self._samples_with_rivals > NOTABLE_RIVALRY * self._samples
        return CardUse(lately.name, busy, self._most_rivals if had_rivals else 0)

    def as_met(self, conditions: Conditions) -> Conditions:
        """The conditions with the rivalry that the job has met, in place of the expected one."""
        use = self.overall
        return replace(conditions, has_rival=bool(use.rivals) if use else None)

    def _first_look(self) -> list[Card]:
        """Gives the devices to sample, and notes who is on them ahead of the job."""
        cards = nvml.cards()
        self._visible_uuids = {card.uuid for card in cuda.visible(cards)}
        devices = [device for card in cards for device in card.slices or [card]]
        if self._has_just_begun:
            for usage in map(nvml.usage, devices):
                self._earlier_pids |= usage.pids
                if cuda.is_taken(usage):
                    self._earlier_rivals |= usage.pids
        return devices

    def _descends(self, pid: int) -> bool:
        with contextlib.suppress(psutil.Error):
            return any(parent.pid == self._pid for parent in psutil.Process(pid).parents())
        return False

    def _use_by_pids(self, usages: list[Usage]) -> CardUse | None:
        """The use of the cards that list a process of the job."""
        own = [usage for usage in usages if usage.pids & self._own_pids]
        other_pids = {pid for usage in own for pid in usage.pids} - self._own_pids
        return self._use_of(own, other_pids)

    def _use_by_arrival(self, usages: list[Usage]) -> CardUse | None:
        """The use where pids are another namespace's: whoever came after the start may be the job.

        With newcomers on only some of several cards, nothing tells which the job has.
        """
        visible = [usage for usage in usages if usage.card.uuid in self._visible_uuids]
        if all(usage.pids - self._earlier_pids for usage in visible):
            return self._use_of(visible, self._earlier_pids)
        return None

    def _use_of(self, usages: list[Usage], other_pids: set[int]) -> CardUse | None:
        if not usages:
            return None
        rivals: set[int] = set()
        for usage in usages:
            working_pids = usage.working_pids
            if working_pids is None:
                working_pids = frozenset(self._earlier_rivals)
            rivals |= usage.pids & working_pids & other_pids
        name = ", ".join(dict.fromkeys(usage.card.name for usage in usages))
        shares = [usage.busy for usage in usages if usage.busy is not None]
        return CardUse(name, fmean(shares) if shares else None, len(rivals))


class CardSource(Source):
    """Gives an event when the cards' use has changed, and a last one for the whole run."""

    def __init__(self, watch: CardWatch) -> None:
        self._watch = watch

    def poll(self, state: RunState) -> Iterator[events.Event]:
        use = self._watch.lately
        if use and _is_news(use, state.card):
            yield events.CardSeen(state.at, use.name, use.busy, use.rivals)

    def finish(self, state: RunState, ended: events.Ended) -> Iterator[events.Event]:
        use = self._watch.overall
        if use:
            yield events.CardSeen(ended.at, use.name, use.busy, use.rivals)


def _is_news(use: CardUse, seen: events.CardSeen | None) -> bool:
    if seen is None or (use.name, use.rivals) != (seen.name, seen.rivals):
        return True
    return abs((use.busy or 0.0) - (seen.busy or 0.0)) >= NOTABLE_CHANGE


def _is_in_a_container() -> bool:
    """Whether this process has other pids than the host's, which are those that NVML gives."""
    with contextlib.suppress(OSError):
        return Path("/proc/self/ns/pid").stat().st_ino != HOST_PID_NAMESPACE
    return False
