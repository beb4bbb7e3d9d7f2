"""How far a run has come, and what it has shown of its own shape."""

import math
from dataclasses import dataclass

from traineta.forecast.state import events
from traineta.portable.plan import Plan

NEW_SPACING, LASTING_GAPS = 1.5, 3  # a factor, and how many gaps in a row must show it


@dataclass
class Progress:
    """The position of a run, in training batches since its very start, earlier processes included.

    Where a run only shows its position, its epoch or step is one batch, of which it may do a part.
    """

    batches: float = 0
    epochs: int = 0
    checks: int = 0
    epoch_began: float = 0
    last_check: float = 0
    counts_batches: bool = False  # False in a loop that only reports
    marks_epochs: bool = False  # False where a check has to stand for the end of an epoch
    validates: bool = False

    epoch_batches: int | None = None
    announced_batches: int | None = None  # a loop may leave its loader early
    usual_epoch_batches: int | None = None  # in earlier runs
    expects_batches: bool = False  # earlier runs counted them
    batch_size: float | None = None
    first_check: float | None = None  # of those whose position is known
    gaps_between_checks: int = 0
    last_gap: float = 0
    equal_gaps: int = 0  # in a row, up to that one

    validated: int = 0  # batches since the last check
    validation_batches: int | None = None
    validation_batch_size: float | None = None

    @classmethod
    def at_start(cls, plan: Plan) -> "Progress":
        """Where a run stands before its first event."""
        batches = round(plan.start_step * plan.accumulate)
        checks, last_check = plan.start_epoch, batches
        if plan.validate_every:
            checks = int(round(plan.start_step / plan.validate_every, 6))
            last_check = round(checks * plan.validate_every * plan.accumulate)
            checks -= min(max(math.ceil(plan.validate_from / plan.validate_every) - 1, 0), checks)
        return cls(batches, plan.start_epoch, checks, batches, last_check)

    def only_reports(self, plan: Plan) -> bool:
        """Whether the loop counts no batches. Until its first check, it may yet do so."""
        may_count = plan.max_steps is not None or self.expects_batches
        return not self.counts_batches and (self.first_check is not None or not may_count)

    def apply(self, event: events.Event, plan: Plan) -> None:
        match event:
            case events.Trained():
                self.batches += event.batches
                self.counts_batches = True
            case events.Reached():
                self._reach(event.done, plan)
            case events.EpochBegan():
                self._begin_epoch(event, plan)
            case events.EpochEnded():
                self._end_epoch(plan)
            case events.EpochRepeated():
                self.batches = self.epoch_began = self.batches - event.batches
                self.epochs, self.validated = self.epochs - event.had_ended, 0
            case events.ValidationBegan():
                self.validates = True
                self.validation_batch_size = event.batch_size
                announced = self.validated + (event.batches or 0)
                self.validation_batches = self.validation_batches or announced or None
            case events.Validated():
                self.validated += event.batches
            case events.HistoryFound():
                self.usual_epoch_batches = event.epoch_batches
                self.expects_batches = "batch" in event.seconds_per_phase
            case events.Rechecked():
                self.checks, self.validates = event.earlier + len(event.values), bool(event.values)
                self.first_check, self.last_check = event.first, event.last
                self.gaps_between_checks = max(len(event.values) - 1, 0)
            case events.Checked():
                self._check(plan)
            case events.CheckedMany():
                self._check(plan)
                self.checks += len(event.values) - 1
                self.gaps_between_checks += len(event.values) - 1

    def _reach(self, done: float, plan: Plan) -> None:
        self.batches, self.counts_batches, self.marks_epochs = done, True, True
        if plan.epoch_name != "step":
            self.epochs = self.epoch_began = math.floor(done)
            self.epoch_batches = 1

    def _begin_epoch(self, event: events.EpochBegan, plan: Plan) -> None:
        self.marks_epochs = self.counts_batches = True
        self.batch_size = event.batch_size or self.batch_size
        done = self.batches - self.epoch_began
        if done and event.batches and done + event.batches == self.epoch_batches:
            return  # a resumed loop that skips the batches it has done
        if done and done == self.epoch_batches:
            self._end_epoch(plan)  # its state was saved on the epoch's last batch
        if self.last_check == self.epoch_began and not plan.validate_every:
            self.last_check = self.batches - event.skipped
        self.epoch_began = self.batches - event.skipped
        if event.batches and event.batches != self.announced_batches:
            self.announced_batches = event.batches
            self._learn_epoch(event.batches, plan)

    def _end_epoch(self, plan: Plan) -> None:
        length = round(self.batches - self.epoch_began)
        self.epochs += 1
        self.epoch_began = self.batches
        if length:
            self._learn_epoch(length, plan)

    def _learn_epoch(self, length: int, plan: Plan) -> None:
        if self.epoch_batches is None:
            self._complete_start(length, plan)
        self.epoch_batches = length

    def _complete_start(self, length: int, plan: Plan) -> None:
        """A start in epochs alone, or in steps alone, tells the other once length is known."""
        if plan.start_epoch and not plan.start_step:
            earlier = plan.start_epoch * length
            self.batches += earlier
            self.epoch_began += earlier
            self.last_check += earlier
            if self.first_check is not None:
                self.first_check += earlier
            if plan.validate_every:
                checks, since = divmod(earlier, round(plan.validate_every * plan.accumulate))
                self.checks += checks
                self.last_check -= since
        elif plan.start_step and not plan.start_epoch:
            epochs = round(plan.start_step * plan.accumulate) // length
            self.epochs += epochs
            self.checks += 0 if plan.validate_every else epochs

    def _check(self, plan: Plan) -> None:
        if not (self.marks_epochs or plan.validate_every) and self.batches > self.epoch_began:
            self._end_epoch(plan)
        self.validates = True
        self.checks += 1
        gap, self.last_check = self.batches - self.last_check, self.batches
        if self.first_check is None:
            self.first_check = self.batches
        else:
            self.gaps_between_checks += 1
            self._heed_new_spacing(
                gap, (self.batches - self.first_check) / self.gaps_between_checks
            )
        self.validation_batches = self.validated or self.validation_batches
        self.validated = 0

    def _heed_new_spacing(self, gap: float, usual: float) -> None:
        """Checks that have come far more or less often of late are taken to go on so."""
        self.equal_gaps = self.equal_gaps + 1 if math.isclose(gap, self.last_gap) else 1
        self.last_gap, is_new = gap, gap > 0 and not usual / NEW_SPACING < gap < usual * NEW_SPACING
        if is_new and self.equal_gaps >= LASTING_GAPS:
            self.first_check = self.batches - gap * self.equal_gaps
            self.gaps_between_checks = self.equal_gaps
