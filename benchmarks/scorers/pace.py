"""Scores the time left of runs of a fixed length, beside tqdm's average and the mean so far.

    python benchmarks/scorers/pace.py CORPUS [--method 'models/{fold}.npz']

CORPUS is in the format of `traineta fit`: JSON Lines, a run to a line. A run counts if its
`seconds`, which go from its start to each check, rise throughout. It is replayed through a Tracker
that knows its length, and asked for the time left at up to 24 even points after its first check.
"""

import sys

import numpy as np
from replays import MOMENTS, corpus_and_method, method_for, range_of, tqdms_average

import traineta
from traineta.cli.score import print_scores
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.fitting.scoring import even_checks, figures_of, mean_by_project


def asked_checks(run):
    return even_checks(1, len(run), MOMENTS)


def by_average(run, average):
    """The checks left, times an average of the durations so far. It has no range."""
    durations = np.diff(run.seconds, prepend=0)
    return [[average(durations[:done]) * (len(run) - done)] * 3 for done in asked_checks(run)]


def by_traineta(run, method):
    now = 0.0
    asked = asked_checks(run)
    forecasts = []
    options = {"method": method_for(run, method), "display": False, "record": False}
    with traineta.Tracker(max_epochs=len(run), clock=lambda: now, **options) as eta:
        for done, value in enumerate(run.series[0].values):
            if done in asked:
                forecasts.append(range_of(eta.forecast().remaining))
            now = float(run.seconds[done])
            eta.report(value)
    return forecasts


def figures(run, forecasts):
    truth = run.seconds[-1] - run.seconds[np.array(asked_checks(run)) - 1]
    return figures_of(*np.transpose(forecasts), truth)


def main():
    corpus, method = corpus_and_method(__doc__)
    runs = [run for run in read_corpus(corpus) if run.is_timed]
    if not runs:
        sys.exit(f"{corpus} has no run with a time at each check")
    forecasters = {
        "tqdm's average": lambda run: by_average(run, tqdms_average),
        "mean so far": lambda run: by_average(run, np.mean),
        "traineta": lambda run: by_traineta(run, method),
    }
    scores = {
        name: mean_by_project((run.project, figures(run, forecaster(run))) for run in runs)
        for name, forecaster in forecasters.items()
    }
    print(f"{len(runs):,} runs of {len({run.project for run in runs})} projects")
    print_scores(scores)


if __name__ == "__main__":
    main()
