"""Scores the time left of jobs of five early-stopped folds, beside the mean fold so far.

    python benchmarks/scorers/folds.py CORPUS [--method 'models/{fold}.npz']

CORPUS is in the format of `traineta fit`: JSON Lines, a run to a line. Each run draws a rule and a
cap, as under `traineta score`. With four more runs of its project that log the same metric, it
makes a job, if all five reach that stop or cap. Every check takes a minute. The job is asked for
its time left at up to 24 even points after its first fold.
"""

import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
from replays import MOMENTS, corpus_and_method, method_for, range_of

import traineta
from traineta.cli.score import print_scores
from traineta.forecast.fitting.cases import draw_case
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.fitting.scoring import (
    even_checks,
    figures_of,
    finished_cases,
    mean_by_project,
)

FOLDS_PER_JOB = 5
CHECK_S = 60.0


def drawn_jobs(runs):
    """The jobs, each a list of finished cases, and the same ones every time."""
    random = np.random.default_rng(0)
    alike = defaultdict(list)
    for run in runs:
        for series in run.series:
            alike[run.project, series.metric, series.mode].append((run, series))
    jobs = []
    for run in runs:
        case = draw_case(run, random)
        candidates = alike[run.project, case.series.metric, case.series.mode]
        others = finished_cases(
            [
                replace(case, run=other, series=series)
                for other, series in candidates
                if other is not run
            ]
        )
        random.shuffle(others)
        job = others[: FOLDS_PER_JOB - 1] + finished_cases([case])
        if len(job) == FOLDS_PER_JOB:
            jobs.append(job)
    return jobs


def asked_checks(lengths):
    """How many of the whole job's checks are done whenever it is asked."""
    return even_checks(lengths[0], sum(lengths), MOMENTS)


def by_mean_fold(lengths):
    """Each fold is as long as the mean of those that have ended, and the present one goes on."""
    ends = np.cumsum(lengths)
    forecasts = []
    for done in asked_checks(lengths):
        ended = np.searchsorted(ends, done, side="right")
        mean = ends[ended - 1] / ended
        present_left = max(mean - (done - ends[ended - 1]), 1)
        later_folds = len(lengths) - ended - 1
        forecasts.append([CHECK_S * (present_left + later_folds * mean)] * 3)
    return forecasts


def by_traineta(job, method):
    done = 0
    asked = asked_checks(lengths_of(job))
    forecasts = []
    options = {
        "method": method_for(job[0].case.run, method),
        "clock": lambda: CHECK_S * done,
        "display": False,
        "record": False,
    }
    with traineta.Job(**options) as whole:
        for fold in whole.each(job):
            values = fold.case.columns()[0]
            with traineta.Tracker(max_epochs=fold.case.cap, stop=fold.case.rule, **options) as eta:
                for value in values[: fold.last]:
                    if done in asked:
                        forecasts.append(range_of(whole.forecast().remaining))
                    done += 1
                    eta.report(value)
    return forecasts


def lengths_of(job):
    return [fold.last for fold in job]


def project_of(job):
    return job[0].case.run.project


def figures(job, forecasts):
    lengths = lengths_of(job)
    truth = CHECK_S * (sum(lengths) - np.array(asked_checks(lengths)))
    return figures_of(*np.transpose(forecasts), truth)


def main():
    corpus, method = corpus_and_method(__doc__)
    jobs = drawn_jobs(read_corpus(corpus))
    if not jobs:
        sys.exit(f"{corpus} has no project with {FOLDS_PER_JOB} runs that reach a stop or a cap")
    forecasters = {
        "mean fold so far": lambda job: by_mean_fold(lengths_of(job)),
        "traineta": lambda job: by_traineta(job, method),
    }
    scores = {
        name: mean_by_project((project_of(job), figures(job, forecaster(job))) for job in jobs)
        for name, forecaster in forecasters.items()
    }
    print(f"{len(jobs):,} jobs of {len(set(map(project_of, jobs)))} projects")
    print_scores(scores)


if __name__ == "__main__":
    main()
