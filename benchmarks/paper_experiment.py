"""Repeats Dong & Luo's experiment, and prints their error measure beside their Tables 2 and 4.

    python benchmarks/paper_experiment.py FOLDER [--seeds 3] [--method auto ...] [--figure FILE]

Trains whichever runs FOLDER has no finished journal for, then replays each under every method.
--figure draws the forecasts of a good, the median and the worst run, as in docs/forecasts.png.
Linux only: the rival shares the training's core through CPU affinity.
"""

import argparse
import itertools
import os
from pathlib import Path
from statistics import fmean

import numpy as np
from paper_training import NETWORKS, OPTIMISERS, SCHEDULES, train

from traineta.distribution import summary
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.forecast.scorecard import Scorecard
from traineta.forecast.state.events import Ended
from traineta.history import journal
from traineta.history.home import journal_folder

# The paper's mean errors for Adam, RMSprop, SGD and AdaGrad. Its CNN is GoogLeNet.
PUBLISHED = {
    ("CNN", "fixed"): (0.272, 0.417, 0.093, 0.093),
    ("CNN", "exponential"): (1.033, 0.990, 0.897, 0.632),
    ("CNN", "step"): (0.372, 0.364, 0.540, 0.552),
    ("GRU", "fixed"): (0.362, 0.275, 0.793, 0.536),
    ("GRU", "exponential"): (0.303, 0.284, 0.695, 0.631),
    ("GRU", "step"): (0.333, 0.384, 0.568, 0.304),
}
PUBLISHED_WITH_RIVAL = 0.400


def finished_run(network, optimiser, schedule, seed, rival=False):
    name = f"{network} {optimiser} {schedule} {seed}{' rival' * rival}"
    for path in journal_folder(name).glob("*.jsonl"):
        last = list(journal.read(path)[1])[-1]
        if isinstance(last, Ended) and last.outcome == "finished":
            return path
        path.unlink()
    train(network, optimiser, schedule, seed, name, rival)
    return next(journal_folder(name).glob("*.jsonl"))


def error_of(path, method):
    scorecard = Scorecard()
    for status in replay(*journal.read(path), method_named(method)):
        if status.forecast.remaining:
            scorecard.add(status.elapsed_s, status.forecast.remaining)
    return scorecard.score(status.elapsed_s).error


def forecasts_of(path, method):
    """The elapsed seconds of each forecast, its estimate, its low end and its high end."""
    rows = [
        [status.elapsed_s, *summary(status.forecast.remaining).values()]
        for status in replay(*journal.read(path), method_named(method))
        if status.forecast.remaining
    ]
    return np.transpose(rows)


def draw_forecasts(paths, picture):
    from matplotlib import pyplot

    ranked = sorted(paths, key=lambda path: error_of(path, "auto"))
    shown = {
        "good": ranked[len(ranked) // 10],
        "median": ranked[len(ranked) // 2],
        "worst": ranked[-1],
    }
    figure, panels = pyplot.subplots(1, 3, figsize=(11, 3.4), layout="constrained")
    for axes, (rank, path) in zip(panels, shown.items(), strict=True):
        at, estimate, low, high = forecasts_of(path, "auto")
        axes.fill_between(at, low, high, alpha=0.2, label="auto's range")
        axes.plot(at, estimate, label="auto")
        axes.plot(*forecasts_of(path, "dong-luo")[:2], linewidth=0.8, label="dong-luo")
        axes.plot(at, at[-1] - at, ":", color="black", label="truth")
        title = f"{rank}: {journal.read(path)[0].name}"
        axes.set(title=title, xlabel="seconds in", ylabel="seconds left", ylim=(0, 3 * at[-1]))
    panels[0].legend()
    figure.savefig(picture, dpi=100)


def print_row(label, figures):
    print(f"{label:28}", *(f"{figure:10.3f}" for figure in figures), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", action="append")
    parser.add_argument("--figure", type=Path)
    arguments = parser.parse_args()
    methods = arguments.method or ["dong-luo", "auto"]
    os.environ["TRAINETA_HOME"] = str(arguments.folder)
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

    cells = {
        (schedule, network, optimiser): [
            finished_run(network, optimiser, schedule, seed) for seed in range(arguments.seeds)
        ]
        for schedule, network, optimiser in itertools.product(SCHEDULES, NETWORKS, OPTIMISERS)
    }
    with_rival = finished_run("CNN", "Adam", "fixed", 0, rival=True)

    print(" " * 28, *(f"{heading[-10:]:>10}" for heading in ("published", *methods)))
    for schedule in SCHEDULES:
        rows = []
        for network in NETWORKS:
            for optimiser, published in zip(OPTIMISERS, PUBLISHED[network, schedule], strict=True):
                paths = cells[schedule, network, optimiser]
                errors = [fmean(error_of(path, method) for path in paths) for method in methods]
                rows.append([published, *errors])
                print_row(f"{schedule} {network} {optimiser}", rows[-1])
        print_row(f"{schedule}: mean", map(fmean, zip(*rows, strict=True)))
    errors = [error_of(with_rival, method) for method in methods]
    print_row("fixed CNN Adam, with a rival", [PUBLISHED_WITH_RIVAL, *errors])
    if arguments.figure:
        draw_forecasts([*itertools.chain(*cells.values()), with_rival], arguments.figure)


if __name__ == "__main__":
    main()
