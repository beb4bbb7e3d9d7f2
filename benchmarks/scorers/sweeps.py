"""Scores the time left of real sweeps, beside Optuna's bar and the mean so far, and fits the model.

    python benchmarks/scorers/sweeps.py STUDIES [--ship]

STUDIES is JSON Lines, gzipped or not. A line has a `repo`, as `owner/name`, and `trials`, each with
`start` and `end` in seconds, `params`, and a `state`: "complete", "pruned" or "fail". A study is
told its number of trials and of workers, and asked at 24 even moments after its first trial's end.

traineta's row is by nested cross-validation: for each of three folds of the owners, features and
shrinkage are chosen and fitted within the other two. The model should have just the features that
most of those choices agree on. With --ship, their fit on all studies replaces the shipped one.
"""

import collections
import itertools
import math
import sys
from dataclasses import dataclass, replace

import numpy as np
from command_line import corpus_parser
from replays import MOMENTS, tqdms_average

from traineta.cli.score import print_scores
from traineta.forecast import model
from traineta.forecast.fitting.corpus import FOLDS, fold_of, read_entries
from traineta.forecast.fitting.pace_ranges import fit_quantile
from traineta.forecast.fitting.scoring import even_moments, figures_of, mean_by_project
from traineta.forecast.job_forecast import JobForecast
from traineta.forecast.state import events
from traineta.forecast.state.parts import JobState
from traineta.forecast.timing.alike_parts import PartsModel, simulate
from traineta.forecast.timing.pace import RangeModel
from traineta.portable.part_counter import plain_params

INNER_FOLDS = 5
OVERLAP_S = 0.05  # by which one worker's trials may seem to overlap
LEVEL = 0.47  # of the estimate. Below the median, it is seldom many times too long.
SHRINKAGES = (1.0, 0.75, 0.5)
ROUNDS = 100
STATES = {"complete": "finished", "pruned": "pruned", "fail": "failed"}


@dataclass(frozen=True)
class Study:
    """A finished sweep: when each trial started and ended, and the same as a job's events."""

    project: str
    starts: np.ndarray
    ends: np.ndarray
    events: list

    @property
    def moments(self):
        """The times at which it is asked."""
        return even_moments(self.ends.min(), self.ends.max(), MOMENTS)

    @property
    def truth_s(self):
        return self.ends.max() - self.moments

    @property
    def workers(self):
        """The most trials that ran at once."""
        changes = [(start, 1) for start in self.starts]
        changes += [(end, -1) for end in np.maximum(self.starts, self.ends - OVERLAP_S)]
        return max(1, *itertools.accumulate(change for _, change in sorted(changes)))


def study_of(record):
    beginnings = []
    endings = []
    for number, trial in enumerate(record["trials"]):
        params = plain_params(trial["params"])
        beginnings.append(events.PartBegan(trial["start"], number, None, params))
        endings.append(events.PartEnded(trial["end"], number, STATES[trial["state"]]))
    return Study(
        project=record["repo"],
        starts=np.array([event.at for event in beginnings]),
        ends=np.array([event.at for event in endings]),
        events=sorted(beginnings + endings, key=lambda event: event.at),
    )


def by_average(study, average):
    """The trials left, times an average of the time from one's end to the next one's."""
    ends = np.sort(study.ends)
    gaps = np.diff(ends, prepend=0)
    counts = np.searchsorted(ends, study.moments, side="right")
    return [average(gaps[:ended]) * (len(ends) - ended) for ended in counts]


def simulations(study):
    """At each moment, the simulation of the workers, and what might correct it and its range."""
    workers = study.workers
    job = JobState()
    job.apply(events.JobPlanned(0.0, len(study.ends), workers=workers))
    waiting = collections.deque(study.events)
    for now in study.moments:
        while waiting[0].at <= now:
            job.apply(waiting.popleft())
        parts = JobForecast(job, now, None, None, False, model.shipped().parts).alike_parts()
        busy_s = np.maximum(np.minimum(study.ends, now) - study.starts, 0).sum()
        simulation = simulate(parts)
        shifts = shift_candidates(simulation, busy_s / now / workers)
        yield simulation, shifts, range_candidates(simulation)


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
        moments = [moment for study in studies for moment in simulations(study)]
        self.simulations, shifts, ranges = zip(*moments, strict=True)
        self.shifts = {name: np.array([row[name] for row in shifts]) for name in shifts[0]}
        self.ranges = {name: np.array([row[name] for row in ranges]) for name in ranges[0]}
        self.truth_s = np.concatenate([study.truth_s for study in studies])
        self.simulated_s = np.array([simulation.seconds for simulation in self.simulations])
        self.misses = np.log(self.truth_s / self.simulated_s)
        projects = np.repeat([study.project for study in studies], MOMENTS)
        self.folds = np.array([fold_of(project) for project in projects])
        _, self.sources = np.unique(projects, return_inverse=True)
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
        losses = {
            factor: self.pinball(self.misses - factor * shifts, rows, LEVEL)
            for factor in SHRINKAGES
        }
        best = min(losses, key=lambda factor: losses[factor].mean())
        return best, losses[best]

    def shift(self, features, rows):
        factor, _ = self.shrinkage(features, rows)
        return factor * self.fit(features, self.misses, rows, LEVEL)

    def range_losses(self, features, misses, rows):
        errors = [side - self.held_out(features, side, rows, 0.9) for side in (-misses, misses)]
        return sum(self.pinball(side, rows, 0.9) for side in errors)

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


def scores(studies, forecasts):
    """The figures of the low ends, estimates and high ends of all moments. One row has no range."""
    rows = np.broadcast_to(forecasts, (3, len(studies) * MOMENTS))
    by_study = zip(studies, np.hsplit(rows, len(studies)), strict=True)
    return mean_by_project(
        (study.project, figures_of(*forecast, study.truth_s)) for study, forecast in by_study
    )


def fit(cases, rows):
    """The model of parts, with its own features."""
    features = np.array([simulation.shift_features for simulation in cases.simulations])
    shift = cases.shift(features, rows)
    misses = cases.misses - features @ shift
    features = np.array([simulation.range_features for simulation in cases.simulations])
    return PartsModel(shift, cases.range_model(features, misses, rows))


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--ship", action="store_true")
    arguments = parser.parse_args()
    studies = read_entries(arguments.corpus, study_of, "study", "repo and trials")
    projects = {study.project for study in studies}
    if len(set(map(fold_of, projects))) < FOLDS:
        sys.exit(f"{arguments.corpus} has too few owners to fill {FOLDS} folds")
    cases = Cases(studies)
    forecasts = {
        "Optuna's bar": np.ravel([by_average(study, tqdms_average) for study in studies]),
        "mean so far": np.ravel([by_average(study, np.mean) for study in studies]),
        "simulation alone": cases.simulated_s,
        "traineta": nested(cases),
    }
    print(f"{len(studies):,} studies of {len(projects)} projects")
    print_scores({name: scores(studies, rows) for name, rows in forecasts.items()})
    if arguments.ship:
        parts = fit(cases, cases.truth_s > 0)
        print(parts)
        model.save(replace(model.shipped(), parts=parts), model.SHIPPED)


if __name__ == "__main__":
    main()
