"""Slurm's job arrays: how many tasks one has, and how they stand."""

import contextlib
import re
from dataclasses import dataclass

from traineta.cluster import slurm
from traineta.errors import TrainetaError

# One entry of an --array, such as "7", "0-9" or "10-20:5".
_RANGE = re.compile(
    r"(?P<first>\d{1,9}) (?: -(?P<last>\d{1,9}) (?: :(?P<step>\d{1,9}) )? )?", re.VERBOSE
)
_WAITING_STATES = ("PENDING", "REQUEUED", "REQUEUE_HOLD")
_RUNNING_STATES = ("RUNNING", "CONFIGURING", "SUSPENDED", "RESIZING")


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
    """The size of an --array such as "0-9%2" or "1,3,10-20:5"."""
    listed, _, throttle = option.partition("%")
    throttle = throttle or "0"
    tasks = 0
    for entry in listed.split(","):
        match = _RANGE.fullmatch(entry)
        if not match or not throttle.isdecimal():
            raise TrainetaError(
                "its --array is not in a form that Slurm takes; write it like 0-9%2"
            )
        first = int(match["first"])
        last = int(match["last"] or first)
        step = max(int(match["step"] or 1), 1)
        tasks += len(range(first, last + 1, step))
    return ArraySize(max(tasks, 1), int(throttle) or None)


def query_array(job: str) -> ArrayState | None:
    """Asks Slurm how an array's tasks stand. None for a job that is no array."""
    accounted, queued = _listings(job)
    rows = [line.split("|", 4) for line in (*accounted, *queued) if line.count("|") >= 4]
    tasks = _begun_tasks(job, rows)
    waiting = _waiting_tasks(job, queued)
    if not tasks and not waiting:
        return None
    throttle = max((size.throttle for size in waiting if size.throttle), default=None)
    name = rows[-1][4]
    return ArrayState(name, tasks, sum(size.tasks for size in waiting), throttle)


def _listings(job: str) -> tuple[list[str], list[str]]:
    """The lines of accounting and of the queue, such as "1234_7|RUNNING|start|end|name".

    Tasks that ended long ago are known to accounting alone. Either may fail, but not both.
    """
    accounted = []
    with contextlib.suppress(slurm.SlurmError):
        accounted = slurm.ask(
            "sacct", "-nPX", f"--jobs={job}", "--format=JobID,State,Start,End,JobName"
        ).splitlines()
    try:
        queued = slurm.ask(
            "squeue", "--noheader", "--states=all", "--jobs", job, "--format=%F_%K|%T|%S|%e|%j"
        )
    except slurm.SlurmError:
        if not accounted:
            raise
        return accounted, []
    return accounted, queued.splitlines()


def _begun_tasks(job: str, rows: list[list[str]]) -> list[Task]:
    """The tasks that have begun, each by the last of its rows."""
    latest = {row[0]: row for row in rows if re.fullmatch(rf"{job}_\d+", row[0])}
    return [
        Task(task, float(began), _end(state, ended), state == "COMPLETED")
        for task, state, began, ended, _ in latest.values()
        if began.isdecimal() and state not in _WAITING_STATES
    ]


def _waiting_tasks(job: str, queued: list[str]) -> list[ArraySize]:
    """The size of each group of tasks that waits, from such as "1234_[3-9%2]|PENDING|..."."""
    sizes = []
    for line in queued:
        match = re.match(rf"{job}_\[?(?P<tasks>[\d,:%-]+)\]?\|(?P<state>\w+)\|", line)
        if match and match["state"] in _WAITING_STATES:
            sizes.append(array_size(match["tasks"]))
    return sizes


def _end(state: str, ended: str) -> float | None:
    """When a task ended. For one that runs, Slurm shows the end of its limit."""
    if ended.isdecimal() and state not in _RUNNING_STATES:
        return float(ended)
    return None
