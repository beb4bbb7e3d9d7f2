"""All runs as they stand now, and when the nodes under them come free."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from traineta.distribution import Distribution, summary
from traineta.history.array_entries import array_entry, array_of
from traineta.history.database import RUNS
from traineta.history.entry import Entry, entry_at
from traineta.history.index import read_json
from traineta.history.search import Search
from traineta.history.snapshot import RunSnapshot

EVERY_RUN = Search()


@dataclass(frozen=True)
class Node:
    """A machine that live runs are on."""

    name: str
    runs: int
    free_in: Distribution | None  # once the last has ended or been killed, if that is known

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


def list_runs(
    connection: sa.Connection, now: float, most: int | None, search: Search = EVERY_RUN
) -> Listing:
    """Every live run that the search finds; then the others, up to `most`."""
    resumed = sa.select(RUNS.c.resumes).where(RUNS.c.resumes > "")
    is_shown = RUNS.c.is_listed & RUNS.c.run_id.not_in(resumed.correlate(None))
    unsettled = entries(connection, RUNS.c.ended.is_(None) & RUNS.c.is_listed, now)
    live, replaced = [it for it in unsettled if it.is_live], set(connection.scalars(resumed))
    found = [
        it
        for it in unsettled
        if search.matches(it) and (it.is_live or it.snapshot.run_id not in replaced)
    ]
    is_found = is_shown & search.condition(now)
    total = len(found) + (connection.scalar(sa.select(sa.func.count()).where(is_found)) or 0)
    found += entries(connection, is_found, now, most, search.order())
    shown = None if most is None else most + sum(it.is_live for it in found)
    found = search.ordered(found)[:shown]
    runs = search.ordered(_with_arrays_as_one(connection, found, now))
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
    connection: sa.Connection,
    which: sa.ColumnElement[bool],
    now: float,
    most: int | None = None,
    order: sa.ColumnElement[Any] | None = None,
) -> list[Entry]:
    """The first `most` in that order of the runs that meet the condition, the latest first."""
    ids = sa.select(RUNS.c.run_id).where(which).order_by(order).limit(most)  # by an index alone
    query = sa.select(RUNS.c.snapshot).where(RUNS.c.run_id.in_(ids.correlate(None)))
    snapshots = filter(None, (read_json(it, RunSnapshot) for it in connection.scalars(query)))
    in_order = sorted(snapshots, key=lambda it: it.liveness.began, reverse=True)
    return [entry_at(snapshot, now) for snapshot in in_order]


def with_id(connection: sa.Connection, run: str, now: float) -> list[Entry]:
    """The runs that have this id, or have it as the last part of theirs."""
    is_it = (RUNS.c.run_id == run) | RUNS.c.run_id.endswith(f"-{run}", autoescape=True)
    return entries(connection, is_it, now) if run.isprintable() else []


def _nodes(live: Iterable[Entry]) -> list[Node]:
    on_node = defaultdict(list)
    for entry in live:
        left = None if entry.is_overdue or entry.snapshot.is_partial else entry.remaining
        seconds = summary(left).values() if left else [math.inf] * 3
        limit_s = entry.limit_left_s or math.inf  # one that has passed has not killed it
        for host in entry.snapshot.hosts:
            on_node[host].append([min(it, limit_s) for it in seconds])
    nodes = []
    for host, runs in sorted(on_node.items()):
        likely, low, high = map(max, zip(*runs, strict=True))
        free_in = Distribution([low, likely, high], likely) if high < math.inf else None
        nodes.append(Node(host, len(runs), free_in))
    return nodes
