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
        free_in = summary(self.free_in) if self.free_in else None
        return {"name": self.name, "runs": self.runs, "free_in": free_in}


@dataclass(frozen=True)
class Listing:
    """What `ls` and the dashboard show. `total` counts the runs that are left out, too."""

    runs: list[Entry]
    total: int
    nodes: list[Node]
    now: float

    def to_dict(self) -> dict[str, Any]:
        runs = [run.to_dict() for run in self.runs]
        nodes = [node.to_dict() for node in self.nodes]
        return {"runs": runs, "total": self.total, "nodes": nodes}


def list_runs(
    connection: sa.Connection, now: float, most: int | None, search: Search = EVERY_RUN
) -> Listing:
    """Lists every live run that the search finds, and then the others, up to `most`.

    A run that a later one has resumed is left out, unless it is still live.
    """
    # Rows that are not settled have no columns to search by, so they are searched here.
    unsettled = entries(connection, RUNS.c.ended.is_(None) & RUNS.c.is_listed, now)
    resumed = sa.select(RUNS.c.resumes).where(RUNS.c.resumes > "")
    resumed_ids = set(connection.scalars(resumed))
    matches = [
        entry
        for entry in unsettled
        if search.matches(entry) and (entry.is_live or entry.snapshot.run_id not in resumed_ids)
    ]

    is_shown = RUNS.c.is_listed & RUNS.c.run_id.not_in(resumed.correlate(None))
    is_match = is_shown & search.condition(now)
    settled_count = connection.scalar(sa.select(sa.func.count()).where(is_match)) or 0
    total = len(matches) + settled_count
    matches += entries(connection, is_match, now, most, search.order())

    matches = search.ordered(matches)
    if most is not None:
        live_count = sum(entry.is_live for entry in matches)
        matches = matches[: most + live_count]
    runs = search.ordered(_with_arrays_as_one(connection, matches, now))
    total -= sum(len(run.tasks) - 1 for run in runs if run.tasks)
    nodes = _nodes(entry for entry in unsettled if entry.is_live)
    return Listing(runs, max(total, len(runs)), nodes, now)


def _with_arrays_as_one(connection: sa.Connection, runs: list[Entry], now: float) -> list[Entry]:
    """The runs, with each array in the place of its first task that is listed."""
    lines = {array_of(run) or run.snapshot.run_id: run for run in runs}
    arrays = [key for key in lines if isinstance(key, tuple)]
    for array in arrays:
        array_id, _ = array
        is_task = RUNS.c.is_listed & RUNS.c.job.startswith(f"{array_id}_", autoescape=True)
        tasks = [task for task in entries(connection, is_task, now) if array_of(task) == array]
        if tasks:
            lines[array] = array_entry(tasks)
    return list(lines.values())


def entries(
    connection: sa.Connection,
    which: sa.ColumnElement[bool],
    now: float,
    most: int | None = None,
    order: sa.ColumnElement[Any] | None = None,
) -> list[Entry]:
    """The runs that meet a condition, the latest first. `order` says which `most` are chosen."""
    # The ids are chosen by an index alone, since rows are long.
    ids = sa.select(RUNS.c.run_id).where(which).order_by(order).limit(most)
    query = sa.select(RUNS.c.snapshot).where(RUNS.c.run_id.in_(ids.correlate(None)))
    snapshots = filter(None, (read_json(text, RunSnapshot) for text in connection.scalars(query)))
    in_order = sorted(snapshots, key=lambda snapshot: snapshot.liveness.began, reverse=True)
    return [entry_at(snapshot, now) for snapshot in in_order]


def with_id(connection: sa.Connection, run: str, now: float) -> list[Entry]:
    """The runs that have this id, or have it as the last part of theirs."""
    if not run.isprintable():
        return []
    has_id = (RUNS.c.run_id == run) | RUNS.c.run_id.endswith(f"-{run}", autoescape=True)
    return entries(connection, has_id, now)


def _nodes(live: Iterable[Entry]) -> list[Node]:
    """The machines that these runs are on, by name."""
    ends_by_host = defaultdict(list)
    for entry in live:
        ends = _seconds_to_end(entry)
        for host in entry.snapshot.hosts:
            ends_by_host[host].append(ends)
    nodes = []
    for host, ends_of_runs in sorted(ends_by_host.items()):
        likely, low, high = map(max, zip(*ends_of_runs, strict=True))
        free_in = Distribution([low, likely, high], likely) if high < math.inf else None
        nodes.append(Node(host, len(ends_of_runs), free_in))
    return nodes


def _seconds_to_end(entry: Entry) -> list[float]:
    """The likely, low and high time until a run ends or is killed; infinite where unknown."""
    # A limit that has passed has not killed the run.
    limit_s = entry.limit_left_s or math.inf
    if not entry.remaining or entry.is_overdue or entry.snapshot.uncounted:
        return [limit_s] * 3
    return [min(seconds, limit_s) for seconds in summary(entry.remaining).values()]
