"""Finished runs to learn from."""

import gzip
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from traineta.distribution import Floats

FOLDS = 3


@dataclass(frozen=True)
class Series:
    metric: str
    mode: Literal["min", "max"]
    values: Floats


@dataclass(frozen=True)
class Run:
    """Each array has an entry for every check, which is NaN where nothing was logged."""

    source: str  # the runs of a source may serve as each other's history
    fold: int
    series: tuple[Series, ...]
    cap: int | None
    lrs: Floats
    train_losses: Floats
    seconds: Floats

    def __len__(self) -> int:
        return len(self.lrs)


def fold_of(owner: str) -> int:
    return int(hashlib.sha256(owner.encode()).hexdigest(), 16) % FOLDS


def read_corpus(path: Path) -> list[Run]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return [_run(json.loads(line)) for line in lines]


def _run(record: dict[str, Any]) -> Run:
    checks = max(map(len, record["metrics"].values()))

    def column(values: list[float | None] | None) -> Floats:
        logged = np.array(values or [], dtype=float)[:checks]
        return np.pad(logged, (0, checks - len(logged)), constant_values=np.nan)

    series = (Series(name, record["modes"][name], column(values)) for name, values in record["metrics"].items())
    ends_round = checks % 5 == 0 and not record.get("stopped_early")
    cap = record.get("max_points") or (checks if ends_round else None)
    return Run(
        source=record["repo"],
        fold=fold_of(record["repo"].split("/")[0].lower()),
        series=tuple(series),
        cap=cap and max(cap, checks),
        lrs=column(record.get("lr")),
        train_losses=column(record.get("train_loss")),
        seconds=column(record.get("seconds")),
    )
