"""The three places where MLflow keeps runs: a folder, an SQLite file and a tracking server.

The first two are read directly, and only read: MLflow's client would migrate an older database.
"""

import contextlib
import math
import os
import re
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from traineta.history.tail import FileTail
from traineta.logs.readers.reader import LogError, read_settings
from traineta.logs.readers.text import read_start

FOLDER_STATUSES = {"3": "FINISHED", "4": "FAILED", "5": "KILLED"}
MOST_RUNS = 1000
ASKED_EVERY_S = 5.0
LONGEST_PARAMETER = 1000  # bytes
PAGE_POINTS = 25_000  # the most that a server gives at once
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
    logged_at_ms: int = 0  # of its latest value, where that may not have been given as a point


def is_own(name: str) -> bool:
    """Whether the training logs a metric. MLflow samples the system's even while that hangs."""
    return not name.startswith("system/")


class StoredRun(Protocol):
    """One run in a store."""

    def facts(self) -> RunFacts:
        """The run's status and parameters. Call it after `new_points`."""

    def new_points(self) -> list[Point]:
        """The points that were logged since the last call, in any order."""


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
            tail = self._tails.setdefault(file, FileTail(file))
            for line in tail.lines():
                try:
                    points.append(_point_in(line, name))
                except ValueError:
                    raise LogError(f"{file} is not as MLflow writes it") from None
        return points


def _point_in(line: bytes, name: str) -> Point:
    """The point in a line such as "1700000000000 0.41 3". With no third field its step is 0."""
    at_ms, value, *rest = line.split()
    step = int(rest[0]) if rest else 0
    return Point(int(at_ms), step, name, float(value))


def _files_by_name(folder: Path) -> dict[str, Path]:
    """The files under a folder, by their paths within it, since a name may have slashes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {file.relative_to(folder).as_posix(): file for file in files}


class DatabaseRun:
    """A run in an SQLite store."""

    def __init__(self, database: Path, run_id: str) -> None:
        self._database = database
        self._run_id = run_id
        self._last_row = 0

    def facts(self) -> RunFacts:
        statuses = self._select("select status from runs where run_uuid = ?")
        if not statuses:
            raise LogError(f"{self._database} has no run {self._run_id}")
        parameters = self._select("select key, value from params where run_uuid = ?")
        return RunFacts(statuses[0][0], dict(parameters))

    def new_points(self) -> list[Point]:
        query = """select rowid, timestamp, step, key, value, is_nan
            from metrics where run_uuid = ? and rowid > ?"""
        rows = self._select(query, self._last_row)
        self._last_row = max((row[0] for row in rows), default=self._last_row)
        return [
            Point(at_ms, step, name, math.nan if is_nan else value)
            for _, at_ms, step, name, value, is_nan in rows
        ]

    def _select(self, query: str, *values: object) -> list[Any]:
        """The rows of a query whose first parameter is this run's id."""
        return _query(self._database, query, self._run_id, *values)


def runs_in_database(database: Path) -> dict[str, float]:
    """The runs that have logged a value, each with when it last did, in POSIX seconds."""
    query = """select run_uuid, max(timestamp) / 1000.0
        from latest_metrics join runs using (run_uuid)
        where lifecycle_stage = 'active' group by run_uuid"""
    return dict(_query(database, query))


def _query(database: Path, query: str, *values: object) -> list[Any]:
    read_only = f"{database.absolute().as_uri()}?mode=ro"
    try:
        with contextlib.closing(sqlite3.connect(read_only, uri=True)) as connection:
            return connection.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise LogError(f"{database} cannot be read as MLflow's store ({error})") from error


class ServerRun:
    """A run on a tracking server, which is asked only now and then.

    Until it is told which metrics to follow, it gives only the latest point of each.
    """

    def __init__(self, url: str, run_id: str) -> None:
        self._client = _client(url)
        self._run_id = run_id
        self._followed: Sequence[str] | None = None
        self._histories: dict[str, _History] = {}
        self._latest: dict[str, Point] = {}  # by name
        self._asked_at = -math.inf
        self._run: Any = None

    def follow(self, names: Sequence[str]) -> None:
        """Gives the whole history of these metrics from now on, or with none named, of all."""
        self._followed = names

    def facts(self) -> RunFacts:
        logged_at_ms = max((point.at_ms for point in self._latest.values()), default=0)
        return RunFacts(self._run.info.status, self._run.data.params, logged_at_ms)

    def new_points(self) -> list[Point]:
        if time.monotonic() - self._asked_at < ASKED_EVERY_S:
            return []
        with _server_errors_as_log_errors():
            self._run = self._client.get_run(self._run_id)
            self._asked_at = time.monotonic()
            metrics = self._run.data.to_proto().metrics
            self._latest = {
                metric.key: _point_of(metric) for metric in metrics if is_own(metric.key)
            }
            if self._followed is None:
                return list(self._latest.values())
            fetched = {name: self._history(name).fetch() for name in self._names_to_fetch()}
        # They count as given only now, since any request may have failed.
        return [
            point
            for name, points in fetched.items()
            for point in self._history(name).extend(points, self._version_of(name))
        ]

    def _names_to_fetch(self) -> list[str]:
        """The followed metrics that have changed. The others are only of use at a new check."""
        changed = [
            name
            for name in self._followed or self._latest
            if name in self._latest and self._version_of(name) != self._history(name).version
        ]
        if self._followed and self._followed[0] not in changed:
            return []
        return changed

    def _version_of(self, name: str) -> object:
        """What changes with a metric's history. A resume may log behind its furthest step."""
        return _key(self._latest[name]), self._run.info.status

    def _history(self, name: str) -> "_History":
        if name not in self._histories:
            self._histories[name] = _History(self._client, self._run_id, name)
        return self._histories[name]


class _History:
    """The points of one metric on a server, of which only the new ones are fetched if it can be."""

    def __init__(self, client: Any, run_id: str, name: str) -> None:
        self._client = client
        self._run_id = run_id
        self._name = name
        self._given: set[object] = set()
        self._last: Point | None = None  # in the server's order
        self._has_offsets = True
        self.version: object = None

    def fetch(self) -> list[Point]:
        """The points from the last known one on, or else all of them."""
        if self._last and self._has_offsets:
            tail = self._tail()
            if tail and _key(tail[0]) == _key(self._last):
                return tail
            self._has_offsets = False
        return list(map(_point_of, self._client.get_metric_history(self._run_id, self._name)))

    def extend(self, points: list[Point], version: object) -> list[Point]:
        """Notes the fetched points, and returns those that are new."""
        new_points = [point for point in points if _key(point) not in self._given]
        self._given.update(map(_key, new_points))
        if points:
            self._last = points[-1]
        self.version = version
        return new_points

    def _tail(self) -> list[Point]:
        """The points from the last known one on; none if the server or the client cannot say.

        MLflow's page tokens are offsets. Its public client takes none, and Databricks has its own.
        """
        from mlflow.exceptions import MlflowException

        try:
            from mlflow.utils.search_utils import SearchUtils

            token = SearchUtils.create_page_token(len(self._given) - 1).decode()
            store = self._client._tracking_client.store
            page = store.get_metric_history(self._run_id, self._name, PAGE_POINTS, token)
        except (MlflowException, AttributeError, ImportError):
            return []
        return [] if page.token else list(map(_point_of, page))


def _point_of(metric: Any) -> Point:
    return Point(metric.timestamp, metric.step, metric.key, metric.value)


def _key(point: Point) -> tuple[int, int, str]:
    """What tells a metric's points apart. The value is text, so that NaN equals itself."""
    return point.at_ms, point.step, repr(point.value)


def runs_on_server(url: str, experiment: str | None) -> dict[str, float]:
    """The latest runs that have logged a value, each with when it began, in POSIX seconds."""
    client = _client(url)
    with _server_errors_as_log_errors():
        if experiment:
            experiments = [experiment]
        else:
            experiments = [listed.experiment_id for listed in client.search_experiments()]
        runs = client.search_runs(experiments, max_results=MOST_RUNS)
    return {run.info.run_id: (run.info.start_time or 0) / 1000 for run in runs if run.data.metrics}


def _client(url: str) -> Any:
    """MLflow's own client, which knows the user's token or password."""
    # By default it retries for minutes.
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
def _server_errors_as_log_errors() -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        # Its message is left out, since it may be a whole page, and shows the URL.
        raise LogError(
            f"the MLflow server gave no run ({error.error_code}); check the URL, and the login in "
            "MLFLOW_TRACKING_TOKEN or its like"
        ) from None
