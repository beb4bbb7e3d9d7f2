"""Draws the two figures of docs/benchmarks.md.

    python benchmarks/figures.py CORPUS FOLDS EXPERIMENT

FOLDS is the folder that `traineta fit --folds` wrote, and EXPERIMENT that of paper_experiment.py.
"""

import os
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from paper_experiment import error_of

from traineta.distribution import chance_within, summary
from traineta.fitting.corpus import FOLDS, read_corpus
from traineta.fitting.scoring import drawn_cases
from traineta.forecast import model
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.history import journal
from traineta.history.home import journals

DOCS = Path(__file__).parents[1] / "docs"
LEVELS = np.linspace(0, 1, 41)


def calibration(corpus, folds):
    """Stops are whole numbers and pile up on the floor and the cap, so a tie is shared out."""
    forecasters = [model.load(folds / f"{fold}.npz").stop for fold in range(FOLDS)]
    cases = drawn_cases(read_corpus(corpus) * 4)
    sizes, shares, weights = Counter(it.case.run.source for it in cases), [], []
    for finished in cases:
        run, last = finished.case.run, finished.last
        for stop in map(forecasters[run.fold], finished.queries()):
            before, upto = chance_within(stop, last - 1), chance_within(stop, last)
            shares.append(np.clip((LEVELS - before) / max(upto - before, 1e-9), 0, 1))
            weights.append(1 / sizes[run.source])
    observed = np.average(shares, axis=0, weights=weights)
    print(
        "share of stops below the 10th, 50th and 90th percentile:", observed[[4, 20, 36]].round(3)
    )
    figure, axes = pyplot.subplots(figsize=(4.2, 4), layout="constrained")
    axes.plot(LEVELS, LEVELS, ":", color="grey", label="ideal")
    axes.plot(LEVELS, observed, label="auto, on held-out sources")
    axes.set(xlabel="forecast quantile of the stop", ylabel="share of true stops below it")
    axes.legend()
    figure.savefig(DOCS / "calibration.png", dpi=110)


def over_time():
    ranked = sorted(journals().glob("*/*.jsonl"), key=lambda path: error_of(path, "auto"))
    shown = {
        "good": ranked[len(ranked) // 10],
        "median": ranked[len(ranked) // 2],
        "worst": ranked[-1],
    }
    figure, panels = pyplot.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
    for axes, (rank, path) in zip(panels, shown.items(), strict=True):
        at, estimate, low, high = forecasts(path, "auto")
        axes.fill_between(at, low, high, alpha=0.2, label="auto's range")
        axes.plot(at, estimate, label="auto")
        axes.plot(*forecasts(path, "dong-luo")[:2], linewidth=0.8, label="dong-luo")
        axes.plot(at, at[-1] - at, ":", color="black", label="truth")
        title = f"{rank}: {journal.read(path)[0].name}"
        axes.set(title=title, xlabel="seconds in", ylabel="seconds left", ylim=(0, 3 * at[-1]))
    panels[0].legend()
    figure.savefig(DOCS / "forecasts.png", dpi=100)


def forecasts(path, method):
    statuses = replay(*journal.read(path), method_named(method))
    timed = (status for status in statuses if status.forecast.remaining)
    return np.array([[it.elapsed_s, *summary(it.forecast.remaining).values()] for it in timed]).T


if __name__ == "__main__":
    corpus, folds, os.environ["TRAINETA_HOME"] = sys.argv[1:]
    calibration(Path(corpus), Path(folds))
    over_time()
