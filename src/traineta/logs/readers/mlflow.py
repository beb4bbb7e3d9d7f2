"""MLflow's runs. One in a database or on a server has the path of that, followed by its id."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from traineta.forecast.state.events import Outcome
from traineta.logs.readers import mlflow_stores as stores
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError, LogReader, Record
from traineta.logs.readers.stepless import Stepless
from traineta.logs.readers.text import read_start
from traineta.loops.columns import CLOCK, EPOCH, STEP

# As Python exits, MLflow marks any open run FINISHED, even after a crash.
OUTCOMES: dict[str, Outcome] = {
    "FINISHED": "abandoned",
    "FAILED": "failed",
    "KILLED": "interrupted",
}
# Matches "http:/host:5000/#/experiments/3/runs/<id>". A path has one slash after its scheme.
_URL = re.compile(
    r"""
    (?P<scheme> https?) :/
    (?P<address> [^#]+?)
    (?: /?\#/ (?: experiments/ (?P<experiment> \d+) )? .*? )?   # the page that a browser shows
    (?: / (?P<run_id> [0-9a-f]{32}) (?: [/?].* )? )?            # one run, and any page of it
    """,
    re.VERBOSE,
)
# Matches Databricks' two ways to name a page: "/ml/experiments/" and "?o=7#mlflow/experiments/".
_DATABRICKS_PAGE = re.compile(r"(/ml|/?(\?o=\d+)?#mlflow)/experiments\b")
_DATABRICKS_WORKSPACE = re.compile(r"/?\?o=\d+$")
# Matches a line of the meta.yaml of a logged model, or of a run that was deleted.
_NO_RUN = re.compile(r"^(model_id:|lifecycle_stage: deleted)", re.MULTILINE)
META_BYTES = 2**14


def claim(candidate: Candidate) -> Claim | None:
    """Claims a run's folder within `mlruns`, or an SQLite store."""
    path = candidate.path
    if candidate.is_folder:
        return _claim_folder(path)
    if candidate.start.startswith("SQLite format 3") and "latest_metrics" in candidate.start:
        return Claim(Certainty.CERTAIN, path, runs=stores.runs_in_database(path))
    return None


def _claim_folder(folder: Path) -> Claim | None:
    meta = folder / "meta.yaml"
    metrics = folder / "metrics"
    if not (meta.is_file() and metrics.is_dir()):
        return None
    if _NO_RUN.search(read_start(meta, META_BYTES)):
        return Claim(Certainty.CERTAIN, folder, runs={})
    return Claim(Certainty.CERTAIN, folder, [meta, *metrics.rglob("*")])


def claim_elsewhere(path: Path) -> Claim | None:
    """Claims what is no file: a server's URL, as a browser shows it, or one run in a database."""
    text = _DATABRICKS_PAGE.sub("/#/experiments", path.as_posix())
    url = _URL.fullmatch(_DATABRICKS_WORKSPACE.sub("", text))
    if url:
        return _claim_server(url)
    if stores.RUN_ID.fullmatch(path.name) and path.parent.is_file():
        return Claim(Certainty.CERTAIN, path.parent, runs={path.name: 0.0})
    return None


def _claim_server(url: re.Match[str]) -> Claim:
    # A login in the URL would be shown wherever the run is named.
    has_login = "@" in url.string.partition("?")[0]
    has_parameters = "?" in url["address"] or ";" in url["address"]
    if has_login or has_parameters:
        raise LogError(
            "give the login in MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, "
            "or MLFLOW_TRACKING_TOKEN, and not in the URL"
        )
    if url["run_id"]:
        runs = {url["run_id"]: 0.0}
    else:
        runs = stores.runs_on_server(_server_of(url), url["experiment"])
    return Claim(Certainty.CERTAIN, Path(f"{url['scheme']}:", url["address"]), runs=runs)


def _server_of(url: re.Match[str]) -> str:
    return f"{url['scheme']}://{url['address']}"


class Mlflow(LogReader):
    """The reader of one run's metrics, in order of time, and of its parameters."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._run = _stored_run(path)
        self._epoch: float | None = None
        self._logged_at = 0.0
        self._stepless = Stepless()
        self.metadata.longest_delay_s = 3 * stores.ASKED_EVERY_S

    def follow(self, columns: Sequence[str]) -> None:
        if isinstance(self._run, stores.ServerRun):
            self._run.follow(columns)

    def records(self, to_the_end: bool) -> Iterator[Record]:
        points = [point for point in self._run.new_points() if stores.is_own(point.name)]
        facts = self._run.facts()
        self.metadata.adopt_settings(facts.parameters, counts_steps=True)
        self.metadata.outcome = OUTCOMES.get(facts.status)
        yield from map(self._record, sorted(points, key=_logging_order))
        if facts.logged_at_ms / 1000 > self._logged_at:
            # A value that was not fetched still shows that the run lives.
            self._logged_at = facts.logged_at_ms / 1000
            yield {CLOCK: self._logged_at}

    @property
    def was_replaced(self) -> bool:
        # A run is only ever added to.
        return False

    @property
    def modified_at(self) -> float:
        return self._logged_at

    def _record(self, point: stores.Point) -> Record:
        """One point as a record, with its time and the position at which it was logged."""
        self._logged_at = point.at_ms / 1000
        if point.name == "epoch":
            self._epoch = point.value
        step = self._stepless.step_of(point.name, point.step)
        record = {point.name: point.value, CLOCK: self._logged_at, STEP: step}
        if step is not None and self._epoch is not None:
            record[EPOCH] = self._epoch
        return record


def _logging_order(point: stores.Point) -> tuple[int, bool, int]:
    """A sort key by time, in which an epoch's number comes before the values logged with it."""
    return point.at_ms, point.name != "epoch", point.step


def _stored_run(path: Path) -> stores.StoredRun:
    url = _URL.fullmatch(path.as_posix())
    if url:
        return stores.ServerRun(_server_of(url), path.name)
    if path.is_dir():
        return stores.FolderRun(path)
    return stores.DatabaseRun(path.parent, path.name)
