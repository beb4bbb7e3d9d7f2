"""Draws the figure of docs/benchmarks.md.

    python benchmarks/figures.py EXPERIMENT

EXPERIMENT is the folder that paper_experiment.py wrote.
"""

import os
import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from paper_experiment import error_of

from traineta.distribution import summary
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.history import journal
from traineta.history.home import journals

DOCS = Path(__file__).parents[1] / "docs"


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
    [os.environ["TRAINETA_HOME"]] = sys.argv[1:]
    over_time()
