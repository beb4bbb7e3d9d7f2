"""Fits the model of a job's parts on real sweeps, and scores it by nested cross-validation.

    python benchmarks/sweeps.py STUDIES.jsonl.gz FOLDER [--ship]

A line of STUDIES has a `repo` and `trials`, each with `start`, `end`, `state` and `params`. For
each of three folds of the sources, features and shrinkage are chosen within the other two. The
model should have just the features that most of those choices agree on.

FOLDER gets 0.npz to 2.npz, with the model's own features fitted without that fold. With --ship,
their fit on all sources takes the place of the shipped one.
"""

import argparse
import collections
import gzip
import hashlib
import itertools
import json
import math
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

FOLDS, INNER_FOLDS, MOMENTS, OVERLAP_S = 3, 5, 24, 0.05
LEVEL = 0.47  # of the estimate. Below the median, it is seldom many times too long.
SHRINKAGES = (1.0, 0.75, 0.5)
ROUNDS = 100
STATES = {"complete": "finished", "pruned": "pruned", "fail": "failed"}


def fold_of(study):
    owner = study["repo"].partition("/")[0].lower()
    return int(hashlib.sha256(owner.encode()).hexdigest(), 16) % FOLDS


def simulations(study):
    """At even moments after the first trial's end, the simulation and what it is compared with."""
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
        parts = JobForecast(job, now, None, None, False, model.shipped().parts).alike_parts()
        ends = [it["end"] for it in trials if it["end"] <= now]
        by_mean_s = max(ends) / len(ends) * (len(trials) - len(ends))
        busy_s = sum(max(min(it["end"], now) - it["start"], 0) for it in trials)
        simulation = simulate(parts)
        shifts = shift_candidates(simulation, busy_s / now / workers)
        yield simulation, shifts, range_candidates(simulation), by_mean_s, last - now


def drift(seconds):
    """How much longer the latest durations are than all of them, in logs."""
    latest = seconds[-max(len(seconds) // 5, 2) :]
    return np.clip(math.log(latest.mean() / seconds.mean()), -1, 1)


def shift_candidates(simulation, busy_share):
    """What might correct the estimate, each with the sign of its effect."""
    parts, ahead = simulation.parts, simulation.ahead
    ended = len(parts.seconds)
    spread = min(simulation.spread, 1)
    favoured = parts.seconds[10:] if ended > 10 else parts.seconds
    return {
        "skew": simulation.shift_features[0],
        "constant": -ahead,
        "spread": -ahead * spread,
        "few ended": -ahead * spread / math.sqrt(ended),
        "many to come": -ahead * spread * parts.to_come / (parts.to_come + ended),
        "running": -(1 - ahead) * spread,
        "idle workers": -ahead * np.log(np.clip(busy_share, 0.1, 1)),
        "falling": ahead * min(drift(parts.seconds), 0),
        "longer since the tenth": ahead * max(math.log(favoured.mean() / parts.seconds.mean()), 0),
    }


def range_candidates(simulation):
    """What might widen the range."""
    low, middle, high = np.log(np.quantile(simulation.ends, [0.1, 0.5, 0.9]))
    change = simulation.ahead * drift(simulation.parts.seconds)
    own = zip(("spread", "few ended", "running"), simulation.range_features, strict=True)
    return dict(own) | {
        "draws below": min(middle - low, 2),
        "draws above": min(high - middle, 2),
        "rising": max(change, 0),
        "falling": max(-change, 0),
    }


class Cases:
    """The moments of all studies, as columns. `rows` is always a mask of them."""

    def __init__(self, studies):
        moments = [(n, *moment) for n, it in enumerate(studies) for moment in simulations(it)]
        numbers, self.simulations, shifts, ranges, by_mean_s, truth_s = zip(*moments, strict=True)
        self.shifts = {name: np.array([it[name] for it in shifts]) for name in shifts[0]}
        self.ranges = {name: np.array([it[name] for it in ranges]) for name in ranges[0]}
        self.studies = np.array(numbers)
        self.by_mean_s = np.array(by_mean_s)
        self.truth_s = np.array(truth_s)
        self.simulated_s = np.array([it.seconds for it in self.simulations])
        self.misses = np.log(self.truth_s / self.simulated_s)
        self.folds = np.array([fold_of(it) for it in studies])[self.studies]
        _, self.sources = np.unique([studies[n]["repo"] for n in numbers], return_inverse=True)
        self.weights = 1 / np.bincount(self.sources)[self.sources]

    def by_source(self, values, rows):
        """The mean of the values within each source, since each counts once."""
        return np.bincount(self.sources, values * self.weights)[np.unique(self.sources[rows])]

    def fit(self, features, targets, rows, level):
        return fit_quantile(features[rows], targets[rows], self.weights[rows], level, ROUNDS)

    def held_out(self, features, targets, rows, level):
        """Each row's prediction by a fit on the rows of other sources."""
        inner_folds = np.unique(self.sources[rows]).searchsorted(self.sources) % INNER_FOLDS
        predictions = np.zeros(len(targets))
        for fold in range(INNER_FOLDS):
            is_held = inner_folds == fold
            scales = self.fit(features, targets, rows & ~is_held, level)
            predictions[is_held] = features[is_held] @ scales
        return predictions

    def pinball(self, errors, rows, level):
        return self.by_source(np.maximum(level * errors, (level - 1) * errors), rows)

    def shrinkage(self, features, rows):
        """The factor on the fitted shift that does best on held-out sources, and its losses."""
        shifts = self.held_out(features, self.misses, rows, LEVEL)
        losses = {it: self.pinball(self.misses - it * shifts, rows, LEVEL) for it in SHRINKAGES}
        return min(losses.items(), key=lambda it: it[1].mean())

    def shift(self, features, rows):
        factor, _ = self.shrinkage(features, rows)
        return factor * self.fit(features, self.misses, rows, LEVEL)

    def range_losses(self, features, misses, rows):
        errors = [side - self.held_out(features, side, rows, 0.9) for side in (-misses, misses)]
        return sum(self.pinball(it, rows, 0.9) for it in errors)

    def range_model(self, features, misses, rows):
        return RangeModel(*(self.fit(features, side, rows, 0.9) for side in (-misses, misses)))


def columns(table, names):
    return np.column_stack(list(table.values()))[:, [list(table).index(name) for name in names]]


def choose(table, losses_of):
    """Adds the best candidate for as long as its gain over the sources exceeds a standard error."""
    names = []
    losses = losses_of(columns(table, names))
    while len(names) < len(table):
        others = [name for name in table if name not in names]
        gains = {name: losses - losses_of(columns(table, [*names, name])) for name in others}
        best = max(gains, key=lambda name: gains[name].mean())
        if gains[best].mean() <= gains[best].std(ddof=1) / math.sqrt(len(losses)):
            break
        names.append(best)
        losses = losses - gains[best]
    return names


def chosen_within(cases, rows):
    """The low end, estimate and high end of all cases, with every choice made within `rows`."""
    names = choose(cases.shifts, lambda features: cases.shrinkage(features, rows)[1])
    features = columns(cases.shifts, names)
    print(f"shift: {names}, shrunk by {cases.shrinkage(features, rows)[0]}")
    estimates = cases.simulated_s * np.exp(features @ cases.shift(features, rows))
    misses = np.log(cases.truth_s / estimates)
    names = choose(cases.ranges, lambda features: cases.range_losses(features, misses, rows))
    print(f"range: {names}")
    features = columns(cases.ranges, names)
    sides = cases.range_model(features, misses, rows)
    lows = estimates * np.exp(-features @ sides.below)
    highs = estimates * np.exp(features @ sides.above)
    return np.array([lows, estimates, highs])


def nested(cases):
    """The low end, estimate and high end of each case, by choices made without its fold."""
    by_fold = [chosen_within(cases, cases.folds != fold) for fold in range(FOLDS)]
    return np.choose(cases.folds, by_fold)


def report(name, cases, low, estimate, high):
    truth = cases.truth_s
    usual = np.bincount(cases.studies, truth)[cases.studies] / MOMENTS
    outside = np.maximum(np.maximum(low - truth, truth - high), 0)
    figures = {
        "error": abs(estimate - truth) / usual,
        "log error": abs(np.log(estimate / truth)),
        "below": truth < low,
        "above": truth > high,
        "range loss": (high - low + 10 * outside) / usual,
    }
    means = {key: cases.by_source(it, truth > 0).mean() for key, it in figures.items()}
    print(f"{name:12}", *(f"  {key} {mean:.3f}" for key, mean in means.items()))


def fit(cases, rows):
    """The model of parts, with its own features."""
    features = np.array([it.shift_features for it in cases.simulations])
    shift = cases.shift(features, rows)
    misses = cases.misses - features @ shift
    features = np.array([it.range_features for it in cases.simulations])
    return PartsModel(shift, cases.range_model(features, misses, rows))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("studies", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ship", action="store_true")
    arguments = parser.parse_args()
    with gzip.open(arguments.studies, "rt") as lines:
        cases = Cases([json.loads(line) for line in lines])
    report("mean so far", cases, *[cases.by_mean_s] * 3)
    report("simulation", cases, *[cases.simulated_s] * 3)
    report("nested", cases, *nested(cases))
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for fold in range(FOLDS):
        path = arguments.folder / f"{fold}.npz"
        own = model.load(path) if path.exists() else model.shipped()  # as `traineta fit` wrote it
        model.save(replace(own, parts=fit(cases, cases.folds != fold)), path)
    parts = fit(cases, cases.truth_s > 0)
    print(parts)
    if arguments.ship:
        model.save(replace(model.shipped(), parts=parts), model.SHIPPED)


if __name__ == "__main__":
    main()
