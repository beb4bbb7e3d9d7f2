"""One line of a listing: a run, a job or an array, as of now."""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from functools import cached_property
from typing import Any, ClassVar, Literal

from traineta.distribution import Distribution, summary
from traineta.forecast.forecast import later
from traineta.forecast.limit import MISSES_BELOW, chance_to_fit
from traineta.forecast.status import LimitKind
from traineta.history.snapshot import RunSnapshot
from traineta.history.unread import unread_of

LIVE_STATES = ("running", "stalled")
LATE_S = 5.0
LONGEST_LAG_S = 600.0  # an index that is further behind is not being kept

Mishap = Literal["failed", "stalled", "diverged"]
TaskTrouble = Literal["task failed", "task stalled", "task diverged"]
Trouble = Literal["stalled", "diverged", "past its limit", "will miss", "overdue"] | TaskTrouble
_TASK_TROUBLES: dict[Mishap, TaskTrouble] = {
    "failed": "task failed",
    "stalled": "task stalled",
    "diverged": "task diverged",
}


@dataclass(frozen=True)
class Entry:
    """One run of a listing: its snapshot, and its state and time left as of `now`."""

    MISHAPS: ClassVar = ("died", "failed", "damaged")
    RECENT_S: ClassVar = 86400.0

    snapshot: RunSnapshot
    # An outcome, or else "pruned", "running", "stalled", "died" or "damaged". A watched log
    # that is over, with nothing to say how it went, has "ended".
    state: str
    remaining: Distribution | None
    now: float
    tasks: tuple["Entry", ...] = ()  # of an array, those that have begun

    @property
    def is_live(self) -> bool:
        return self.state in LIVE_STATES

    @property
    def silence_s(self) -> float:
        """The time since its last progress."""
        return self.now - self.snapshot.liveness.silent_since

    @property
    def mishap(self) -> Mishap | None:
        """What has gone wrong with the run itself, whatever its limits."""
        if self.state == "stalled":
            return "stalled"
        if not self.is_live and self.state not in ("finished", "pruned", "abandoned"):
            return "failed"
        return "diverged" if self.snapshot.divergence else None

    @property
    def whole_s(self) -> float:
        """The time that it has taken, with that of the runs that it resumes."""
        return self.snapshot.elapsed_s + sum(self.snapshot.earlier_s)

    @property
    def limit_left_s(self) -> float | None:
        """The time until a live run is killed, if it has a limit."""
        killed = self.snapshot.liveness.killed
        if not (killed and self.is_live):
            return None
        return max(killed - self.now, 0.0)

    @property
    def limit(self) -> tuple[float, LimitKind] | None:
        """By when a live run should have ended, in POSIX seconds, and what sets that."""
        if not self.is_live:
            return None
        liveness = self.snapshot.liveness
        limits: list[tuple[float, LimitKind]] = []
        if liveness.killed:
            kind: LimitKind = "Slurm limit" if liveness.place.slurm_job else "time limit"
            limits.append((liveness.killed - liveness.signal_lead_s, kind))
        if self.snapshot.deadline:
            limits.append((self.snapshot.deadline, "deadline"))
        return min(limits, default=None)

    @cached_property
    def fit_chance(self) -> float | None:
        """The chance that it ends within its limit. For an array, that of its least likely task."""
        if self.tasks:
            chances = [task.fit_chance for task in self.tasks if task.fit_chance is not None]
            return min(chances, default=None)
        if self.remaining is None or self.limit is None:
            return None
        return chance_to_fit(self.remaining, self.limit[0] - self.now, self.snapshot.uncounted)

    @property
    def is_overdue(self) -> bool:
        """Whether it runs on after its forecast end, or beyond its cap."""
        snapshot = self.snapshot
        if self.state != "running" or snapshot.uncounted or not snapshot.remaining_s:
            return False
        forecast_end = snapshot.liveness.heard + snapshot.remaining_s[-1]
        if self.now > forecast_end + LATE_S:
            return True
        return not snapshot.parts and snapshot.done > (snapshot.cap or math.inf)

    @cached_property
    def trouble(self) -> Trouble | None:
        """What is wrong with a live run."""
        if self.state == "stalled":
            return "stalled"
        if not self.is_live:
            return None
        if self.snapshot.divergence:
            return "diverged"
        mishaps_of_tasks = {task.mishap for task in self.tasks}
        for mishap, trouble in _TASK_TROUBLES.items():
            if mishap in mishaps_of_tasks:
                return trouble
        if self.limit and self.limit[0] <= self.now:
            return "past its limit"
        if self.fit_chance is not None and self.fit_chance < MISSES_BELOW:
            return "will miss"
        return "overdue" if self.is_overdue else None

    @property
    def needs_attention(self) -> bool:
        """Whether it is in trouble, or has ended badly of late."""
        if self.trouble:
            return True
        is_recent = self.snapshot.liveness.heard > self.now - self.RECENT_S
        return is_recent and self.state in self.MISHAPS

    def to_dict(self) -> dict[str, Any]:
        """The entry as `traineta ls --json` gives it."""
        snapshot = self.snapshot
        place = snapshot.liveness.place
        record: dict[str, Any] = {
            "id": snapshot.run_id,
            "name": snapshot.name,
            "state": self.state,
            "trouble": self.trouble,
            "user": place.user or None,
            "job": place.slurm_job,
            "nodes": snapshot.hosts,
            "slowest_node": snapshot.slowest,
            "started": _iso(snapshot.liveness.began, 0),
            "last_heard": _iso(snapshot.liveness.heard, 0),
            "unit": snapshot.unit,
            "done": snapshot.done,
            "cap": snapshot.cap,
            "fraction": snapshot.fraction,
            "stop": snapshot.stop,
            "remaining": summary(self.remaining) if self.remaining else None,
            "finish": _iso(self.now, self.remaining.estimate if self.remaining else None),
            "uncounted": snapshot.uncounted,
            "limit": _iso(self.now, self.limit_left_s),
            "fit_chance": self.fit_chance,
        }
        if snapshot.parts:
            record["parts"] = {"done": snapshot.parts.done, "total": snapshot.parts.total}
        if self.tasks:
            record["tasks"] = [task.to_dict() for task in self.tasks]
        return record


def entry_at(snapshot: RunSnapshot, now: float) -> Entry:
    """A snapshot as of `now`. A run that has gone silent is not counted down."""
    state: str = snapshot.outcome or _state_with_no_end(snapshot, now)
    if snapshot.is_pruned:
        state = "pruned"
    if snapshot.is_damaged and state not in LIVE_STATES:
        state = "damaged"
    remaining = snapshot.remaining_at(now) if state == "running" else None
    return Entry(snapshot, state, remaining, now)


def _state_with_no_end(snapshot: RunSnapshot, now: float) -> str:
    """The state of a run whose end is not in the index, which may lag behind its journal."""
    liveness = snapshot.liveness
    # The process is asked first: one that has gone by now has written its end by now, if ever.
    life = liveness.life_at(now)
    unread = None if life == "running" else unread_of(snapshot)
    if unread is None:
        return life
    heard = liveness.began + unread.heard_at
    if unread.ended:
        # It is shown as running until its last position is indexed too.
        return "running" if now < heard + LONGEST_LAG_S else unread.ended.outcome
    progressed = liveness.silent_since
    if unread.progressed_at is not None:
        progressed = liveness.began + unread.progressed_at
    return replace(liveness, heard=heard, progressed=progressed).life_at(now)


def _iso(moment: float, seconds: float | None) -> str | None:
    """The time that many seconds after a POSIX moment, in ISO 8601."""
    if seconds is None:
        return None
    start = datetime.fromtimestamp(moment, timezone.utc)
    return later(start, seconds).isoformat(timespec="seconds")
