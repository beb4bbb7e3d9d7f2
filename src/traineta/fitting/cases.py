"""A case is a logged curve under a stop rule that is drawn at random."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from traineta.fitting.corpus import SHORTEST_CURVE, Run, Series
from traineta.fitting.simulated import log_uniform
from traineta.stopping.curve import Check, Curve
from traineta.stopping.rules import Patience, Stopper


@dataclass(frozen=True)
class Case:
    run: Run
    series: Series
    rule: Patience
    cap: int | None
    stride: int = 1  # 2 takes every second check, as if validation were half as frequent
    hides_lr: bool = False
    hides_train_loss: bool = False

    def checks(self) -> list[Check]:
        kept, nothing = slice(self.stride - 1, None, self.stride), np.full(len(self.run), np.nan)
        lrs = nothing if self.hides_lr else self.run.lrs
        train_losses = nothing if self.hides_train_loss else self.run.train_losses
        columns = (column[kept].tolist() for column in (self.series.values, lrs, train_losses))
        return list(zip(*columns, strict=True))

    def stop(self) -> int | None:
        """None if the log ends first. Such a case is kept, or short runs would be favoured."""
        stopper = Stopper(self.rule)
        for check, (value, _, _) in enumerate(self.checks(), start=1):
            stopper.see(value)
            if stopper.has_fired:
                return check
        return None

    def curve_after(self, moments: Sequence[int]) -> Iterator[Curve]:
        """The one curve, as it stands after each of these rising numbers of checks."""
        curve, checks = Curve(self.rule), self.checks()
        for moment in moments:
            for check in checks[len(curve) : moment]:
                curve.add(*check)
            yield curve


def draw_runs(runs: Sequence[Run], count: int, random: Generator) -> list[Run]:
    """A source's runs are alike, so a large source counts for little more than a small one."""
    sizes = Counter(run.source for run in runs)
    weights = np.array([sizes[run.source] ** -0.7 for run in runs])
    return [runs[index] for index in random.choice(len(runs), count, p=weights / weights.sum())]


def draw_case(run: Run, random: Generator) -> Case:
    series = run.series[random.integers(len(run.series))]
    most_stride = min(max(len(run) // (2 * SHORTEST_CURVE), 1), 6)
    stride = 1 if random.random() < 0.65 else int(random.integers(1, most_stride + 1))
    checks = len(run) // stride
    cap = run.cap // stride if run.cap else math.ceil(checks * log_uniform(random, 1.1, 4))
    lenient = cap * round(log_uniform(random, 3, 1000)) if random.random() < 0.7 else None
    return Case(
        run,
        series,
        _draw_rule(series, checks, random),
        lenient if random.random() < 0.1 else cap,
        stride,
        hides_lr=random.random() < 0.25,
        hides_train_loss=random.random() < 0.25,
    )


def _draw_rule(series: Series, checks: int, random: Generator) -> Patience:
    most = max(checks / 2.5, 4)
    low, high = (2.5, min(most, 55)) if random.random() < 0.85 else (0.6, most)
    patience, min_delta = round(log_uniform(random, low, high)), 0.0
    finite = series.values[np.isfinite(series.values)]
    if random.random() < 0.55 and len(finite):
        size = float(np.median(np.abs(finite))) if random.random() < 0.4 else 1.0
        percent = 100 if series.mode == "max" and size == 1 and finite.max() > 1 else 1
        min_delta = log_uniform(random, 5e-5, 8e-3) * size * percent
    kind = random.choice(["anchor", "ratchet", "window"], p=[0.7, 0.15, 0.15])
    return Patience(patience, min_delta, series.mode, kind.item())
