"""All runs as they stand now, and when the nodes under them come free."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from traineta.distribution import Distribution, summary
from traineta.history.array_entries import array_entry, array_of, job_key
from traineta.history.database import RUNS
from traineta.history.entry import Entry, entry_at
from traineta.history.index import BATCH, read_json
from traineta.history.search import Search
from traineta.history.snapshot import RunSnapshot

EVERY_RUN = Search()
MOST_MISHAPS = 100  # unless more ended runs than that are asked for
_IN_NEED = Search(state="attention")
_RESUMED_IDS = sa.select(RUNS.c.resumes).where(RUNS.c.resumes > "")
_IS_SHOWN = RUNS.c.is_listed & RUNS.c.run_id.not_in(_RESUMED_IDS.correlate(None))

Array = tuple[str, str]  # as `array_of` gives it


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
    """What `ls` and the dashboard show.

    `runs` are those that the search finds, and `total` counts the ones that are left out, too.
    The rest is of all runs, whatever the search.
    """

    runs: list[Entry]
    total: int
    nodes: list[Node]
    now: float
    live: list[Entry] = field(default_factory=list)
    attention: list[Entry] = field(default_factory=list)
    mishaps_left_out: int = 0  # of `attention`

    def to_dict(self) -> dict[str, Any]:
        runs = [run.to_dict() for run in self.runs]
        nodes = [node.to_dict() for node in self.nodes]
        return {"runs": runs, "total": self.total, "nodes": nodes}


def list_runs(
    connection: sa.Connection, now: float, most: int | None, search: Search = EVERY_RUN
) -> Listing:
    """Lists the runs that the search finds: all that are live or need attention, and `most` others.

    A run that a later one has resumed is left out, unless it is still live.
    """
    # Rows that are not settled have no columns to search by, so they are searched here.
    unsettled = _unsettled(connection, now)
    live = [entry for entry in unsettled if entry.is_live]
    most_mishaps = None if most is None else max(most, MOST_MISHAPS)
    mishaps, mishaps_left_out = _settled(connection, _IN_NEED, now, most_mishaps)
    in_need = [entry for entry in unsettled if entry.needs_attention] + mishaps

    matches = [entry for entry in unsettled if search.matches(entry)]
    settled, left_out = _settled(connection, search, now, most)
    matches = search.ordered(matches + settled)
    total = len(matches) + left_out
    if most is not None:
        live_count = sum(entry.is_live for entry in matches)
        matches = matches[: most + live_count]
    matches += filter(search.matches, in_need)

    watched = live + in_need + _tasks_of_open_arrays(connection, now)
    arrays = _array_entries(connection, watched + matches, now)
    lines = _lines(watched, arrays)
    pressing = [line for line in lines if line.is_live or line.needs_attention]
    matches += filter(search.matches, pressing)
    runs = search.ordered(_lines(matches, arrays))
    # An array counts once, however many of its tasks were found.
    total -= sum(sum(map(search.matches, run.tasks)) - 1 for run in runs if run.tasks)
    return Listing(
        runs=runs,
        total=max(total, len(runs)),
        nodes=_nodes(live),
        now=now,
        live=[line for line in pressing if line.is_live],
        attention=search.ordered([line for line in pressing if line.needs_attention]),
        mishaps_left_out=mishaps_left_out,
    )


def _unsettled(connection: sa.Connection, now: float) -> list[Entry]:
    """The runs that are live or may be heard from again, without dead ones that were resumed."""
    runs = entries(connection, RUNS.c.ended.is_(None) & RUNS.c.is_listed, now)
    resumed_ids = set(connection.scalars(_RESUMED_IDS))
    return [run for run in runs if run.is_live or run.snapshot.run_id not in resumed_ids]


def _settled(
    connection: sa.Connection, search: Search, now: float, most: int | None
) -> tuple[list[Entry], int]:
    """The first settled runs that a search finds, and how many more there are."""
    is_match = search.condition(now) & _IS_SHOWN
    if most is None:
        return entries(connection, is_match, now), 0
    ids = sa.select(RUNS.c.run_id).where(is_match).order_by(search.order()).limit(most)
    chosen_ids = connection.scalars(ids).all()
    runs = _with_ids(connection, chosen_ids, now)
    if len(chosen_ids) < most:
        return runs, 0
    count = connection.scalar(sa.select(sa.func.count()).where(is_match)) or 0
    return runs, max(count - most, 0)


def _tasks_of_open_arrays(connection: sa.Connection, now: float) -> list[Entry]:
    """One task of each array that has ended some of its tasks of late, and not all.

    Such an array may be between two tasks, or have been cancelled, and no task's row tells that.
    """
    is_recent = RUNS.c.ended > now - Entry.RECENT_S
    is_task = RUNS.c.job.is_not(None) & RUNS.c.job.contains("_", autoescape=True) & RUNS.c.is_listed
    query = sa.select(RUNS.c.job, RUNS.c.run_id).where(is_recent, is_task)
    ids_by_array: dict[str, dict[str, str]] = defaultdict(dict)
    for slurm_job, run_id in connection.execute(query):
        ids_by_array[slurm_job.partition("_")[0]][slurm_job] = run_id
    ended_counts = {max(ids.values()): len(ids) for ids in ids_by_array.values()}
    tasks = []
    for task in _with_ids(connection, list(ended_counts), now):
        if ended_counts[task.snapshot.run_id] < (task.snapshot.liveness.place.array_tasks or 0):
            tasks.append(task)
    return tasks


def _with_ids(connection: sa.Connection, ids: Sequence[str], now: float) -> list[Entry]:
    runs = []
    for first in range(0, len(ids), BATCH):
        runs += entries(connection, RUNS.c.run_id.in_(ids[first : first + BATCH]), now)
    return runs


def _array_entries(connection: sa.Connection, runs: list[Entry], now: float) -> dict[Array, Entry]:
    """The line of each array that any of these runs is a task of."""
    tasks: dict[Array, list[Entry]] = {array: [] for array in filter(None, map(array_of, runs))}
    prefixes = list({f"{array_id}_" for array_id, _ in tasks})
    for first in range(0, len(prefixes), BATCH):
        batch = prefixes[first : first + BATCH]
        is_task = sa.or_(*(RUNS.c.job.startswith(prefix, autoescape=True) for prefix in batch))
        for task in entries(connection, RUNS.c.is_listed & RUNS.c.job.is_not(None) & is_task, now):
            array = array_of(task)
            if array in tasks:
                tasks[array].append(task)
    return {array: array_entry(its_tasks) for array, its_tasks in tasks.items() if its_tasks}


def _lines(runs: list[Entry], arrays: dict[Array, Entry]) -> list[Entry]:
    """Each of the runs once, with an array in the place of its tasks."""
    lines = {}
    for run in runs:
        array = array_of(run)
        line = arrays.get(array, run) if array else run
        lines[job_key(line)] = line
    return list(lines.values())


def entries(connection: sa.Connection, which: sa.ColumnElement[bool], now: float) -> list[Entry]:
    """The runs that meet a condition, the latest first."""
    # The ids are chosen by an index alone, since rows are long.
    ids = sa.select(RUNS.c.run_id).where(which)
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
