"""A Slurm array as one job: Slurm tells how its tasks stand, and their logs when they will end."""

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from traineta.cluster.arrays import ArrayState, Task, query_array
from traineta.distribution import Distribution
from traineta.errors import TrainetaError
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

MOST_WATCHED = 8


class SlurmArray(PartTableSource):
    """The tasks of an array, as its parts."""

    def __init__(self, job: str, array: ArrayState, given: Overrides) -> None:
        super().__init__(replace(header_for(Path()), name=array.name), given)
        self._job = job
        self._runs: dict[str, WatchedRun] = {}

    def liveness(self, state: RunState) -> Liveness:
        """Slurm has just said that it lives."""
        return Liveness(self._table.began, time.time(), None)

    @property
    def _gap_s(self) -> float:
        return ASKED_EVERY_S

    def _read(self) -> PartRows:
        array = query_array(self._job)
        if array is None or not array.tasks:
            raise NothingYetError(f"no task of the array {self._job} has begun")
        running = [it.job for it in array.tasks if it.ended is None][:MOST_WATCHED]
        left = {task: self._time_left(task) for task in running}
        self._runs = {task: run for task, run in self._runs.items() if task in running}
        rows = [_row(it, left.get(it.job)) for it in array.tasks]
        return PartRows("task", rows, len(rows) + array.waiting, most_workers=array.throttle)

    def _time_left(self, task: str) -> Distribution | None:
        """By its own output or journal. A log in the array's folder may be another task's."""
        with contextlib.suppress(OSError, TrainetaError):
            if task not in self._runs:
                given = replace(self._given, parts=None)
                self._runs[task] = run_of(SlurmOwner(task), given, False, searches_folders=False)
            self._runs[task].poll(to_the_end=False)
            return self._runs[task].result(time.time()).status.forecast.remaining
        return None


def _row(task: Task, left: Distribution | None) -> PartRow:
    return PartRow(
        task.began, task.ended, "finished" if task.has_completed else "failed", left=left
    )


def array_run(job: str, array: ArrayState, given: Overrides) -> WatchedRun:
    """The whole array, as far as it has come."""
    log = Log(Path(f"job {job}"), lambda _, given: SlurmArray(job, array, given), time.time())
    run = WatchedRun(log, given)
    run.poll(to_the_end=True)
    return run
