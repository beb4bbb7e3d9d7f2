"""Fits the model of a job's parts on real sweeps, and writes a model without each fold of them.

    python benchmarks/sweeps.py STUDIES.jsonl.gz FOLDER [--ship]

A line of STUDIES has a `repo` and `trials`, each with `start`, `end`, `state` and `params`. FOLDER
gets 0.npz to 2.npz, each fitted without the sources of that fold. With --ship, the model that is
fitted on all of them takes the place of the shipped one's.
"""

import argparse
import collections
import gzip
import hashlib
import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from traineta.forecast import model
from traineta.forecast.fitting.pace_ranges import fit_quantile
from traineta.forecast.job_forecast import JobForecast
from traineta.forecast.state import events
from traineta.forecast.state.parts import JobState
from traineta.forecast.timing.alike_parts import PartsModel, simulate
from traineta.forecast.timing.pace import RangeModel
from traineta.portable.part_counter import plain_params

FOLDS, MOMENTS, OVERLAP_S = 3, 24, 0.05
LEVEL = 0.47  # of the estimate. Below the median, it is seldom many times too long.
STATES = {"complete": "finished", "pruned": "pruned", "fail": "failed"}


def fold_of(study):
    owner = study["repo"].partition("/")[0].lower()
    return int(hashlib.sha256(owner.encode()).hexdigest(), 16) % FOLDS


def simulations(study):
    """At even moments after the first trial's end, the simulation and the true time left."""
    trials, job = study["trials"], JobState()
    changes = [(it["start"], 1) for it in trials]
    changes += [(max(it["start"], it["end"] - OVERLAP_S), -1) for it in trials]
    workers = max(1, *itertools.accumulate(change for _, change in sorted(changes)))
    job.apply(events.JobPlanned(0.0, len(trials), workers=workers))
    record = [
        *(
            events.PartBegan(it["start"], n, None, plain_params(it["params"]))
            for n, it in enumerate(trials)
        ),
        *(events.PartEnded(it["end"], n, STATES[it["state"]]) for n, it in enumerate(trials)),
    ]
    waiting = collections.deque(sorted(record, key=lambda it: it.at))
    first, last = min(it["end"] for it in trials), max(it["end"] for it in trials)
    for now in first + (np.arange(MOMENTS) + 0.5) * (last - first) / MOMENTS:
        while waiting[0].at <= now:
            job.apply(waiting.popleft())
        if parts := JobForecast(job, now, None, None, False, model.shipped().parts).alike_parts():
            yield simulate(parts), last - now


def fit(cases):
    """Quantile regressions of the log error. Each source counts once."""
    sizes = collections.Counter(source for source, _, _ in cases)
    weights = np.array([1 / sizes[source] / len(sizes) for source, _, _ in cases])
    misses = np.array([np.log(truth / it.seconds) for _, it, truth in cases])
    features = np.array([it.shift_features for _, it, _ in cases])
    signs = np.array([1, -1, -1, -1, 1])  # each feature may move the estimate one way only
    shift = signs * fit_quantile(features * signs, misses, weights, LEVEL)
    misses -= features @ shift
    features = np.array([it.range_features for _, it, _ in cases])
    below, above = (fit_quantile(features, it, weights, 0.9) for it in (-misses, misses))
    return replace(model.shipped(), parts=PartsModel(shift, RangeModel(below, above)))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("studies", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ship", action="store_true")
    arguments, by_fold = parser.parse_args(), collections.defaultdict(list)
    with gzip.open(arguments.studies, "rt") as lines:
        for study in map(json.loads, lines):
            by_fold[fold_of(study)] += [(study["repo"], *it) for it in simulations(study)]
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for fold in range(FOLDS):
        others = [case for other, cases in by_fold.items() if other != fold for case in cases]
        path = arguments.folder / f"{fold}.npz"
        own = model.load(path) if path.exists() else model.shipped()  # as `traineta fit` wrote it
        model.save(replace(own, parts=fit(others).parts), path)
    whole = fit([case for cases in by_fold.values() for case in cases])
    print(whole.parts)
    if arguments.ship:
        model.save(whole, model.SHIPPED)


if __name__ == "__main__":
    main()
