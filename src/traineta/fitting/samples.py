"""Moments of cases, as rows to fit on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from traineta.distribution import Floats
from traineta.fitting.cases import Case
from traineta.stopping.curve import Curve
from traineta.stopping.hazard import BINS, Axis

MOMENTS_PER_CASE = 6


@dataclass(frozen=True)
class Moment:
    curve: Curve  # grows on once the next moment is asked for
    outcome: Floats  # per bin: the share outlasted; for the stop's bin, minus the share observed


def draw_moments(case: Case, random: Generator) -> Iterator[Moment]:
    stop, logged = case.stop(), len(case.run) // case.stride
    spread = (np.arange(MOMENTS_PER_CASE) + random.random(MOMENTS_PER_CASE)) / MOMENTS_PER_CASE
    for curve in case.curve_after((spread * (stop or logged)).astype(int).tolist()):
        axis = Axis.of(curve)
        outcome = axis.passed(logged)
        if stop is not None:
            # Early on a bin is narrower than a check, so the stop is spread over its check.
            within = max(stop - random.random(), axis.origin + 1e-6) if stop > axis.floor else stop
            stop_bin = min(int(np.searchsorted(axis.bin_ends(), within)), BINS - 1)
            outcome[stop_bin] *= -1
            outcome[stop_bin + 1 :] = 0
        if outcome.any():
            yield Moment(curve, outcome)
