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
    name = snapshot.name
    if snapshot.imported_from:
        name += f" ({snapshot.imported_from})"
    return {
        "id": short_id(entry),
        "name": name,
        "state": state(entry),
        "done": progress(entry),
        "ends": _end(entry),
        "limit": _clock_time(entry.limit[0], entry.now) if entry.limit else "",
        "fits limit": "" if entry.fit_chance is None else wording.chance(entry.fit_chance),
        "job": snapshot.liveness.place.slurm_job or "",
        "nodes": hosts(entry),
        "cause": cause(entry),
    }


def brief_run_row(entry: Entry) -> dict[str, str]:
    """A run's row for a narrow terminal. Its end is one time, with no range but any cause."""
    end = ", ".join(filter(None, (_brief_end(entry), cause(entry))))
    return run_row(entry) | {"ends": end, "cause": ""}


def node_row(node: "Node", now: float) -> dict[str, str]:
    """A node's row, by column."""
    moment = datetime.fromtimestamp(now).astimezone()
    free = wording.finish(node.free_in, moment, 0.0) if node.free_in else "busy, end not known"
    return {"node": node.name, "runs": str(node.runs), "free": free.removeprefix("ends about ")}


def short_id(entry: Entry) -> str:
    """The last part of a run's id, such as "9f3c2a71"."""
    return entry.snapshot.run_id.rpartition("-")[2]


def state(entry: Entry) -> str:
    """The state to show, such as "running", "will miss" or "finished, imported"."""
    snapshot = entry.snapshot
    text = entry.trouble or entry.state
    if snapshot.has_stopped_early and not snapshot.parts:
        text = "stopped early"
    if snapshot.divergence and not entry.is_live:
        text += ", diverged"
    if snapshot.imported_from:
        # Most logs do not say how their run ended, so it only seems abandoned.
        return "imported" if entry.state == "abandoned" else f"{text}, imported"
    if entry.is_live and snapshot.is_damaged:
        return f"{text}, damaged"
    return text


def cause(entry: Entry) -> str:
    """Why a run ended badly, such as "RuntimeError". It is empty if that is not on record."""
    error = entry.snapshot.error or ""
    is_told_by_the_state = entry.state == "pruned" or error == "KeyboardInterrupt"
    return "" if entry.is_live or is_told_by_the_state else error


def position(entry: Entry) -> str:
    """Where a run stands, such as "fold 2 of 5, epoch 3 of ~30"."""
    snapshot = entry.snapshot
    text = f"{snapshot.unit} {math.ceil(snapshot.done):,}"
    if entry.is_live and snapshot.end and snapshot.end != snapshot.cap:
        text += f" of ~{snapshot.end:,.0f}"
    elif snapshot.cap:
        text += f" of {snapshot.cap:,}"
    parts = snapshot.parts
    if not parts:
        return text
    if not entry.is_live:
        parts = replace(parts, running=0)
    job = wording.job_position(parts)
    failed_count = sum(task.mishap == "failed" for task in entry.tasks)
    if failed_count:
        job += f", {failed_count:,} failed"
    if not entry.is_live:
        return job
    return f"{job}, {text}" if parts.has_run else job


def progress(entry: Entry) -> str:
    """The position, after the percentage of a live run."""
    if entry.is_live and entry.snapshot.fraction is not None:
        return f"{math.floor(entry.snapshot.fraction * 100)}%, {position(entry)}"
    return position(entry)


def time_taken(entry: Entry) -> str:
    """The time so far, such as "1 h 18 min, resumed once". A log with no times has none."""
    snapshot = entry.snapshot
    if not snapshot.is_timed or (snapshot.outcome and not entry.whole_s):
        return ""
    text = wording.duration(entry.whole_s)
    if snapshot.earlier_s:
        text += f", {wording.resumes(len(snapshot.earlier_s))}"
    return text


def hosts(entry: Entry) -> str:
    """A run's machines, such as "node1, 7 more (slowest node4)"."""
    names = entry.snapshot.hosts
    slowest = entry.snapshot.slowest
    text = ", ".join(names) if len(names) <= 3 else f"{names[0]}, {len(names) - 1} more"
    return f"{text} (slowest {slowest})" if slowest else text


def _end(entry: Entry) -> str:
    """When a run will end, or when it did."""
    snapshot = entry.snapshot
    now = datetime.fromtimestamp(entry.now).astimezone()
    if entry.is_overdue:
        return "overdue"
    if entry.remaining and snapshot.uncounted:
        return f"{wording.at_least(entry.remaining)}, {wording.not_counted(snapshot.uncounted)}"
    if entry.remaining:
        return wording.finish(entry.remaining, now, 0.0).removeprefix("ends about ")
    if entry.state == "running":
        return "not known yet"
    if entry.state == "stalled":
        return f"silent for {wording.duration(entry.silence_s)}"
    duration = time_taken(entry)
    if not duration:
        return "its log has no times"
    text = f"{_clock_time(snapshot.liveness.heard, entry.now)}, after {duration}"
    return text if snapshot.outcome else f"last heard {text}"


def _brief_end(entry: Entry) -> str:
    snapshot = entry.snapshot
    if entry.remaining and not entry.is_overdue:
        if snapshot.uncounted:
            return wording.at_least(entry.remaining)
        return _clock_time(entry.now + entry.remaining.estimate, entry.now)
    if entry.is_live or not time_taken(entry):
        return _end(entry)
    heard = _clock_time(snapshot.liveness.heard, entry.now)
    return heard if snapshot.outcome else f"last heard {heard}"


def _clock_time(moment: float, now: float) -> str:
    beside = datetime.fromtimestamp(now).astimezone()
    return wording.clock_time(later(beside, moment - now), beside)
