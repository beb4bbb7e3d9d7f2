"""Which format a file has, and which runs lie under a folder."""

import contextlib
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from traineta.history.home import journals
from traineta.logs.readers import (
    catboost,
    csv_table,
    json_lines,
    json_table,
    mlflow,
    optuna_storage,
    tensorboard,
    transformers,
    wandb,
    yolo,
)
from traineta.logs.readers.reader import (
    Candidate,
    Certainty,
    Claim,
    LogError,
    LogReader,
    NothingYetError,
)
from traineta.logs.readers.text import read_start
from traineta.logs.sources import recorded_run, saved_console
from traineta.logs.sources.base import LogSource
from traineta.logs.sources.optuna_study import OptunaStudy
from traineta.logs.sources.step_table import StepTable, counts_steps
from traineta.logs.sources.table import TableSource
from traineta.loops.overrides import Overrides

SNIFFED_BYTES = 2**20
DEEPEST = 8
MOST_FILES_SNIFFED = 200  # in each folder
TEXT_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".log",
    ".out",
    ".jsonl",
    ".ndjson",
    ".json",
    ".err",
    ".db",
    ".sqlite",
    ".sqlite3",
)
# Matches the names that a search passes over, such as ".git".
_SKIPPED_NAME = re.compile(r"\..*|site-packages|node_modules|__pycache__", re.DOTALL)
# Matches a run's id or its end, such as "20260101-120000-3fa2b1c4".
_RUN_ID = re.compile(r"[0-9a-f-]{8,40}")
# Matches "sqlite:/runs/mlflow.db?timeout=9" and "file:./mlruns".
_LOCAL_URL = re.compile(r"(sqlite(\+\w+)?|file):/*(?P<path>[^?]+)(\?.*)?")

Opener = Callable[[Path, Overrides], LogSource]


@dataclass(frozen=True)
class Table:
    """The opener of a format whose log is a table: of checks, or of steps."""

    reader: Callable[[Path], LogReader]

    def __call__(self, path: Path, given: Overrides) -> LogSource:
        source = StepTable if counts_steps(self.reader, path, given) else TableSource
        return source(self.reader, path, given)


_MLFLOW = Table(mlflow.Mlflow)

# How each format knows its own paths, and what opens them. Of equally sure claims, the first wins.
FORMATS: list[tuple[Callable[[Candidate], Claim | None], Opener]] = [
    (mlflow.claim, _MLFLOW),
    (optuna_storage.claim, OptunaStudy),
    (wandb.claim, Table(wandb.Wandb)),
    (tensorboard.claim, Table(tensorboard.TensorBoard)),
    (recorded_run.claim, recorded_run.JournalSource),
    (transformers.claim, Table(transformers.Transformers)),
    (catboost.claim, Table(catboost.CatBoost)),
    (yolo.claim, Table(yolo.Yolo)),
    (saved_console.claim, saved_console.SavedConsole),
    (json_table.claim, Table(json_table.JsonTable)),
    (json_lines.claim, Table(json_lines.JsonLines)),
    (csv_table.claim, Table(csv_table.CsvTable)),
]


@dataclass(frozen=True)
class Log:
    """The log of one run: where it is, what opens it, and when it was last written."""

    path: Path
    open: Opener
    modified_at: float


def logs_at(path: Path) -> list[Log]:
    """The log that a file or a run's id names, or all those under a folder, the oldest first."""
    path = _local_path(path)
    if optuna_storage.is_url(path):
        return [Log(path, OptunaStudy, 0.0)]
    mlflow_claim = mlflow.claim_elsewhere(path)
    if mlflow_claim:
        return _oldest_first(_claimed_logs(mlflow_claim, _MLFLOW), Path("the MLflow store"))
    if not path.exists():
        journal = _journal_with_id(str(path))
        if journal is None:
            raise LogError(f"{path} does not exist; name a log, a run's folder, or an id from ls")
        return logs_at(journal)
    if path.is_dir():
        return _oldest_first(list(logs_under(path, DEEPEST)), path)
    if not path.is_file():
        raise LogError(f"{path} is no plain file; save the log to one")
    logs = recognise(path, Certainty.POSSIBLE)
    if logs is None:
        raise LogError(f"{path} is not UTF-8 or UTF-16 text, so no log that can be read")
    return _oldest_first(logs, path)


def _local_path(path: Path) -> Path:
    """The file or folder that an `sqlite:` or `file:` URL names. Any other path stays as it is."""
    url = _LOCAL_URL.fullmatch(path.as_posix())
    if url is None:
        return path
    relative = Path(url["path"])
    absolute = Path("/", unquote(url["path"]))
    # A path has run the slashes together, which showed which of the two was meant.
    is_relative = any(place.is_file() for place in relative.parents) or relative.exists()
    if is_relative or not (absolute.exists() or absolute.parent.is_file()):
        return relative
    return absolute


def _journal_with_id(run_id: str) -> Path | None:
    if not _RUN_ID.fullmatch(run_id):
        return None
    return next(journals().glob(f"*/*{run_id}.jsonl"), None)


def _oldest_first(logs: list[Log], path: Path) -> list[Log]:
    """The logs by age, and by name within the same two seconds. Raises if there is none."""
    if not logs:
        raise NothingYetError(
            f"{path} holds no training log with a validation metric; name the file"
        )
    return sorted(logs, key=lambda log: (log.modified_at // 2, _natural_key(log.path)))


def recognise(path: Path, least: Certainty) -> list[Log] | None:
    """The logs at a path, in the format that is surest of it. None if none is sure enough."""
    is_folder = path.is_dir()
    start = "" if is_folder else read_start(path, SNIFFED_BYTES)
    candidate = Candidate(path, is_folder, start)
    claims = []
    for claim_of, opener in FORMATS:
        claim = claim_of(candidate)
        if claim and claim.certainty >= least:
            claims.append((claim, opener))
    if not claims:
        return None
    surest, opener = max(claims, key=lambda pair: pair[0].certainty)
    return _claimed_logs(surest, opener)


def _claimed_logs(claim: Claim, opener: Opener) -> list[Log]:
    """A log for each run of a claimed store, or the one log of any other claim."""
    if claim.runs is not None:
        return [
            Log(claim.path / run_id, opener, modified_at)
            for run_id, modified_at in claim.runs.items()
        ]
    files = claim.files or [claim.path]
    modified_at = max(file.stat().st_mtime for file in files)
    return [Log(claim.path, opener, modified_at)]


def logs_under(folder: Path, depth: int, since: float = -math.inf) -> Iterator[Log]:
    """The logs in a folder, and down to `depth` below it, that were written since a time.

    A folder that a format claims stands for all that is in it.
    """
    logs = recognise(folder, Certainty.LIKELY)
    if logs is not None:
        yield from (log for log in logs if log.modified_at >= since)
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not _SKIPPED_NAME.fullmatch(entry.name)]
    subfolders = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    text_files = [Path(entry) for entry in entries if entry.name.lower().endswith(TEXT_SUFFIXES)]
    for file in sorted(text_files)[-MOST_FILES_SNIFFED:]:
        with contextlib.suppress(OSError, LogError):
            if file.is_file() and file.stat().st_mtime >= since:
                yield from recognise(file, Certainty.LIKELY) or ()
    if depth == 0:
        return
    for subfolder in subfolders:
        with contextlib.suppress(OSError, LogError):
            yield from logs_under(subfolder, depth - 1, since)


def _natural_key(path: Path) -> str:
    """A sort key by which train10 comes after train9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
