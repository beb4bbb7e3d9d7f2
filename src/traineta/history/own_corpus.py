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
from traineta.portable.plan import Mode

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
        summaries = index.with_curves(connection, MOST_RUNS)
    summaries = [run for run in summaries if len(_finite_values(run)) >= SHORTEST_CURVE]
    names = [name for name, _ in Counter(run.name for run in summaries).most_common()]
    runs = []
    for number, summary in enumerate(summaries):
        group = names.index(summary.name) if len(names) >= FOLDS else number
        runs.append(_corpus_run(summary, group % FOLDS))
    return runs[::-1]


def _corpus_run(summary: Summary, fold: int) -> CorpusRun:
    values = _floats(summary.values)
    mode = summary.mode or _apparent_mode(_finite_values(summary))
    cap = summary.max_checks
    if cap:
        cap = max(cap, len(values))
    return CorpusRun(
        project=summary.name,
        fold=fold,
        series=(MetricSeries("value", mode, values),),
        cap=cap,
        lrs=_floats(summary.lrs),
        train_losses=_floats(summary.train_losses),
        seconds=np.full(len(values), np.nan),
        rule=replace(summary.rule, mode=mode) if summary.rule else None,
    )


def _apparent_mode(values: Floats) -> Mode:
    """The direction in which a curve has gone from its first value."""
    return "min" if values[1:].mean() <= values[0] else "max"


def _finite_values(summary: Summary) -> Floats:
    values = _floats(summary.values)
    finite: Floats = values[np.isfinite(values)]
    return finite


def _floats(logged: list[float | None]) -> Floats:
    return np.array(logged, dtype=float)
