"""How many messages a run sends: each run of a corpus is replayed under a random stop rule.

    python benchmarks/messages.py runs.jsonl.gz ['models/{fold}.npz']

A run whose log has no times is given an even pace, at which it takes ten minutes to two days.
"""

import itertools
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import traineta
from traineta.forecast.fitting.cases import draw_case
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.fitting.simulated import log_uniform
from traineta.views.notify.outlook import Outlook
from traineta.views.notify.policy import Told, decide

MOST_FORECASTS = 150  # of one run


def messages(case, method, random):
    """The events that are sent, or None if the log ends before the run would."""
    checks = list(itertools.zip_longest(*case.columns()))
    end = min(case.stop() or np.inf, case.cap or np.inf)
    if end > len(checks):
        return None
    seconds = case.run.seconds[case.stride - 1 :: case.stride][:end]
    if not np.all(np.diff(seconds, prepend=0) > 0):
        seconds = np.arange(1, end + 1) / end * log_uniform(random, 600, 2 * 86400)
    looks = [(at, None) for at in np.linspace(0, seconds[-1], MOST_FORECASTS, endpoint=False)]
    moments = sorted([*looks, *zip(seconds, checks, strict=False)], key=lambda it: it[0])
    now, told, sent = 0.0, Told(), []
    plan = {"max_epochs": case.cap, "stop": case.rule, "method": method.format(fold=case.run.fold)}
    with traineta.Tracker(**plan, record=False, display=False, clock=lambda: now) as eta:
        for now, check in moments:
            if check:
                eta.report(check[0], lr=check[1], train_loss=check[2])
            else:
                told, event = decide(told, Outlook("", "running", now, eta.forecast(), ""))
                sent += [event] if event else []
    return [*sent, "finished"]


def main(corpus, method="auto"):
    random = np.random.default_rng(0)
    cases = [draw_case(run, random) for run in read_corpus(Path(corpus))]
    runs = [sent for case in cases if (sent := messages(case, method, random))]
    counts = [len(it) for it in runs]
    print(f"{len(runs)} runs: median {np.median(counts):g}, 95% {np.quantile(counts, 0.95):g}")
    print("runs by their number of messages:", dict(sorted(Counter(counts).items())))
    print("messages by event:", dict(Counter(event for sent in runs for event in sent)))


if __name__ == "__main__":
    main(*sys.argv[1:])
