"""Work in Dong & Luo's unit U: one training sample, or one step where samples are not known."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.state.progress import Progress
from traineta.forecast.state.schedule import WorkLeft
from traineta.portable.plan import Plan

VALIDATION_WEIGHT = 1 / 3  # a forward pass, against a forward and a backward pass


@dataclass(frozen=True)
class Costs:
    """What each kind of work costs, in Dong & Luo's unit U."""

    batch: float
    validation_batch: float
    check: float
    in_samples: bool

    def done(self, batches: float, progress: Progress) -> float:
        """The cost of so many training batches, and of all validation so far."""
        validation = progress.checks * self.check + progress.validated * self.validation_batch
        return batches * self.batch + validation

    def left(self, work: WorkLeft, progress: Progress) -> Floats:
        """The cost of the work that is left, less that of the validation under way."""
        validation = work.checks * self.check - progress.validated * self.validation_batch
        return work.batches * self.batch + np.maximum(validation, 0)


def unit_costs(plan: Plan, progress: Progress) -> Costs:
    """The costs in samples if the plan or the loader gives a size, and otherwise in steps."""
    if plan.samples_per_step is None and progress.batch_size:
        batch = progress.batch_size
        in_samples = True
    else:
        batch = (plan.samples_per_step or 1) / plan.accumulate
        in_samples = bool(plan.samples_per_step)
    validation_size = progress.validation_batch_size if in_samples else None
    validation_batch = VALIDATION_WEIGHT * (validation_size or batch)
    check = validation_batch * (progress.validation_batches or 0)
    return Costs(batch, validation_batch, check, in_samples)
