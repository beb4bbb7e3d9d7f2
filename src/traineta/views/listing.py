"""A list of runs in words, for `ls` and the dashboard alike."""

import math
from datetime import datetime

from traineta.history.listing import Entry, Node
from traineta.views import wording


def run_row(entry: Entry) -> dict[str, str]:
    snapshot, now = entry.snapshot, datetime.fromtimestamp(entry.now).astimezone()
    stops_early = entry.is_live and snapshot.end and snapshot.end != snapshot.cap
    end = (
        f" of ~{snapshot.end:,.0f}"
        if stops_early
        else f" of {snapshot.cap:,}"
        if snapshot.cap
        else ""
    )
    done = f"{snapshot.unit} {math.ceil(snapshot.done):,}{end}"
    if entry.remaining:
        when = wording.finish(entry.remaining, now, 0.0).removeprefix("ends about ")
    elif entry.state == "running":
        when = "not known yet"
    else:
        heard = wording.clock_time(
            datetime.fromtimestamp(snapshot.liveness.heard).astimezone(), now
        )
        when = f"{heard}, after {wording.duration(snapshot.elapsed_s)}"
        when = when if snapshot.outcome else f"last heard {when}"
    if entry.is_live and snapshot.fraction is not None:
        done = f"{math.floor(snapshot.fraction * 100)}%, {done}"
    hosts = (
        snapshot.hosts
        if len(snapshot.hosts) <= 3
        else [snapshot.hosts[0], f"{len(snapshot.hosts) - 1} more"]
    )
    return {
        "id": snapshot.run_id.rpartition("-")[2],
        "name": snapshot.name,
        "state": "will miss" if will_miss(entry) else entry.state,
        "done": done,
        "ends": when,
        "fits limit": "" if entry.fit_chance is None else wording.chance(entry.fit_chance),
        "job": snapshot.liveness.place.job or "",
        "nodes": ", ".join(hosts) + (f" (slowest {snapshot.slowest})" if snapshot.slowest else ""),
    }


def will_miss(entry: Entry) -> bool:
    return entry.fit_chance is not None and entry.fit_chance < 0.5


def node_row(node: Node, now: float) -> dict[str, str]:
    moment = datetime.fromtimestamp(now).astimezone()
    free = wording.finish(node.free_in, moment, 0.0) if node.free_in else "not known"
    return {"node": node.name, "runs": str(node.runs), "free": free.removeprefix("ends about ")}
