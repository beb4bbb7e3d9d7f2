"""Whether a fit has diverged: its loss has turned NaN, or has leapt and stayed up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from traineta.distribution import Floats
from traineta.portable.plan import Mode

LASTING_CHECKS = 3
LASTING_BESIDE_TRAINING = 10  # while the training loss does well, bad values often pass
LEVEL_CHECKS = 5  # whose median is the level from which a loss leaps
LEAP_FACTOR = 2.5
NOISE_FACTOR = 1.5  # a leap is so much larger than any earlier rise
EARLY_LEAP_FACTOR = 10.0  # within the first checks, in which a loss may well swing
LOST_SHARE = 0.5  # of its first value, which a loss must be back at


@dataclass(frozen=True)
class Divergence:
    """Where a fit has diverged, and how."""

    check: int  # the first bad one, counted from 1 among the values that were given
    kind: Literal["nan", "leap"]  # an infinite value counts as NaN
    place: str = ""  # of that check, such as "epoch 7"; a `Status` has it

    @property
    def cause(self) -> str:
        """A clause such as "its loss turned NaN at epoch 7"."""
        place = self.place or f"check {self.check:,}"
        if self.kind == "nan":
            return f"its loss turned NaN at {place}"
        return f"its loss leapt at {place} and stayed up"


def find_divergence(
    values: Sequence[float | None], train_losses: Sequence[float], mode: Mode | None
) -> Divergence | None:
    """The divergence that lasts until the latest check; None for a fit that is well, or is again.

    A value of None is missing. `mode` is that of the values, if it is known.
    """
    losses = np.array(train_losses, dtype=float)
    found = _turn_to_nan(values) or _leap_of_values(values, mode)
    if found is None:
        return _divergence_of_training(losses)
    bad_checks = len(values) - found.check + 1
    if bad_checks < LASTING_BESIDE_TRAINING and _trains_well(losses):
        return None
    return found


def _trains_well(losses: Floats) -> bool:
    """Whether the latest training loss is near the lowest. One that is repeated may be stale."""
    if len(losses) < 2 or losses[-1] == losses[-2] or not losses[-1] > 0:
        return False
    return bool(losses[-1] < NOISE_FACTOR * np.nanmin(losses))


def _divergence_of_training(losses: Floats) -> Divergence | None:
    """A missing training loss is NaN too, so only one that came with every check can tell."""
    is_finite = np.isfinite(losses)
    finite_count = int(is_finite.sum())
    if finite_count < LASTING_CHECKS or not is_finite[:finite_count].all():
        return None
    if len(losses) - finite_count > 1:
        return Divergence(finite_count + 1, "nan")
    return _leap(losses)


def _turn_to_nan(values: Sequence[float | None]) -> Divergence | None:
    """One NaN is enough, unless the values began with it or have come back from one before."""
    if not values or values[-1] is None or math.isfinite(values[-1]):
        return None
    checks = np.flatnonzero([value is not None for value in values])
    finite_places = np.flatnonzero(np.isfinite(np.array(values, dtype=float)[checks]))
    first_bad = finite_places[-1] + 1 if finite_places.size else 0
    earlier_nans = first_bad - finite_places.size
    is_new = first_bad > 0 and not earlier_nans
    if is_new or len(checks) - first_bad >= LASTING_CHECKS + earlier_nans:
        return Divergence(int(checks[first_bad]) + 1, "nan")
    return None


def _leap_of_values(values: Sequence[float | None], mode: Mode | None) -> Divergence | None:
    """A leap, if the values are a loss. With no mode, they are one if they fell until then."""
    if mode == "max" or not values:
        return None
    first = values[0]
    last = values[-1]
    if first is not None and last is not None and last < LOST_SHARE * first:
        return None  # as most fits, with no need to go through all their values
    leap = _leap(np.array(values, dtype=float))
    if leap is None or mode:
        return leap
    before = np.array(values[: leap.check - 1], dtype=float)
    changes = np.diff(before[np.isfinite(before)])
    has_fallen = changes.size > 1 and changes.sum() < -np.abs(changes).sum() / 2
    return leap if has_fallen else None


def _leap(losses: Floats) -> Divergence | None:
    """The check since which the loss has stayed far above its level just before.

    A loss that overfits creeps up, and one near zero may treble without losing what was learnt.
    Neither is a leap.
    """
    checks = np.flatnonzero(np.isfinite(losses))
    losses = losses[checks]
    if len(losses) <= LASTING_CHECKS or losses.min() <= 0:
        return None
    lost_level = LOST_SHARE * losses[0]
    if losses[-LASTING_CHECKS:].min() < max(lost_level, LEAP_FACTOR * losses.min()):
        return None

    earlier = np.concatenate([np.full(LEVEL_CHECKS, losses[0]), losses[:-1]])
    windows = sliding_window_view(earlier, LEVEL_CHECKS)
    largest_rise = np.maximum.accumulate(windows[:, -1] / windows[:, -2])
    factor = np.maximum(NOISE_FACTOR * largest_rise, LEAP_FACTOR)
    factor[:LASTING_CHECKS] = EARLY_LEAP_FACTOR
    lowest_since = np.minimum.accumulate(losses[::-1])[::-1]
    is_leap = lowest_since >= np.maximum(factor * np.median(windows, axis=1), lost_level)
    leaps = np.flatnonzero(is_leap[: 1 - LASTING_CHECKS])
    if not leaps.size:
        return None
    return Divergence(int(checks[leaps[0]]) + 1, "leap")
