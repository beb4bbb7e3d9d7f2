"""Finished runs to learn from."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from traineta.distribution import Floats
from traineta.errors import TrainetaError
from traineta.portable.patience import Patience

FOLDS = 3
SHORTEST_CURVE = 10
LONGEST_LINE = 64 * 2**20

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class MetricSeries:
    """The values of one validation metric of a run."""

    metric: str
    mode: Literal["min", "max"]
    values: Floats


@dataclass(frozen=True)
class CorpusRun:
    """A logged run. Each array has an entry for every check, which is NaN where none was logged."""

    project: str  # the runs of a project may serve as each other's history
    fold: int
    series: tuple[MetricSeries, ...]
    cap: int | None
    lrs: Floats
    train_losses: Floats
    seconds: Floats
    rule: Patience | None = None  # that it ran under, if it is from the history
    lr_plan: tuple[float, ...] = ()  # known in advance, and so it may go beyond the log

    def __len__(self) -> int:
        return len(self.lrs)

    @property
    def is_timed(self) -> bool:
        """Whether every check has a time, which is later than the one before."""
        return bool((np.diff(self.seconds, prepend=0) > 0).all())


def fold_of(project: str) -> int:
    """The fold of `owner/name`. It is that of all the owner's projects, and never changes."""
    owner = project.split("/")[0].lower()
    return int(hashlib.sha256(owner.encode()).hexdigest(), 16) % FOLDS


def read_corpus(path: Path) -> list[CorpusRun]:
    """The runs of a corpus, but for the shortest."""
    runs = read_entries(path, _run, "run", "repo, metrics and modes")
    return [run for run in runs if len(run) >= SHORTEST_CURVE]


def read_entries(
    path: Path, parse: Callable[[dict[str, Any]], Entry], kind: str, keys: str
) -> list[Entry]:
    """Each line of a file of JSON Lines, gzipped if its name says so, as `parse` reads it.

    `kind` and `keys` tell the user what a line should have been.
    """
    entries = []
    open_file = gzip.open if path.suffix.lower() == ".gz" else open
    number = 0
    try:
        with open_file(path, "rb") as file:
            while line := file.readline(LONGEST_LINE):
                number += 1
                if line.strip():
                    entries.append(parse(json.loads(line)))
    except (OSError, EOFError, zlib.error) as error:
        raise TrainetaError(
            f"{path} cannot be read ({error}); pass a corpus in JSON Lines"
        ) from error
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError) as error:
        cause = _cause_of(error)
        wanted = f"a JSON object of up to {LONGEST_LINE // 2**20} MB with {keys}"
        raise TrainetaError(
            f"{path}: line {number} is no {kind} ({cause}); it must be {wanted}"
        ) from None
    return entries


def _cause_of(error: Exception) -> str:
    """What is wrong with a line, without its text, which Python's own messages may quote."""
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, json.JSONDecodeError | TrainetaError):
        return str(error)
    return "a value in it is of the wrong kind"


def _cap(record: dict[str, Any], checks: int) -> int | None:
    """The cap that a record states, or else its length if that is a round number."""
    if record.get("max_points"):
        return max(int(record["max_points"]), checks)
    if checks % 5 == 0 and not record.get("stopped_early"):
        return checks
    return None


def _run(record: dict[str, Any]) -> CorpusRun:
    checks = max(map(len, record["metrics"].values()))

    def column(values: list[float | None] | None) -> Floats:
        logged = np.array(values or [], dtype=float).ravel()[:checks]
        return np.pad(logged, (0, checks - len(logged)), constant_values=np.nan)

    series = []
    # Cases are drawn by position, so the order of the keys must not matter.
    for metric, values in sorted(record["metrics"].items()):
        mode: Any = str(record["modes"][metric]).strip().lower()
        if mode not in ("min", "max"):
            raise TrainetaError("each mode must be one of 'min', 'max'")
        series.append(MetricSeries(metric, mode, column(values)))
    cap = _cap(record, checks)
    return CorpusRun(
        project=record["repo"],
        fold=fold_of(record["repo"]),
        series=tuple(series),
        cap=cap,
        lrs=column(record.get("lr")),
        train_losses=column(record.get("train_loss")),
        seconds=column(record.get("seconds")),
        lr_plan=tuple(map(float, record.get("lr_plan") or ())),
    )
