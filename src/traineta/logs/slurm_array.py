"""A Slurm array as one job: Slurm tells how its tasks stand, and their logs when they will end."""

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from traineta.cluster.arrays import ArrayState, Task, query_array
from traineta.distribution import Distribution
from traineta.errors import TrainetaError
from traineta.forecast.state.events import PartState
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.history.part_rows import PartRow, PartRows
from traineta.logs.find import Log
from traineta.logs.owners import ASKED_EVERY_S, SlurmOwner
from traineta.logs.readers.reader import NothingYetError
from traineta.logs.running import run_of
from traineta.logs.sources.base import header_for
from traineta.logs.sources.part_table import PartTableSource
from traineta.logs.watching import WatchedRun
from traineta.loops.overrides import Overrides

MOST_WATCHED = 8  # running tasks whose logs are read


class SlurmArray(PartTableSource):
    """The tasks of an array, as its parts."""

    def __init__(self, job: str, array: ArrayState, given: Overrides) -> None:
        super().__init__(replace(header_for(Path()), name=array.name), given)
        self._job = job
        self._runs: dict[str, WatchedRun] = {}

    def liveness(self, state: RunState) -> Liveness:
        """The array counts as heard just now, since Slurm has answered for it."""
        return Liveness(self._table.began, time.time(), None)

    @property
    def _gap_s(self) -> float:
        return ASKED_EVERY_S

    def _read(self) -> PartRows:
        array = query_array(self._job)
        if array is None or not array.tasks:
            raise NothingYetError(f"no task of the array {self._job} has begun")
        running = [task.job for task in array.tasks if task.ended is None]
        watched = running[:MOST_WATCHED]
        time_left = {job: self._time_left(job) for job in watched}
        self._runs = {job: run for job, run in self._runs.items() if job in watched}
        rows = [_row(task, time_left.get(task.job)) for task in array.tasks]
        return PartRows("task", rows, len(rows) + array.waiting, most_workers=array.throttle)

    def _time_left(self, job: str) -> Distribution | None:
        """The time that one task has left, by its own output or journal, or None."""
        with contextlib.suppress(OSError, TrainetaError):
            if job not in self._runs:
                given = replace(self._given, parts=None)
                # A log in the array's folder may be another task's.
                self._runs[job] = run_of(
                    SlurmOwner(job), given, to_the_end=False, searches_folders=False
                )
            run = self._runs[job]
            run.poll(to_the_end=False)
            return run.result(time.time()).status.forecast.remaining
        return None


def _row(task: Task, left: Distribution | None) -> PartRow:
    state: PartState = "finished" if task.has_completed else "failed"
    return PartRow(task.began, task.ended, state, left=left)


def array_run(job: str, array: ArrayState, given: Overrides) -> WatchedRun:
    """The whole array as one watched run, as far as it has come."""
    log = Log(Path(f"job {job}"), lambda _, given: SlurmArray(job, array, given), time.time())
    run = WatchedRun(log, given)
    run.poll(to_the_end=True)
    return run
