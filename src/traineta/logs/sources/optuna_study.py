"""An Optuna study that any number of machines work on, as its storage shows it."""

import math
import statistics
import time
from dataclasses import replace
from pathlib import Path

from traineta.forecast.state import events
from traineta.history.part_rows import PartRow, PartRows
from traineta.logs.readers import optuna_storage
from traineta.logs.readers.optuna_storage import Trial
from traineta.logs.readers.reader import NothingYetError
from traineta.logs.sources.base import header_for
from traineta.logs.sources.part_table import PartTableSource
from traineta.loops.overrides import Overrides
from traineta.portable.part_counter import plain_value

# A trial that has run so many times the longest was left behind by a worker that was killed.
STALE_FACTOR = 5
LEAST_STALE_S = 60.0
# After so many times the usual trial with none at work, a new sitting begins.
PAUSE_FACTOR = 3
LEAST_PAUSE_S = 60.0
_STATES: dict[str, events.PartState] = {"PRUNED": "pruned", "FAIL": "failed"}


class OptunaStudy(PartTableSource):
    """The latest study in a storage. Its time is counted from its last long pause."""

    def __init__(self, path: Path, given: Overrides) -> None:
        super().__init__(replace(header_for(Path()), name="study"), given)
        self._path = path
        self._read()

    def _read(self) -> PartRows:
        study, study_count = optuna_storage.latest_study(self._path)
        trials = study.trials if study else []
        begun = [trial for trial in trials if trial.began]
        timed = _without_lost(begun) or begun
        rows = _without_stale([_row(trial) for trial in timed])
        if study is None or not rows:
            storage = optuna_storage.without_login(self._path)
            raise NothingYetError(f"{storage} has no study with a trial that has begun")
        self.started = replace(self.started, name=study.name)
        self.notes = []
        if study_count > 1:
            self.notes.append(f"of {study_count} studies, {study.name} is the latest")
        sitting = _last_sitting(rows)
        done_before = study.ended_before + len(begun) - len(timed) + len(rows) - len(sitting)
        total = self._given.parts
        if total is None and study.grid_points:
            total = study.grid_points + sum(not trial.is_on_grid for trial in trials)
            self.notes.append(f"it tries all {study.grid_points:,} points of its grid (--parts)")
        return PartRows("trial", sitting, total, done_before)


def _without_lost(trials: list[Trial]) -> list[Trial]:
    """The trials, but for those that were failed long after their worker had died.

    Their heartbeats show that, or else a time far beyond that of any trial which did not fail.
    """
    durations_s = _durations_s([_row(trial) for trial in trials if trial.state != "FAIL"])
    longest_s = max(STALE_FACTOR * max(durations_s, default=math.inf), LEAST_STALE_S)

    def is_lost(trial: Trial) -> bool:
        if trial.state != "FAIL" or not (trial.began and trial.ended):
            return False
        return trial.was_lost or trial.ended - trial.began > longest_s

    return [trial for trial in trials if not is_lost(trial)]


def _row(trial: Trial) -> PartRow:
    assert trial.began
    state = _STATES.get(trial.state, "finished")
    return PartRow(trial.began, trial.ended, state, plain_value(trial.value), trial.params)


def _durations_s(rows: list[PartRow]) -> list[float]:
    return [row.ended - row.began for row in rows if row.ended]


def _without_stale(rows: list[PartRow]) -> list[PartRow]:
    """The trials, but for those that a killed worker left running.

    Of a study that has stopped, the last trials stay, so that it shows as stalled.
    """
    durations_s = _durations_s(rows)
    if not durations_s:
        return rows
    last_change_at = max(row.ended or row.began for row in rows)
    heard_at = min(last_change_at, time.time())
    stale_before = heard_at - max(STALE_FACTOR * max(durations_s), LEAST_STALE_S)
    return [row for row in rows if row.ended or row.began >= stale_before]


def _last_sitting(rows: list[PartRow]) -> list[PartRow]:
    """The trials since the study's last long pause, in the order in which they began."""
    rows = sorted(rows, key=lambda row: row.began)
    usual_s = statistics.median(_durations_s(rows) or [0.0])
    long_pause_s = max(PAUSE_FACTOR * usual_s, LEAST_PAUSE_S)
    first = 0
    busy_until = rows[0].began
    for index, row in enumerate(rows):
        if row.began - busy_until > long_pause_s:
            first = index
        ended = row.ended or row.began + usual_s
        busy_until = max(busy_until, ended)
    return rows[first:]
