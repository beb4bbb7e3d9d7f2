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
        """Whether the batches before the next check are all done."""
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
        """The share of the epochs that end on a check."""
        if not (self.spacing and self.epoch_length):
            return 0.0
        spacing = max(round(self.spacing), 1)
        return math.gcd(spacing, round(self.epoch_length)) / spacing


@dataclass(frozen=True)
class Unit:
    """The unit in which a run's cap was given, with its position and cap in that unit."""

    name: str
    batches: float | None  # in one of them
    done: float
    cap: float | None


def position_unit(plan: Plan, schedule: Schedule) -> Unit:
    """The run's unit: epochs (or rounds), unless it is planned in steps."""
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
    if length:
        length = max(length, into_epoch)
    end = _batches_at_cap(plan, progress, length)

    if progress.validates or plan.stop or plan.validate_every:
        checks = progress.checks
        last_check = progress.last_check
        spacing = _spacing(plan, progress, length)
    else:
        # In a run that never validates, the end of each epoch stands for a check.
        checks = progress.epochs
        last_check = progress.epoch_began
        spacing = length

    next_check = None
    max_checks = None
    min_checks = 0
    if spacing:
        left_out = math.ceil((plan.validate_from * plan.accumulate - last_check) / spacing - _SLACK)
        next_check = max(last_check + max(left_out, 1) * spacing, progress.batches)
        if end is not None:
            max_checks = checks + _checks_within(end - next_check, spacing, plan)
        at_min_epochs = _batches_after(plan.min_epochs, progress, length) or 0
        least = max(at_min_epochs, plan.min_steps * plan.accumulate)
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


def _batches_after(
    epochs: float | None, progress: Progress, epoch_length: float | None
) -> float | None:
    """The position after so many epochs in all, if their length is known."""
    if epochs is None or not epoch_length:
        return None
    return progress.epoch_began + (epochs - progress.epochs) * epoch_length


def _batches_at_cap(plan: Plan, progress: Progress, epoch_length: float | None) -> float | None:
    """The position at the nearer of the two caps, or the present one if that is past it."""
    caps = []
    at_max_epochs = _batches_after(plan.max_epochs, progress, epoch_length)
    if at_max_epochs is not None:
        caps.append(at_max_epochs)
    if plan.max_steps is not None:
        caps.append(plan.max_steps * plan.accumulate)
    if not caps:
        return None
    return max(min(caps), progress.batches)


def _checks_within(batches: float, spacing: float, plan: Plan) -> int:
    """How many checks fall in the batches from the next check to the cap, with that next one."""
    further = batches / spacing
    if plan.checks_at_cap:
        further = math.ceil(further - _SLACK)
    return max(math.floor(further + _SLACK) + 1, 0)


def _as_if_counted(plan: Plan, progress: Progress) -> Progress:
    """The progress of a loop that only reports, as if it had counted its batches.

    A check stands for `validate_every` steps, or else for an epoch of one step.
    """
    checks = progress.checks
    checked = round(checks * (plan.validate_every or 1) * plan.accumulate)
    if plan.validate_every:
        return Progress(batches=max(checked, progress.batches), checks=checks, last_check=checked)
    if plan.max_steps is not None:
        return progress
    return Progress(
        batches=checked,
        epochs=checks,
        checks=checks,
        epoch_began=checked,
        last_check=checked,
        validates=True,
        epoch_batches=math.ceil(plan.accumulate),
    )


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
