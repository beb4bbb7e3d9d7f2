"""Counts the messages that real runs would send, and the runs that would be called diverged.

    python benchmarks/scorers/notifications.py CORPUS [--method 'models/{fold}.npz']

CORPUS is in the format of `traineta fit`: JSON Lines, a run to a line. For its messages, each run
draws a rule and a cap, and counts if it reaches the stop or the cap. One whose log has no times is
given an even pace, at which it takes ten minutes to two days. No run has a time limit or a stall.
"""

import itertools
import sys

import numpy as np
from replays import corpus_and_method, method_for

import traineta
from traineta.forecast.divergence import find_divergence
from traineta.forecast.fitting.cases import draw_case
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.fitting.scoring import finished_cases
from traineta.forecast.fitting.simulated import log_uniform
from traineta.views.notify.outlook import Outlook
from traineta.views.notify.policy import Told, decide

LOOKS = 150  # at the forecast of one run


def check_times(finished, random):
    case = finished.case
    if case.run.is_timed:
        return case.run.seconds[case.stride - 1 :: case.stride][: finished.last]
    return np.arange(1, finished.last + 1) / finished.last * log_uniform(random, 600, 2 * 86400)


def message_count(finished, seconds, method):
    """The messages of a run whose checks come at these times, with the one that says it ended."""
    case = finished.case
    checks = zip(seconds, itertools.zip_longest(*case.columns()), strict=False)
    looks = [(at, None) for at in np.linspace(0, seconds[-1], LOOKS, endpoint=False)]
    now = 0.0
    told = Told()
    count = 1
    plan = {"max_epochs": case.cap, "stop": case.rule, "method": method_for(case.run, method)}
    with traineta.Tracker(**plan, record=False, display=False, clock=lambda: now) as eta:
        for now, check in sorted([*looks, *checks], key=lambda moment: moment[0]):
            if check:
                value, lr, train_loss = check
                eta.report(value, lr=lr, train_loss=train_loss)
            else:
                told, event = decide(told, Outlook("", "running", now, eta.forecast(), ""))
                count += event is not None
    return count


def divergences(run):
    """Whether the run's first series counts as diverged, after each of its checks."""
    series = run.series[0]
    values = series.values.tolist()
    return [
        find_divergence(values[:done], run.train_losses[:done], series.mode) is not None
        for done in range(1, len(run) + 1)
    ]


def main():
    corpus, method = corpus_and_method(__doc__)
    runs = read_corpus(corpus)
    random = np.random.default_rng(0)
    cases = finished_cases([draw_case(run, random) for run in runs])
    if not cases:
        sys.exit(f"{corpus} has no run that reaches a stop or a cap")
    counts = [message_count(case, check_times(case, random), method) for case in cases]
    median, high, most = np.quantile(counts, [0.5, 0.95, 1], method="inverted_cdf")
    print(f"Messages of {len(cases):,} runs: median {median}, 95% at most {high}, most {most}")
    diverged = [verdicts for verdicts in map(divergences, runs) if any(verdicts)]
    recovered = sum(not verdicts[-1] for verdicts in diverged)
    print(f"Called diverged: {len(diverged)} of {len(runs):,} runs, of which {recovered} recover")


if __name__ == "__main__":
    main()
