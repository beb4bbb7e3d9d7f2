"""The schedule ahead: where the checks will fall, and how much work lies before each."""

import math
from dataclasses import dataclass

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.state.progress import Progress
from traineta.portable.plan import Plan

_SLACK = 1e-9  # a learnt spacing is fractional


@dataclass(frozen=True)
class WorkLeft:
    """The work until the end. Each array is in the form of `distribution.to_values`."""

    batches: Floats
    checks: Floats
    bare_epochs: Floats  # those that end without a check


@dataclass(frozen=True)
class Schedule:
    """Where a run stands and where its checks will fall, in batches; None where nothing tells."""

    batches: float
    epochs: float
    checks: int
    epoch_length: float | None
    spacing: float | None
    next_check: float | None
    end: float | None
    max_checks: int | None
    min_checks: int

    @property
    def check_is_due(self) -> bool:
        return self.next_check is not None and self.next_check <= self.batches

    def batches_at(self, stops: Floats | None) -> Floats | None:
        """Where the run ends if its last check is one of `stops`, or with None, at the cap."""
        if stops is None or self.next_check is None or self.spacing is None:
            return None if self.end is None else np.array([self.end])
        positions = self.next_check + (stops - self.checks - 1) * self.spacing
        if self.max_checks is not None and self.end is not None:
            positions = np.where(stops >= self.max_checks, self.end, positions)
        return np.maximum(positions, self.batches)

    def work_until(self, stops: Floats | None) -> WorkLeft | None:
        """The work that is left if the last check is one of `stops`, or with None, to the cap."""
        positions = self.batches_at(stops)
        if positions is None:
            return None
        batches = positions - self.batches
        checks = np.zeros_like(batches)
        if stops is not None and self.spacing is not None:
            checks = stops - self.checks
        bare_epochs = np.zeros_like(batches)
        if self.epoch_length:
            bare_epochs = np.floor(batches / self.epoch_length * (1 - self._share_checked()))
        return WorkLeft(batches, checks, bare_epochs)

    def _share_checked(self) -> float:
        """How many of the epochs end on a check."""
        if not (self.spacing and self.epoch_length):
            return 0.0
        spacing = max(round(self.spacing), 1)
        return math.gcd(spacing, round(self.epoch_length)) / spacing


@dataclass(frozen=True)
class Unit:
    """What a run's position is told in: that in which its cap was given."""

    name: str
    batches: float | None  # in one of them
    done: float
    cap: float | None


def position_unit(plan: Plan, schedule: Schedule) -> Unit:
    """Epochs (or rounds), unless the run is planned in steps."""
    in_epochs = plan.max_epochs is not None or not plan.validate_every
    if plan.max_steps is None and in_epochs and plan.epoch_name != "step":
        return Unit(plan.epoch_name, schedule.epoch_length, schedule.epochs, plan.max_epochs)
    return Unit("step", plan.accumulate, schedule.batches // plan.accumulate, plan.max_steps)


def schedule_ahead(plan: Plan, progress: Progress) -> Schedule:
    """The schedule that follows from the plan, and from what the run has shown of itself."""
    if progress.only_reports(plan):
        progress = _as_if_counted(plan, progress)
    into_epoch = progress.batches - progress.epoch_began
    length: float | None = progress.epoch_batches or progress.usual_epoch_batches
    length = length and max(length, into_epoch)

    def after_epochs(epochs: float | None) -> float | None:
        if epochs is None or not length:
            return None
        return progress.epoch_began + (epochs - progress.epochs) * length

    ends = [after_epochs(plan.max_epochs), plan.max_steps and plan.max_steps * plan.accumulate]
    end = min((max(end, progress.batches) for end in ends if end is not None), default=None)

    checks, last_check = progress.checks, progress.last_check
    spacing = _spacing(plan, progress, length)
    if not (progress.validates or plan.stop or plan.validate_every):
        checks, last_check, spacing = progress.epochs, progress.epoch_began, length

    next_check = max_checks = None
    min_checks = 0
    if spacing:
        left_out = math.ceil((plan.validate_from * plan.accumulate - last_check) / spacing - _SLACK)
        next_check = max(last_check + max(left_out, 1) * spacing, progress.batches)
        if end is not None:
            further = (end - next_check) / spacing
            further = math.ceil(further - _SLACK) if plan.checks_at_cap else further
            max_checks = checks + max(math.floor(further + _SLACK) + 1, 0)
        least = max(after_epochs(plan.min_epochs) or 0, plan.min_steps * plan.accumulate)
        min_checks = checks + math.ceil((least - next_check) / spacing - _SLACK) + 1
    elif plan.max_epochs is not None:
        max_checks = checks + max(math.ceil(plan.max_epochs) - progress.epochs, 0)
    return Schedule(
        batches=progress.batches,
        epochs=progress.epochs + (into_epoch / length if length else 0),
        checks=checks,
        epoch_length=length,
        spacing=spacing,
        next_check=next_check,
        end=end,
        max_checks=max_checks,
        min_checks=min_checks,
    )


def _as_if_counted(plan: Plan, progress: Progress) -> Progress:
    """Where a loop only reports, a check is `validate_every` steps or a one-step epoch."""
    checks = progress.checks
    checked = round(checks * (plan.validate_every or 1) * plan.accumulate)
    if plan.validate_every:
        return Progress(max(checked, progress.batches), 0, checks, 0, checked)
    if plan.max_steps is not None:
        return progress
    length = math.ceil(plan.accumulate)
    return Progress(checked, checks, checks, checked, checked, validates=True, epoch_batches=length)


def _spacing(plan: Plan, progress: Progress, epoch_length: float | None) -> float | None:
    """Batches from one check to the next."""
    if plan.validate_every:
        return plan.validate_every * plan.accumulate
    if progress.first_check is not None and progress.last_check > progress.first_check:
        return (progress.last_check - progress.first_check) / progress.gaps_between_checks
    if progress.first_check and not (plan.start_epoch or plan.start_step):
        return progress.first_check
    if not epoch_length:
        return None
    unchecked_epochs = math.ceil((progress.batches - progress.last_check) / epoch_length)
    return max(unchecked_epochs, 1) * epoch_length
