"""Which format a file has, and which runs lie under a folder."""

import contextlib
import functools
import math
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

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
from traineta.logs.sources.table import TableSource
from traineta.loops.overrides import Overrides

SNIFFED_BYTES = 2**20
DEEPEST, MOST_FILES_SNIFFED = 8, 200  # the second is for each folder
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
_NO_LOGS = re.compile(r"\..*|site-packages|node_modules|__pycache__", re.DOTALL)
_RUN_ID = re.compile(r"[0-9a-f-]{8,40}")

Opener = Callable[[Path, Overrides], LogSource]


def _table(reader: Callable[[Path], LogReader]) -> Opener:
    return functools.partial(TableSource, reader)


_MLFLOW = _table(mlflow.Mlflow)

# How each format knows its own paths, and what opens them. Of equally sure claims, the first wins.
FORMATS: list[tuple[Callable[[Candidate], Claim | None], Opener]] = [
    (mlflow.claim, _MLFLOW),
    (optuna_storage.claim, OptunaStudy),
    (wandb.claim, _table(wandb.Wandb)),
    (tensorboard.claim, _table(tensorboard.TensorBoard)),
    (recorded_run.claim, recorded_run.JournalSource),
    (transformers.claim, _table(transformers.Transformers)),
    (catboost.claim, _table(catboost.CatBoost)),
    (yolo.claim, _table(yolo.Yolo)),
    (saved_console.claim, saved_console.SavedConsole),
    (json_table.claim, _table(json_table.JsonTable)),
    (json_lines.claim, _table(json_lines.JsonLines)),
    (csv_table.claim, _table(csv_table.CsvTable)),
]


@dataclass(frozen=True)
class Log:
    """The log of one run: where it is, what opens it, and when it was last written."""

    path: Path
    open: Opener
    modified_at: float


def logs_at(path: Path) -> list[Log]:
    """The log that a file or a run's id names, or all those under a folder, the oldest first."""
    if optuna_storage.is_url(path):
        return [Log(path, OptunaStudy, 0.0)]
    if elsewhere := mlflow.claim_elsewhere(path):
        return _oldest_first(_logs_in(elsewhere, _MLFLOW), Path("the MLflow store"))
    if not path.exists():
        by_id = journals().glob(f"*/*{path}.jsonl") if _RUN_ID.fullmatch(str(path)) else iter(())
        if named := next(by_id, None):
            return logs_at(named)
        raise LogError(f"{path} does not exist; name a log, a run's folder, or an id from ls")
    if path.is_dir():
        return _oldest_first(list(logs_under(path, DEEPEST)), path)
    if not path.is_file():
        raise LogError(f"{path} is no plain file; save the log to one")
    if (found := recognise(path, Certainty.POSSIBLE)) is not None:
        return _oldest_first(found, path)
    raise LogError(f"{path} is not UTF-8 or UTF-16 text, so no log that can be read")


def _oldest_first(logs: list[Log], path: Path) -> list[Log]:
    if not logs:
        raise NothingYetError(
            f"{path} holds no training log with a validation metric; name the file"
        )
    return sorted(logs, key=lambda log: (log.modified_at // 2, _naturally(log.path)))


def recognise(path: Path, least: Certainty) -> list[Log] | None:
    """The logs at a path, in the format that is surest of it, if that is sure enough."""
    is_folder = path.is_dir()
    candidate = Candidate(path, is_folder, "" if is_folder else read_start(path, SNIFFED_BYTES))
    claims = [(claim, opener) for ask, opener in FORMATS if (claim := ask(candidate))]
    sure = [(claim, opener) for claim, opener in claims if claim.certainty >= least]
    if not sure:
        return None
    return _logs_in(*max(sure, key=lambda pair: pair[0].certainty))


def _logs_in(claim: Claim, opener: Opener) -> list[Log]:
    if claim.runs is not None:
        return [Log(claim.path / run, opener, at) for run, at in claim.runs.items()]
    return [Log(claim.path, opener, max(it.stat().st_mtime for it in claim.files or [claim.path]))]


def logs_under(folder: Path, depth: int, since: float = -math.inf) -> Iterator[Log]:
    """Those that were written since then. A folder that a format claims stands for all in it."""
    if logs := recognise(folder, Certainty.LIKELY):
        yield from (log for log in logs if log.modified_at >= since)
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not _NO_LOGS.fullmatch(entry.name)]
    folders = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
    texts = [Path(entry) for entry in entries if entry.name.lower().endswith(TEXT_SUFFIXES)]
    for file in sorted(texts)[-MOST_FILES_SNIFFED:]:
        with contextlib.suppress(OSError, LogError):
            if file.is_file() and file.stat().st_mtime >= since:
                yield from recognise(file, Certainty.LIKELY) or ()
    for inner in folders if depth else ():
        with contextlib.suppress(OSError, LogError):
            yield from logs_under(inner, depth - 1, since)


def _naturally(path: Path) -> str:
    """A sort key by which train10 comes after train9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
