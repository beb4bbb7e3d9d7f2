"""MLflow's runs. One in a database or on a server has the path of that, followed by its id."""

import re
from collections.abc import Iterator
from pathlib import Path

from traineta.forecast.state.events import Outcome
from traineta.logs.readers import mlflow_stores as stores
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError, LogReader, Record
from traineta.loops.columns import CLOCK, EPOCH, STEP

OUTCOMES: dict[str, Outcome] = {"FINISHED": "finished", "FAILED": "failed", "KILLED": "interrupted"}
_URL = re.compile(
    r"(https?):/([^#]+?)(?:/?#/(?:experiments/(\d+))?.*?)?(?:/([0-9a-f]{32})(?:[/?].*)?)?"
)


def claim(candidate: Candidate) -> Claim | None:
    """A run's folder within `mlruns`, or an SQLite store."""
    path = candidate.path
    if candidate.is_folder:
        is_own = (path / "meta.yaml").is_file() and (path / "metrics").is_dir()
        files = [path / "meta.yaml", *(path / "metrics").rglob("*")] if is_own else []
        return Claim(Certainty.CERTAIN, path, files) if is_own else None
    if candidate.start.startswith("SQLite format 3") and "latest_metrics" in candidate.start:
        return Claim(Certainty.CERTAIN, path, runs=stores.runs_in_database(path))
    return None


def claim_elsewhere(path: Path) -> Claim | None:
    """What is no file: a server's URL, as a browser shows it, or one run within a database."""
    if found := _URL.fullmatch(path.as_posix()):
        scheme, address, experiment, run_id = found.groups()
        has_login = "@" in path.as_posix().partition("?")[0]
        if has_login or re.search("[?;]", address):  # it would be shown wherever the run is named
            raise LogError(
                "give the login in MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, "
                "or MLFLOW_TRACKING_TOKEN, and not in the URL"
            )
        runs = (
            {run_id: 0.0} if run_id else stores.runs_on_server(f"{scheme}://{address}", experiment)
        )
        return Claim(Certainty.CERTAIN, Path(f"{scheme}:", address), runs=runs)
    if stores.RUN_ID.fullmatch(path.name) and path.parent.is_file():
        return Claim(Certainty.CERTAIN, path.parent, runs={path.name: 0.0})
    return None


class Mlflow(LogReader):
    """The reader of one run's metrics, in order of time, and of its parameters."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._run = _stored_run(path)
        self._epoch: float | None = None
        self._logged_at = 0.0
        self._without_steps: dict[str, bool] = {}  # by name, whether all so far were at step 0
        self.metadata.longest_delay_s = 3 * stores.ASKED_EVERY_S

    def records(self, to_the_end: bool) -> Iterator[Record]:
        points, facts = self._run.new_points(), self._run.facts()
        self.metadata.take_settings(facts.parameters, counts_steps=True)
        self.metadata.outcome = OUTCOMES.get(facts.status)
        for point in sorted(points, key=lambda it: (it.at_ms, it.name != "epoch", it.step)):
            self._logged_at = point.at_ms / 1000
            self._epoch = point.value if point.name == "epoch" else self._epoch
            is_repeat = self._without_steps.get(point.name, False) and not point.step
            self._without_steps[point.name] = not point.step
            record = {
                point.name: point.value,
                CLOCK: self._logged_at,
                STEP: None if is_repeat else point.step,
            }
            yield record if self._epoch is None or is_repeat else record | {EPOCH: self._epoch}

    @property
    def was_replaced(self) -> bool:
        return False  # a run is only ever added to

    @property
    def modified_at(self) -> float:
        return self._logged_at


def _stored_run(path: Path) -> stores.StoredRun:
    if found := _URL.fullmatch(path.as_posix()):
        return stores.ServerRun(f"{found[1]}://{found[2]}", path.name)
    return stores.FolderRun(path) if path.is_dir() else stores.DatabaseRun(path.parent, path.name)
