"""A list of runs in words, for `ls` and the dashboard alike."""

import math
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from traineta.forecast.forecast import later
from traineta.history.entry import Entry
from traineta.views import wording

if TYPE_CHECKING:  # a report needs no database
    from traineta.history.listing import Node


def run_row(entry: Entry) -> dict[str, str]:
    """A run's row, by column."""
    snapshot = entry.snapshot
    return {
        "id": short_id(entry),
        "name": f"{snapshot.name} ({snapshot.imported_from})"
        if snapshot.imported_from
        else snapshot.name,
        "state": state(entry),
        "done": progress(entry),
        "ends": _end(entry),
        "limit": _clock_time(entry.limit[0], entry.now) if entry.limit else "",
        "fits limit": "" if entry.fit_chance is None else wording.chance(entry.fit_chance),
        "job": snapshot.liveness.place.slurm_job or "",
        "nodes": hosts(entry),
    }


def node_row(node: "Node", now: float) -> dict[str, str]:
    """A node's row, by column."""
    moment = datetime.fromtimestamp(now).astimezone()
    free = wording.finish(node.free_in, moment, 0.0) if node.free_in else "busy, end not known"
    return {"node": node.name, "runs": str(node.runs), "free": free.removeprefix("ends about ")}


def short_id(entry: Entry) -> str:
    return entry.snapshot.run_id.rpartition("-")[2]


def state(entry: Entry) -> str:
    snapshot, text = entry.snapshot, entry.trouble or entry.state
    if snapshot.has_stopped_early and not snapshot.parts:
        text = "stopped early"
    if snapshot.imported_from:  # most logs do not say how their run ended
        return "imported" if entry.state == "abandoned" else f"{text}, imported"
    return f"{text}, damaged" if entry.is_live and snapshot.is_damaged else text


def position(entry: Entry) -> str:
    """Such as "fold 2 of 5, epoch 3 of ~30"."""
    snapshot = entry.snapshot
    text = f"{snapshot.unit} {math.ceil(snapshot.done):,}"
    if entry.is_live and snapshot.end and snapshot.end != snapshot.cap:
        text += f" of ~{snapshot.end:,.0f}"
    elif snapshot.cap:
        text += f" of {snapshot.cap:,}"
    if parts := snapshot.parts:
        job = wording.job_position(parts if entry.is_live else replace(parts, running=0))
        return f"{job}, {text}" if entry.is_live and parts.has_run else job
    return text


def progress(entry: Entry) -> str:
    """The position, after the percentage of a live run."""
    if entry.is_live and entry.snapshot.fraction is not None:
        return f"{math.floor(entry.snapshot.fraction * 100)}%, {position(entry)}"
    return position(entry)


def time_taken(entry: Entry) -> str:
    """Such as "1 h 18 min, resumed once". It is empty for a log with no times."""
    snapshot = entry.snapshot
    if not snapshot.is_timed or (snapshot.outcome and not entry.whole_s):
        return ""
    took = wording.duration(entry.whole_s)
    return f"{took}, {wording.resumes(len(snapshot.earlier_s))}" if snapshot.earlier_s else took


def hosts(entry: Entry) -> str:
    names, slowest = entry.snapshot.hosts, entry.snapshot.slowest
    text = ", ".join(names) if len(names) <= 3 else f"{names[0]}, {len(names) - 1} more"
    return f"{text} (slowest {slowest})" if slowest else text


def _end(entry: Entry) -> str:
    snapshot, now = entry.snapshot, datetime.fromtimestamp(entry.now).astimezone()
    if entry.is_overdue:
        return "overdue"
    if entry.remaining:
        text = wording.finish(entry.remaining, now, 0.0).removeprefix("ends about ")
        return f"{text}, later parts not counted" if snapshot.is_partial else text
    if entry.state == "running":
        return "not known yet"
    if not (took := time_taken(entry)):
        return "its log has no times"
    text = f"{_clock_time(snapshot.liveness.heard, entry.now)}, after {took}"
    return text if snapshot.outcome else f"last heard {text}"


def _clock_time(moment: float, now: float) -> str:
    beside = datetime.fromtimestamp(now).astimezone()
    return wording.clock_time(later(beside, moment - now), beside)
