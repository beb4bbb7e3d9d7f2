"""The user's history as a corpus."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.fitting.corpus import (
    FOLDS,
    SHORTEST_CURVE,
    CorpusRun,
    MetricSeries,
    read_corpus,
)
from traineta.history import database, index
from traineta.history.home import home
from traineta.history.summary import Summary

MOST_RUNS = 5000


def read_runs(corpus: Path | None) -> tuple[list[CorpusRun], str]:
    """The runs of a corpus, or else of the history, and in words where they are from."""
    if corpus:
        return read_corpus(corpus), str(corpus)
    return read_history(), f"the history in {home()}"


def read_history() -> list[CorpusRun]:
    """The recorded runs, the earliest first.

    Folds keep a workload together, unless there are too few workloads to fill them.
    """
    with database.connect() as connection:
        index.catch_up_on_all(connection)
        found = index.with_curves(connection, MOST_RUNS)
    found = [run for run in found if np.isfinite(_floats(run.values)).sum() >= SHORTEST_CURVE]
    names = [name for name, _ in Counter(run.name for run in found).most_common()]
    return [
        _run(run, (names.index(run.name) if len(names) >= FOLDS else number) % FOLDS)
        for number, run in enumerate(found)
    ][::-1]


def _run(summary: Summary, fold: int) -> CorpusRun:
    values = _floats(summary.values)
    finite = values[np.isfinite(values)]
    mode = summary.mode or ("min" if finite[1:].mean() <= finite[0] else "max")
    return CorpusRun(
        project=summary.name,
        fold=fold,
        series=(MetricSeries("value", mode, values),),
        cap=summary.max_checks and max(summary.max_checks, len(values)),
        lrs=_floats(summary.lrs),
        train_losses=_floats(summary.train_losses),
        seconds=np.full(len(values), np.nan),
        rule=summary.rule and replace(summary.rule, mode=mode),
    )


def _floats(logged: list[float | None]) -> Floats:
    return np.array(logged, dtype=float)
