"""The direction and the cap of a logged run: as the user says, its files state or it shows."""

import math
from typing import Literal

import numpy as np

from traineta.forecast.stopping.unstated import improving_mode
from traineta.logs.readers.check_table import CheckTable
from traineta.logs.readers.reader import LogMetadata
from traineta.loops import names
from traineta.loops.overrides import Overrides
from traineta.portable.plan import Numbering


def metric_mode(metric: str, metadata: LogMetadata, checks: CheckTable) -> Literal["min", "max"]:
    """Which way is better. A name that does not tell is taken to have improved since its start."""
    if mode := (metadata.mode if metric == metadata.metric else None) or names.implied_mode(metric):
        return mode
    return improving_mode(checks.values[:1000])


def usual_spacing(positions: "np.typing.ArrayLike") -> float | None:
    """The usual gap between checks, in the log's own count."""
    gaps = np.diff(positions)
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else None


def own_numbering(metadata: LogMetadata, given: Overrides, checks: CheckTable) -> Numbering | None:
    """The rounds, epochs or steps at which the log says that its checks fell, if they are even."""
    in_steps = metadata.unit == "check" or not usual_spacing(checks.epochs[-20:])
    positions = checks.steps if in_steps else checks.epochs
    spacing = usual_spacing(positions[-20:])
    if not spacing or spacing % 1 or (in_steps and spacing == 1):
        return None
    if not abs(positions[-1] - positions[0]) < math.inf:
        return None
    if abs((positions[-1] - positions[0]) / spacing - len(checks) + 1) > 1:
        return None
    cap, is_in_steps = (
        given.max_epochs or metadata.cap,
        metadata.cap_is_steps and not given.max_epochs,
    )
    start = positions[0] - spacing
    unit = "step" if in_steps else metadata.unit
    return Numbering(unit, start, spacing, cap if is_in_steps == in_steps else None)


def cap_in_checks(metadata: LogMetadata, given: Overrides, checks: CheckTable) -> int | None:
    """The number of the check at which the run reaches its cap."""
    cap, count = given.max_epochs or metadata.cap, len(checks)
    in_steps = metadata.cap_is_steps and not given.max_epochs
    positions = checks.steps if in_steps else checks.epochs
    if cap is None or not count or not math.isfinite(positions[-1] + positions[0]):
        return None if in_steps or cap is None else max(cap, count)
    first, last = positions[0], positions[-1]
    if not in_steps and first != last and (each := positions[:1000].count(first)) > 1:
        return max(cap * each, count)
    counts_from = 1 if in_steps else metadata.first_epoch
    from_zero = first == 0 if counts_from is None else counts_from == 0
    spacing = usual_spacing(positions[-20:]) or (last if in_steps else 1) or 1
    return count + max(math.floor((cap - last - from_zero) / spacing + 0.02), 0)
