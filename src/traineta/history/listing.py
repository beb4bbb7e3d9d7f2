"""All runs as they stand now, and when the nodes under them come free."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from traineta.distribution import Distribution, summary
from traineta.history.arrays import array_entry, array_of
from traineta.history.database import RUNS
from traineta.history.entry import Entry, entry_at
from traineta.history.index import WAS_RESUMED, read_json
from traineta.history.snapshot import RunSnapshot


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
    live = [it for it in unended if it.is_live]
    ids = {it.snapshot.run_id for it in live}
    latest = entries(connection, shown, now, None if most is None else most + len(live))
    others = [it for it in latest if it.snapshot.run_id not in ids][:most]
    total = connection.scalar(sa.select(sa.func.count()).select_from(RUNS).where(shown)) or 0
    runs = _with_arrays_as_one(connection, live + others, now)
    runs.sort(key=lambda it: (not it.is_live, it.remaining.estimate if it.remaining else math.inf))
    total -= sum(len(it.tasks) - 1 for it in runs if it.tasks)
    return Listing(runs, max(total, len(runs)), _nodes(live), now)


def _with_arrays_as_one(connection: sa.Connection, runs: list[Entry], now: float) -> list[Entry]:
    """Each array in the place of its first task that is listed."""
    by_array = {array_of(it) or it.snapshot.run_id: it for it in runs}
    for key in [it for it in by_array if isinstance(it, tuple)]:
        is_task = RUNS.c.is_listed & RUNS.c.job.startswith(f"{key[0]}_", autoescape=True)
        tasks = [it for it in entries(connection, is_task, now) if array_of(it) == key]
        by_array[key] = array_entry(tasks) if tasks else by_array[key]
    return list(by_array.values())


def entries(
    connection: sa.Connection, which: sa.ColumnElement[bool], now: float, most: int | None = None
) -> list[Entry]:
    """The runs that meet the condition `which`, the latest first."""
    query = sa.select(RUNS.c.snapshot).where(which).order_by(RUNS.c.started.desc()).limit(most)
    snapshots = (read_json(text, RunSnapshot) for text in connection.scalars(query))
    return [entry_at(snapshot, now) for snapshot in snapshots if snapshot]


def with_id(connection: sa.Connection, run: str, now: float) -> list[Entry]:
    """The runs that have this id, or have it as the last part of theirs."""
    is_it = (RUNS.c.run_id == run) | RUNS.c.run_id.endswith(f"-{run}", autoescape=True)
    return entries(connection, is_it, now) if run.isprintable() else []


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
