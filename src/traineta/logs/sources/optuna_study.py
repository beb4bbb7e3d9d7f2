"""An Optuna study that any number of machines work on, as its storage shows it."""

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
STALE_FACTOR, LEAST_STALE_S = 5, 60.0
PAUSE_FACTOR, LEAST_PAUSE_S = 3, 60.0  # with no trial at work, after which a new sitting begins
_STATES: dict[str, events.PartState] = {"PRUNED": "pruned", "FAIL": "failed"}


class OptunaStudy(PartTableSource):
    """The latest study in a storage. Its time is counted from its last long pause."""

    def __init__(self, path: Path, given: Overrides) -> None:
        super().__init__(replace(header_for(Path()), name="study"), given)
        self._path = path
        self._read()

    def _read(self) -> PartRows:
        study, studies = optuna_storage.latest_study(self._path)
        rows = _without_stale([_row(it) for it in study.trials if it.began] if study else [])
        if study is None or not rows:
            shown = optuna_storage.without_login(self._path)
            raise NothingYetError(f"{shown} has no study with a trial that has begun")
        self.started = replace(self.started, name=study.name)
        self.notes = [f"of {studies} studies, {study.name} is the latest"] if studies > 1 else []
        sitting = _last_sitting(rows)
        earlier = study.ended_before + len(rows) - len(sitting)
        return PartRows("trial", sitting, self._given.parts, earlier)


def _row(trial: Trial) -> PartRow:
    assert trial.began
    state, value = _STATES.get(trial.state, "finished"), plain_value(trial.value)
    return PartRow(trial.began, trial.ended, state, value, trial.params)


def _without_stale(rows: list[PartRow]) -> list[PartRow]:
    """Of a study that has stopped, the last trials stay, so that it shows as stalled."""
    longest_s = max((it.ended - it.began for it in rows if it.ended), default=None)
    if longest_s is None:
        return rows
    heard = min(max(it.ended or it.began for it in rows), time.time())
    since = heard - max(STALE_FACTOR * longest_s, LEAST_STALE_S)
    return [it for it in rows if it.ended or it.began >= since]


def _last_sitting(rows: list[PartRow]) -> list[PartRow]:
    rows, first = sorted(rows, key=lambda it: it.began), 0
    usual_s = statistics.median([it.ended - it.began for it in rows if it.ended] or [0.0])
    busy_until = rows[0].began
    for place, row in enumerate(rows):
        if row.began - busy_until > max(PAUSE_FACTOR * usual_s, LEAST_PAUSE_S):
            first = place
        busy_until = max(busy_until, row.ended or row.began + usual_s)
    return rows[first:]
