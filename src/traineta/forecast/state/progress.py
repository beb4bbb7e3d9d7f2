"""How far a run has come, and what it has shown of its own shape."""

import math
from dataclasses import dataclass

from traineta.forecast.state import events
from traineta.portable.plan import Plan

# The spacing of checks has changed once so many gaps in a row are off by this factor.
NEW_SPACING = 1.5
LASTING_GAPS = 3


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
    equal_gaps: int = 0  # in a row, up to the last gap

    validated: int = 0  # batches since the last check
    validation_batches: int | None = None
    validation_batch_size: float | None = None

    @classmethod
    def at_start(cls, plan: Plan) -> "Progress":
        """Where a run stands before its first event."""
        batches = round(plan.start_step * plan.accumulate)
        checks = plan.start_epoch
        last_check = batches
        if plan.validate_every:
            checks = int(round(plan.start_step / plan.validate_every, 6))
            last_check = round(checks * plan.validate_every * plan.accumulate)
            left_out = max(math.ceil(plan.validate_from / plan.validate_every) - 1, 0)
            checks -= min(left_out, checks)
        return cls(batches, plan.start_epoch, checks, batches, last_check)

    def only_reports(self, plan: Plan) -> bool:
        """Whether the loop counts no batches. Until its first check, it may yet do so."""
        if self.counts_batches:
            return False
        may_count = plan.max_steps is not None or self.expects_batches
        return self.first_check is not None or not may_count

    def apply(self, event: events.Event, plan: Plan) -> None:
        """Moves the position by an event, and learns from it the lengths of epochs and checks."""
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
                self._repeat_epoch(event)
            case events.ValidationBegan():
                self._begin_validation(event)
            case events.Validated():
                self.validated += event.batches
            case events.HistoryFound():
                self.usual_epoch_batches = event.epoch_batches
                self.expects_batches = "batch" in event.seconds_per_phase
            case events.Rechecked():
                self._replace_checks(event)
            case events.Checked():
                self._check(plan)
            case events.CheckedMany():
                self._check(plan, len(event.values))

    def _reach(self, done: float, plan: Plan) -> None:
        self.batches = done
        self.counts_batches = True
        self.marks_epochs = True
        if plan.epoch_name != "step":
            self.epochs = math.floor(done)
            self.epoch_began = self.epochs
            self.epoch_batches = 1

    def _begin_epoch(self, event: events.EpochBegan, plan: Plan) -> None:
        self.marks_epochs = True
        self.counts_batches = True
        self.batch_size = event.batch_size or self.batch_size
        done = self.batches - self.epoch_began
        if done and event.batches and done + event.batches == self.epoch_batches:
            # A resumed loop skips the batches that it has done, so this is the same epoch.
            return
        if done and done == self.epoch_batches:
            # The state was saved on the epoch's last batch, before the epoch had ended.
            self._end_epoch(plan)
        if self.last_check == self.epoch_began and not plan.validate_every:
            self.last_check = self.batches - event.skipped
        self.epoch_began = self.batches - event.skipped
        if event.batches and event.batches != self.announced_batches:
            self.announced_batches = event.batches
            self._learn_epoch_length(event.batches, plan)

    def _end_epoch(self, plan: Plan) -> None:
        length = round(self.batches - self.epoch_began)
        self.epochs += 1
        self.epoch_began = self.batches
        if length:
            self._learn_epoch_length(length, plan)

    def _repeat_epoch(self, event: events.EpochRepeated) -> None:
        self.batches -= event.batches
        self.epoch_began = self.batches
        if event.had_ended:
            self.epochs -= 1
        self.validated = 0

    def _learn_epoch_length(self, length: int, plan: Plan) -> None:
        if self.epoch_batches is None:
            self._complete_start(length, plan)
        self.epoch_batches = length

    def _complete_start(self, length: int, plan: Plan) -> None:
        """Works out a start in steps from one in epochs, or the other way, by an epoch's length."""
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
            if not plan.validate_every:
                self.checks += epochs

    def _begin_validation(self, event: events.ValidationBegan) -> None:
        self.validates = True
        self.validation_batch_size = event.batch_size
        if not self.validation_batches:
            announced = self.validated + (event.batches or 0)
            self.validation_batches = announced or None

    def _replace_checks(self, event: events.Rechecked) -> None:
        self.checks = event.earlier + len(event.values)
        self.validates = bool(event.values)
        self.first_check = event.first
        self.last_check = event.last
        self.gaps_between_checks = max(len(event.values) - 1, 0)

    def _check(self, plan: Plan, count: int = 1) -> None:
        """Notes so many checks, which lie evenly since the last."""
        stands_for_epoch = not (self.marks_epochs or plan.validate_every)
        if stands_for_epoch and self.batches > self.epoch_began:
            self._end_epoch(plan)
        self.validates = True
        self.checks += count
        gap = (self.batches - self.last_check) / max(count, 1)
        self.last_check = self.batches
        if self.first_check is None:
            self.first_check = self.batches - gap * (count - 1)
            self.gaps_between_checks += count - 1
        elif count:
            self.gaps_between_checks += count
            usual_gap = (self.batches - self.first_check) / self.gaps_between_checks
            self._learn_spacing(gap, usual_gap)
        if self.validated:
            self.validation_batches = self.validated
        self.validated = 0

    def _learn_spacing(self, gap: float, usual_gap: float) -> None:
        """Forgets the earlier gaps if checks have come far more or less often of late."""
        if math.isclose(gap, self.last_gap):
            self.equal_gaps += 1
        else:
            self.equal_gaps = 1
        self.last_gap = gap
        is_usual = usual_gap / NEW_SPACING < gap < usual_gap * NEW_SPACING
        if gap > 0 and not is_usual and self.equal_gaps >= LASTING_GAPS:
            self.first_check = self.batches - gap * self.equal_gaps
            self.gaps_between_checks = self.equal_gaps
