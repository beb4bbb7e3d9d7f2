"""The direction and the cap of a logged run: as the user says, its files state or it shows."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from traineta.forecast.stopping.unstated import improving_mode
from traineta.logs.readers.check_table import RECENT_CHECKS, CheckTable
from traineta.logs.readers.reader import LogMetadata
from traineta.loops import names
from traineta.loops.overrides import Overrides
from traineta.portable.plan import Numbering

FIRST_CHECKS = 1000  # how many are enough to show a direction, or the checks of one epoch


def metric_mode(metric: str, metadata: LogMetadata, checks: CheckTable) -> Literal["min", "max"]:
    """The direction in which a metric improves, as the log states or its name implies.

    Failing both, the metric is taken to have improved since its start.
    """
    if metric == metadata.metric and metadata.mode:
        return metadata.mode
    return names.implied_mode(metric) or improving_mode(checks.values[:FIRST_CHECKS])


def usual_spacing(positions: "np.typing.ArrayLike") -> float | None:
    """The usual gap between checks, in the log's own count."""
    gaps = np.diff(positions)
    forward_gaps = gaps[gaps > 0]
    if len(forward_gaps) == 0:
        return None
    return float(np.median(forward_gaps))


def own_numbering(metadata: LogMetadata, given: Overrides, checks: CheckTable) -> Numbering | None:
    """The rounds, epochs or steps at which the log says that its checks fell, if they are even."""
    in_steps = metadata.unit == "check" or not usual_spacing(checks.epochs[-RECENT_CHECKS:])
    positions = checks.steps if in_steps else checks.epochs
    spacing = usual_spacing(positions[-RECENT_CHECKS:])
    if not spacing or spacing % 1 != 0:
        return None
    if in_steps and spacing == 1:
        # Such steps only count the checks.
        return None
    span = positions[-1] - positions[0]
    if not math.isfinite(span):
        return None
    missing_checks = span / spacing - len(checks) + 1
    if abs(missing_checks) > 1:
        return None
    cap, cap_is_steps = _stated_cap(metadata, given)
    if cap_is_steps != in_steps:
        cap = None
    unit = "step" if in_steps else metadata.unit
    start = positions[0] - spacing
    return Numbering(unit, start, spacing, cap)


def cap_in_checks(metadata: LogMetadata, given: Overrides, checks: CheckTable) -> int | None:
    """The number of the check at which the run reaches its cap, or None if that is unknown."""
    cap, cap_is_steps = _stated_cap(metadata, given)
    if cap is None:
        return None
    if cap_is_steps:
        return _step_cap_in_checks(cap, checks)
    return _epoch_cap_in_checks(cap, metadata, checks)


def _stated_cap(metadata: LogMetadata, given: Overrides) -> tuple[int | None, bool]:
    """The user's cap or else the log's, and whether it counts steps."""
    if given.max_epochs:
        return given.max_epochs, False
    return metadata.cap, metadata.cap_is_steps


def _step_cap_in_checks(cap: int, checks: CheckTable) -> int | None:
    steps = checks.steps
    if not _has_known_ends(steps):
        return None
    # A lone check lies as far from the start as the next will lie from it.
    spacing = usual_spacing(steps[-RECENT_CHECKS:]) or steps[-1] or 1
    steps_left = cap - steps[-1]
    if steps[0] == 0 and spacing == 1:
        # Every step has a check, and they are counted from 0.
        steps_left -= 1
    return len(checks) + _checks_within(steps_left, spacing)


def _epoch_cap_in_checks(cap: int, metadata: LogMetadata, checks: CheckTable) -> int:
    epochs = checks.epochs
    if not _has_known_ends(epochs):
        return max(cap, len(checks))
    checks_per_epoch = epochs[:FIRST_CHECKS].count(epochs[0])
    if epochs[0] != epochs[-1] and checks_per_epoch > 1:
        return max(cap * checks_per_epoch, len(checks))
    counts_from = epochs[0] if metadata.first_epoch is None else metadata.first_epoch
    epochs_left = cap - epochs[-1]
    if counts_from == 0:
        epochs_left -= 1
    spacing = usual_spacing(epochs[-RECENT_CHECKS:]) or 1
    if metadata.checks_at_cap:
        return len(checks) + max(math.ceil(epochs_left / spacing), 0)
    return len(checks) + _checks_within(epochs_left, spacing)


def _has_known_ends(positions: Sequence[float]) -> bool:
    """Whether there are checks, and the log gives the position of the first and of the last."""
    return len(positions) > 0 and math.isfinite(positions[-1] + positions[0])


def _checks_within(distance: float, spacing: float) -> int:
    """How many more checks fit in a distance, with some slack for positions that were rounded."""
    return max(math.floor(distance / spacing + 0.02), 0)
