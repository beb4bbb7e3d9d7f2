"""All runs as they stand now, and when the nodes under them come free."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

import sqlalchemy as sa

from traineta.distribution import Distribution, chance_within, summary
from traineta.forecast.forecast import later
from traineta.history.database import RUNS
from traineta.history.index import WAS_RESUMED, read_json
from traineta.history.snapshot import RunSnapshot

LIVE_STATES = ("running", "stalled")


@dataclass(frozen=True)
class Entry:
    """One run of a listing: its snapshot, and its state and time left as of `now`."""

    snapshot: RunSnapshot
    state: str  # an outcome, or else "running", "stalled", "died" or "damaged"
    remaining: Distribution | None
    now: float

    @property
    def is_live(self) -> bool:
        return self.state in LIVE_STATES

    @property
    def limit_left_s(self) -> float | None:
        killed = self.snapshot.liveness.killed
        return max(killed - self.now, 0.0) if killed and self.is_live else None

    @property
    def fit_chance(self) -> float | None:
        if self.remaining is None or self.limit_left_s is None:
            return None
        usable_s = self.limit_left_s - self.snapshot.liveness.signal_lead_s
        return chance_within(self.remaining, max(usable_s, 0.0))

    def to_dict(self) -> dict[str, Any]:
        snapshot, place = self.snapshot, self.snapshot.liveness.place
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
        }


@dataclass(frozen=True)
class Node:
    """A machine that live runs are on."""

    name: str
    runs: int
    free_in: Distribution | None  # once the last of them has ended, or has been killed

    def to_dict(self) -> dict[str, Any]:
        free_in = self.free_in and summary(self.free_in)
        return {"name": self.name, "runs": self.runs, "free_in": free_in}


@dataclass(frozen=True)
class Listing:
    """What `ls` and the dashboard show. `total` counts the runs that are left out, too."""

    runs: list[Entry]
    total: int
    nodes: list[Node]
    now: float

    def to_dict(self) -> dict[str, Any]:
        runs, nodes = [it.to_dict() for it in self.runs], [it.to_dict() for it in self.nodes]
        return {"runs": runs, "total": self.total, "nodes": nodes}


def list_runs(connection: sa.Connection, now: float, most: int | None) -> Listing:
    """Every live run, the next to end first; then the latest others, up to `most`."""
    shown = RUNS.c.is_listed & ~WAS_RESUMED
    unended = entries(connection, RUNS.c.is_listed & RUNS.c.outcome.is_(None), now)
    live = sorted(
        (it for it in unended if it.is_live),
        key=lambda it: it.remaining.estimate if it.remaining else math.inf,
    )
    ids = {it.snapshot.run_id for it in live}
    latest = entries(connection, shown, now, None if most is None else most + len(live))
    others = [it for it in latest if it.snapshot.run_id not in ids][:most]
    total = connection.scalar(sa.select(sa.func.count()).select_from(RUNS).where(shown)) or 0
    return Listing(live + others, max(total, len(live + others)), _nodes(live), now)


def entries(
    connection: sa.Connection, which: sa.ColumnElement[bool], now: float, most: int | None = None
) -> list[Entry]:
    """The runs that meet the condition `which`, the latest first."""
    query = sa.select(RUNS.c.snapshot).where(which).order_by(RUNS.c.started.desc()).limit(most)
    snapshots = (read_json(text, RunSnapshot) for text in connection.scalars(query))
    return [_entry(snapshot, now) for snapshot in snapshots if snapshot]


def with_id(connection: sa.Connection, run: str, now: float) -> list[Entry]:
    """The runs that have this id, or have it as the last part of theirs."""
    is_it = (RUNS.c.run_id == run) | RUNS.c.run_id.endswith(f"-{run}", autoescape=True)
    return entries(connection, is_it, now) if run.isprintable() else []


def _entry(snapshot: RunSnapshot, now: float) -> Entry:
    """A snapshot as of `now`. A run that has gone silent is not counted down."""
    state: str = snapshot.outcome or snapshot.liveness.life_at(now)
    if snapshot.is_damaged and state not in LIVE_STATES:
        state = "damaged"
    return Entry(snapshot, state, snapshot.remaining_at(now) if state == "running" else None, now)


def _nodes(live: Iterable[Entry]) -> list[Node]:
    on_node = defaultdict(list)
    for entry in live:
        seconds = summary(entry.remaining).values() if entry.remaining else [math.inf] * 3
        limit_s = math.inf if entry.limit_left_s is None else entry.limit_left_s
        for host in entry.snapshot.hosts:
            on_node[host].append([min(it, limit_s) for it in seconds])
    nodes = []
    for host, runs in sorted(on_node.items()):
        likely, low, high = map(max, zip(*runs, strict=True))
        free_in = Distribution([low, likely, high], likely) if high < math.inf else None
        nodes.append(Node(host, len(runs), free_in))
    return nodes


def _iso(moment: float, seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return later(datetime.fromtimestamp(moment, timezone.utc), seconds).isoformat(
        timespec="seconds"
    )
