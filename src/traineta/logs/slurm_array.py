"""A Slurm array as one job: Slurm tells how its tasks stand, and their logs when they will end."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from traineta.cluster.arrays import Array
from traineta.cluster.job_records import JobRecord
from traineta.distribution import Distribution
from traineta.errors import TrainetaError
from traineta.forecast.state.events import Event, PartState
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.history.part_rows import PartRow, PartRows
from traineta.logs.find import Log
from traineta.logs.owners import TaskOwner
from traineta.logs.readers.reader import NothingYetError
from traineta.logs.running import run_of
from traineta.logs.sources.base import header_for
from traineta.logs.sources.part_table import PartTableSource
from traineta.logs.watching import WatchedRun
from traineta.loops.overrides import Overrides

READ_EVERY_S = 5.0  # the tasks' logs; Slurm is asked less often
MOST_WATCHED = 8  # running tasks whose logs are read


class SlurmArray(PartTableSource):
    """The tasks of an array, as its parts."""

    def __init__(self, array: Array, given: Overrides) -> None:
        super().__init__(replace(header_for(Path()), name=array.name), given)
        self._array = array
        self._runs: dict[str, WatchedRun] = {}

    def poll(self, state: RunState) -> Iterator[Event]:
        yield from super().poll(state)
        tasks = self._array.tasks.values()
        lost_count = sum(task.lost_at is not None for task in tasks)
        if self.outcome and any(task.has_failed for task in tasks):
            self.outcome = "failed"
        elif self.outcome and lost_count:
            self.outcome = None
        if lost_count:
            self.why_no_outcome = (
                f"Slurm no longer lists the array, and has kept no end for {lost_count} of its "
                "tasks, so only their output can tell whether they succeeded."
            )

    def liveness(self, state: RunState) -> Liveness:
        """The array counts as heard just now while Slurm lists a task, and then as long silent."""
        is_listed = self._table.running or self._array.waiting or self.outcome
        return Liveness(self._table.began, time.time() if is_listed else 0.0, None)

    @property
    def _gap_s(self) -> float:
        return READ_EVERY_S

    def _read(self) -> PartRows:
        array = self._array
        array.refresh()
        if not array.tasks:
            raise NothingYetError(f"no task of the array {array.job} has begun")
        running = [job for job, task in array.tasks.items() if not task.has_ended]
        watched = running[:MOST_WATCHED]
        time_left = {job: self._time_left(job) for job in watched}
        self._runs = {job: run for job, run in self._runs.items() if job in watched}
        rows = [_row(task, time_left.get(job)) for job, task in array.tasks.items()]
        return PartRows("task", rows, array.size, most_workers=array.throttle)

    def _time_left(self, job: str) -> Distribution | None:
        """The time that one task has left, by its own output or journal, or None."""
        with contextlib.suppress(OSError, TrainetaError):
            if job not in self._runs:
                given = replace(self._given, parts=None)
                # A log in the array's folder may be another task's.
                self._runs[job] = run_of(
                    TaskOwner(self._array, job), given, to_the_end=False, searches_folders=False
                )
            run = self._runs[job]
            run.poll(to_the_end=False)
            return run.result(time.time()).status.forecast.remaining
        return None


def _row(task: JobRecord, left: Distribution | None) -> PartRow:
    assert task.began is not None
    state: PartState = "failed" if task.has_failed else "finished"
    return PartRow(task.began, task.ended, state, left=left)


def array_run(array: Array, given: Overrides) -> WatchedRun:
    """The whole array as one watched run, as far as it has come."""
    log = Log(Path(f"job {array.job}"), lambda _, given: SlurmArray(array, given), 0.0)
    run = WatchedRun(log, given)
    run.poll(to_the_end=True)
    return run
