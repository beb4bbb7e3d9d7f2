"""A list of runs in words, for `ls` and the dashboard alike."""

import math
from dataclasses import replace
from datetime import datetime

from traineta.history.entry import Entry
from traineta.history.listing import Node
from traineta.views import wording


def run_row(entry: Entry) -> dict[str, str]:
    """A run's row, by column."""
    snapshot = entry.snapshot
    return {
        "id": snapshot.run_id.rpartition("-")[2],
        "name": snapshot.name,
        "state": _state(entry),
        "done": _progress(entry),
        "ends": _end(entry),
        "fits limit": "" if entry.fit_chance is None else wording.chance(entry.fit_chance),
        "job": snapshot.liveness.place.job or "",
        "nodes": _hosts(entry),
    }


def will_miss(entry: Entry) -> bool:
    """Whether the run is more likely than not to be killed by its time limit."""
    return entry.fit_chance is not None and entry.fit_chance < 0.5


def node_row(node: Node, now: float) -> dict[str, str]:
    """A node's row, by column."""
    moment = datetime.fromtimestamp(now).astimezone()
    free = wording.finish(node.free_in, moment, 0.0) if node.free_in else "not known"
    return {"node": node.name, "runs": str(node.runs), "free": free.removeprefix("ends about ")}


def _state(entry: Entry) -> str:
    state = "will miss" if will_miss(entry) else entry.state
    return f"{state}, damaged" if entry.is_live and entry.snapshot.is_damaged else state


def _progress(entry: Entry) -> str:
    snapshot = entry.snapshot
    text = f"{snapshot.unit} {math.ceil(snapshot.done):,}"
    if entry.is_live and snapshot.end and snapshot.end != snapshot.cap:
        text += f" of ~{snapshot.end:,.0f}"
    elif snapshot.cap:
        text += f" of {snapshot.cap:,}"
    if parts := snapshot.parts:
        job = wording.job_position(parts if entry.is_live else replace(parts, running=0))
        text = f"{job}, {text}" if entry.is_live and parts.has_run else job
    if entry.is_live and snapshot.fraction is not None:
        return f"{math.floor(snapshot.fraction * 100)}%, {text}"
    return text


def _end(entry: Entry) -> str:
    snapshot, now = entry.snapshot, datetime.fromtimestamp(entry.now).astimezone()
    if entry.remaining:
        return wording.finish(entry.remaining, now, 0.0).removeprefix("ends about ")
    if entry.state == "running":
        return "not known yet"
    heard = wording.clock_time(datetime.fromtimestamp(snapshot.liveness.heard).astimezone(), now)
    text = f"{heard}, after {wording.duration(snapshot.elapsed_s)}"
    return text if snapshot.outcome else f"last heard {text}"


def _hosts(entry: Entry) -> str:
    hosts, slowest = entry.snapshot.hosts, entry.snapshot.slowest
    text = ", ".join(hosts) if len(hosts) <= 3 else f"{hosts[0]}, {len(hosts) - 1} more"
    return f"{text} (slowest {slowest})" if slowest else text
