"""The three places where MLflow keeps runs: a folder, an SQLite file and a tracking server.

The first two are read directly, and only read: MLflow's client would migrate an older database.
"""

import contextlib
import math
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from traineta.history.tail import FileTail
from traineta.logs.readers.reader import LogError, read_settings
from traineta.logs.readers.text import read_start

FOLDER_STATUSES = {"3": "FINISHED", "4": "FAILED", "5": "KILLED"}
MOST_RUNS, ASKED_EVERY_S, LONGEST_PARAMETER = 1000, 5.0, 1000
RUN_ID = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True, order=True)
class Point:
    """One logged value."""

    at_ms: int
    step: int
    name: str
    value: float


@dataclass(frozen=True)
class RunFacts:
    """What a store tells of a run, apart from its values."""

    status: str
    parameters: dict[str, str]


class StoredRun(Protocol):
    """One run in a store."""

    def facts(self) -> RunFacts: ...

    def new_points(self) -> list[Point]:
        """Those that were logged since the last call, in any order."""


class FolderRun:
    """A run's folder within `mlruns`, which has a file for each metric and each parameter."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._tails: dict[Path, FileTail] = {}

    def facts(self) -> RunFacts:
        status = read_settings(self._folder / "meta.yaml").get("status")
        files = _files_by_name(self._folder / "params")
        parameters = {name: read_start(file, LONGEST_PARAMETER) for name, file in files.items()}
        return RunFacts(FOLDER_STATUSES.get(str(status), "RUNNING"), parameters)

    def new_points(self) -> list[Point]:
        points = []
        for name, file in _files_by_name(self._folder / "metrics").items():
            for line in self._tails.setdefault(file, FileTail(file)).lines():
                try:
                    at_ms, value, step = [*line.split(), b"0"][:3]
                    points.append(Point(int(at_ms), int(step), name, float(value)))
                except ValueError:
                    raise LogError(f"{file} is not as MLflow writes it") from None
        return points


def _files_by_name(folder: Path) -> dict[str, Path]:
    return {it.relative_to(folder).as_posix(): it for it in folder.rglob("*") if it.is_file()}


class DatabaseRun:
    """A run in an SQLite store."""

    def __init__(self, database: Path, run_id: str) -> None:
        self._database, self._run_id = database, run_id
        self._last_row = 0

    def facts(self) -> RunFacts:
        found = self._ask("select status from runs where run_uuid = ?")
        if not found:
            raise LogError(f"{self._database} has no run {self._run_id}")
        return RunFacts(
            found[0][0], dict(self._ask("select key, value from params where run_uuid = ?"))
        )

    def new_points(self) -> list[Point]:
        columns = "rowid, timestamp, step, key, value, is_nan"
        rows = self._ask(
            f"select {columns} from metrics where run_uuid = ? and rowid > ?", self._last_row
        )
        self._last_row = max((row[0] for row in rows), default=self._last_row)
        return [
            Point(at, step, name, math.nan if is_nan else it)
            for _, at, step, name, it, is_nan in rows
        ]

    def _ask(self, query: str, *values: object) -> list[Any]:
        return _query(self._database, query, self._run_id, *values)


def runs_in_database(database: Path) -> dict[str, float]:
    """Those that have logged a value, each with when it last did, in POSIX seconds."""
    query = """select run_uuid, max(timestamp) / 1000.0
        from latest_metrics join runs using (run_uuid)
        where lifecycle_stage = 'active' group by run_uuid"""
    return dict(_query(database, query))


def _query(database: Path, query: str, *values: object) -> list[Any]:
    try:
        with contextlib.closing(
            sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)
        ) as connection:
            return connection.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise LogError(f"{database} cannot be read as MLflow's store ({error})") from error


class ServerRun:
    """A run on a tracking server, which is asked only now and then."""

    def __init__(self, url: str, run_id: str) -> None:
        self._client, self._run_id = _client(url), run_id
        self._counts: dict[str, int] = {}  # of the points that were given, by name
        self._asked_at = -math.inf
        self._run: Any = None

    def facts(self) -> RunFacts:
        return RunFacts(self._run.info.status, self._run.data.params)

    def new_points(self) -> list[Point]:
        if time.monotonic() - self._asked_at < ASKED_EVERY_S:
            return []
        points = []
        with _asking():
            self._run, self._asked_at = self._client.get_run(self._run_id), time.monotonic()
            for name in (it for it in self._run.data.metrics if not it.startswith("system/")):
                history = self._client.get_metric_history(self._run_id, name)
                found = sorted(Point(it.timestamp, it.step, name, it.value) for it in history)
                points += found[self._counts.get(name, 0) :]
                self._counts[name] = len(found)
        return points


def runs_on_server(url: str, experiment: str | None) -> dict[str, float]:
    """The latest runs that have logged a value, each with when it began, in POSIX seconds."""
    client = _client(url)
    with _asking():
        experiments = (
            [experiment] if experiment else [it.experiment_id for it in client.search_experiments()]
        )
        runs = client.search_runs(experiments, max_results=MOST_RUNS)
    return {run.info.run_id: (run.info.start_time or 0) / 1000 for run in runs if run.data.metrics}


def _client(url: str) -> Any:
    """MLflow's own, which knows the user's token or password. By default it retries for minutes."""
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    try:
        from mlflow import MlflowClient
    except ImportError:
        raise LogError(
            "a tracking server needs MLflow's client: pip install mlflow-skinny"
        ) from None
    return MlflowClient(url)


@contextlib.contextmanager
def _asking() -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:  # its message may be a whole page, and shows the URL
        raise LogError(
            f"the MLflow server gave no run ({error.error_code}); check the URL and the login"
        ) from None
