"""A list of runs in words, for `ls` and the dashboard alike."""

import math
from datetime import datetime

from traineta.history.listing import Entry, Node
from traineta.views import wording


def run_row(entry: Entry) -> dict[str, str]:
    card, now = entry.card, datetime.fromtimestamp(entry.now).astimezone()
    stops_early = entry.is_live and card.end and card.end != card.cap
    end = f" of ~{card.end:,.0f}" if stops_early else f" of {card.cap:,}" if card.cap else ""
    done = f"{card.unit} {math.ceil(card.done):,}{end}"
    if entry.remaining:
        when = wording.finish(entry.remaining, now, 0.0).removeprefix("ends about ")
    elif entry.state == "running":
        when = "not known yet"
    else:
        heard = wording.clock_time(datetime.fromtimestamp(card.vitals.heard).astimezone(), now)
        when = f"{heard}, after {wording.duration(card.elapsed_s)}"
        when = when if card.outcome else f"last heard {when}"
    if entry.is_live and card.fraction is not None:
        done = f"{math.floor(card.fraction * 100)}%, {done}"
    hosts = card.hosts if len(card.hosts) <= 3 else [card.hosts[0], f"{len(card.hosts) - 1} more"]
    return {
        "id": card.run_id.rpartition("-")[2],
        "name": card.name,
        "state": "will miss" if will_miss(entry) else entry.state,
        "done": done,
        "ends": when,
        "fits limit": "" if entry.fit_chance is None else wording.chance(entry.fit_chance),
        "job": card.vitals.place.job or "",
        "nodes": ", ".join(hosts) + (f" (slowest {card.slowest})" if card.slowest else ""),
    }


def will_miss(entry: Entry) -> bool:
    return entry.fit_chance is not None and entry.fit_chance < 0.5


def node_row(node: Node, now: float) -> dict[str, str]:
    moment = datetime.fromtimestamp(now).astimezone()
    free = wording.finish(node.free_in, moment, 0.0) if node.free_in else "not known"
    return {"node": node.name, "runs": str(node.runs), "free": free.removeprefix("ends about ")}
