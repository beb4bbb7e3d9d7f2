"""Slurm's job arrays: how many tasks one has, and how they stand."""

import contextlib
import re
from dataclasses import dataclass

from traineta.cluster import slurm
from traineta.errors import TrainetaError

_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9})(?::(\d{1,9}))?)?")
_WAITS = ("PENDING", "REQUEUED", "REQUEUE_HOLD")
_RUNS = ("RUNNING", "CONFIGURING", "SUSPENDED", "RESIZING")


@dataclass(frozen=True)
class ArraySize:
    """The number of an array's tasks, and how many of them its `%` lets run at once."""

    tasks: int
    throttle: int | None = None


@dataclass(frozen=True)
class Task:
    """A task that has begun. Its times are POSIX seconds."""

    job: str  # such as "1234_7"
    began: float
    ended: float | None
    has_completed: bool


@dataclass(frozen=True)
class ArrayState:
    """An array as of now."""

    name: str
    tasks: list[Task]
    waiting: int
    throttle: int | None


def array_size(option: str) -> ArraySize:
    """Of an --array such as "0-9%2" or "1,3,10-20:5"."""
    listed, _, throttle = option.partition("%")
    ranges = [found for it in listed.split(",") if (found := _RANGE.fullmatch(it))]
    if len(ranges) <= listed.count(",") or not (throttle or "0").isdecimal():
        raise TrainetaError("its --array is not in a form that Slurm takes; write it like 0-9%2")
    tasks = (range(int(it[1]), int(it[2] or it[1]) + 1, int(it[3] or 1) or 1) for it in ranges)
    return ArraySize(max(sum(map(len, tasks)), 1), int(throttle or 0) or None)


def query_array(job: str) -> ArrayState | None:
    """None for a job that is no array. Tasks that ended long ago are known to accounting alone."""
    lines = []
    with contextlib.suppress(slurm.SlurmError):
        lines += slurm.ask(
            "sacct", "-nPX", f"--jobs={job}", "--format=JobID,State,Start,End,JobName"
        ).splitlines()
    try:
        queued = slurm.ask(
            "squeue", "--noheader", "--states=all", "--jobs", job, "--format=%F_%K|%T|%S|%e|%j"
        )
    except slurm.SlurmError:
        if not lines:
            raise
        queued = ""
    rows = [it.split("|", 4) for it in (*lines, *queued.splitlines()) if it.count("|") >= 4]
    latest = {row[0]: row for row in rows if re.fullmatch(rf"{job}_\d+", row[0])}
    tasks = [
        Task(task, float(began), _end(state, ended), state == "COMPLETED")
        for task, state, began, ended, _ in latest.values()
        if began.isdecimal() and state not in _WAITS
    ]
    waiting = [
        array_size(found[1])
        for line in queued.splitlines()
        if (found := re.match(rf"{job}_\[?([\d,:%-]+)\]?\|({'|'.join(_WAITS)})\|", line))
    ]
    if not (tasks or waiting):
        return None
    throttle = max((it.throttle or 0 for it in waiting), default=0) or None
    return ArrayState(rows[-1][4], tasks, sum(it.tasks for it in waiting), throttle)


def _end(state: str, ended: str) -> float | None:
    return float(ended) if ended.isdecimal() and state not in _RUNS else None
