"""One line of a listing: a run, a job or an array, as of now."""

from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from traineta.distribution import Distribution, chance_within, summary
from traineta.forecast.forecast import later
from traineta.history.snapshot import RunSnapshot

LIVE_STATES = ("running", "stalled")


@dataclass(frozen=True)
class Entry:
    """One run of a listing: its snapshot, and its state and time left as of `now`."""

    snapshot: RunSnapshot
    state: str  # an outcome, or else "pruned", "running", "stalled", "died" or "damaged"
    remaining: Distribution | None
    now: float
    tasks: tuple["Entry", ...] = ()  # of an array, those that have begun

    @property
    def is_live(self) -> bool:
        return self.state in LIVE_STATES

    @property
    def limit_left_s(self) -> float | None:
        killed = self.snapshot.liveness.killed
        return max(killed - self.now, 0.0) if killed and self.is_live else None

    @property
    def fit_chance(self) -> float | None:
        if self.tasks:  # the limit is each task's own
            return min(
                (it.fit_chance for it in self.tasks if it.fit_chance is not None), default=None
            )
        if self.remaining is None or self.limit_left_s is None:
            return None
        usable_s = self.limit_left_s - self.snapshot.liveness.signal_lead_s
        return chance_within(self.remaining, max(usable_s, 0.0))

    def to_dict(self) -> dict[str, Any]:
        snapshot, place = self.snapshot, self.snapshot.liveness.place
        parts = snapshot.parts and {"done": snapshot.parts.done, "total": snapshot.parts.total}
        return {
            "id": snapshot.run_id,
            "name": snapshot.name,
            "state": self.state,
            "user": place.user or None,
            "job": place.job,
            "nodes": snapshot.hosts,
            "slowest_node": snapshot.slowest,
            "started": _iso(snapshot.liveness.began, 0),
            "last_heard": _iso(snapshot.liveness.heard, 0),
            "unit": snapshot.unit,
            "done": snapshot.done,
            "cap": snapshot.cap,
            "fraction": snapshot.fraction,
            "stop": snapshot.stop,
            "remaining": self.remaining and summary(self.remaining),
            "finish": _iso(self.now, self.remaining.estimate if self.remaining else None),
            "limit": _iso(self.now, self.limit_left_s),
            "fit_chance": self.fit_chance,
            **({"parts": parts} if parts else {}),
            **({"tasks": [it.to_dict() for it in self.tasks]} if self.tasks else {}),
        }


def entry_at(snapshot: RunSnapshot, now: float) -> Entry:
    """A snapshot as of `now`. A run that has gone silent is not counted down."""
    state: str = snapshot.outcome or snapshot.liveness.life_at(now)
    state = "pruned" if snapshot.is_pruned else state
    if snapshot.is_damaged and state not in LIVE_STATES:
        state = "damaged"
    return Entry(snapshot, state, snapshot.remaining_at(now) if state == "running" else None, now)


def _iso(moment: float, seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return later(datetime.fromtimestamp(moment, timezone.utc), seconds).isoformat(
        timespec="seconds"
    )
