"""Slurm's job arrays: how many tasks one has, and how they stand."""

import re
import time
from dataclasses import dataclass, replace

from traineta.cluster import slurm
from traineta.cluster.job_records import (
    ASKED_EVERY_S,
    JobRecord,
    accounted_records,
    is_forgotten,
    job_records,
)
from traineta.errors import TrainetaError, logger

# One entry of an --array, such as "7", "0-9" or "10-20:5".
_RANGE = re.compile(
    r"(?P<first>\d{1,9}) (?: -(?P<last>\d{1,9}) (?: :(?P<step>\d{1,9}) )? )?", re.VERBOSE
)


@dataclass(frozen=True)
class ArraySize:
    """The number of an array's tasks, and how many of them its `%` lets run at once."""

    tasks: int
    throttle: int | None = None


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


class Array:
    """How an array's tasks stand. It asks Slurm once a minute, in one call.

    It remembers the tasks that the controller forgets, so accounting is needed only for those
    that were forgotten unseen. A job that is no array has no tasks.
    """

    def __init__(self, job: str) -> None:
        self.job = job
        self.name = f"job {job}"
        self.tasks: dict[str, JobRecord] = {}  # those that have begun, by ids such as "1234_7"
        self.waiting = 0
        self.throttle: int | None = None
        self._ask_slurm(is_first=True)

    @property
    def size(self) -> int:
        return len(self.tasks) + self.waiting

    def refresh(self) -> None:
        """Asks Slurm again if its last answer is old. On a failure that answer stands."""
        if time.monotonic() - self._asked_at < ASKED_EVERY_S:
            return
        try:
            self._ask_slurm(is_first=False)
        except slurm.SlurmError as error:
            logger.debug("assumed that the array is as it was, since %s", error)

    def _ask_slurm(self, is_first: bool) -> None:
        self._asked_at = time.monotonic()
        try:
            records = job_records(self.job)
        except slurm.SlurmError as error:
            if not is_forgotten(error):
                raise
            records = []
        records = [record for record in records if record.facts.get("ArrayJobId") == self.job]
        size_before = self.size
        waiting = [record.facts["ArrayTaskId"] for record in records if record.is_waiting]
        self.waiting = sum(array_size(tasks).tasks for tasks in waiting)
        for record in records:
            self.throttle = int(record.facts.get("ArrayTaskThrottle", 0)) or None
            self._note(record)

        listed = {record.job for record in records}
        open_tasks = {job for job, task in self.tasks.items() if not task.has_ended}
        lost = open_tasks - listed
        if is_first or lost or self.size < size_before:
            self._recall(lost, listed)

    def _recall(self, lost: set[str], listed: set[str]) -> None:
        """Asks accounting for the ends of tasks that the controller no longer lists."""
        for job in lost:
            self.tasks[job] = replace(self.tasks[job], lost_at=time.time())
        for record in accounted_records(self.job):
            if record.has_ended and record.job not in listed:
                self._note(record)

    def _note(self, record: JobRecord) -> None:
        self.name = record.facts.get("JobName", self.name)
        if record.began is None:
            # It may have been requeued.
            self.tasks.pop(record.job, None)
        elif re.fullmatch(rf"{self.job}_\d+", record.job):
            self.tasks[record.job] = record
