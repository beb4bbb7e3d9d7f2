"""The checks of the latest run in a log."""

import math
from array import array

from traineta.logs.readers import cells
from traineta.logs.readers.layout import Layout
from traineta.logs.readers.reader import LogError, Record
from traineta.loops.columns import WAIT
from traineta.loops.names import shown_name

WIDE_GAP = 5  # steps between checks, beyond which a check with no steps before it stands out
TOTALS = frozenset(["total", "totals", "grand total", "sum", "mean", "average", "avg"])
RECENT_CHECKS = 20  # how many of the last ones show the run's present pace and spacing


class CheckTable:
    """The checks, in columns. Each has an entry for every check, NaN where the log is silent."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.epochs = array("d")
        self.steps = array("d")
        self.values = array("d")
        self.times = array("d")
        self.lrs = array("d")
        self.train_losses = array("d")
        self.waits = array("d")
        self._time_column = cells.TimeColumn()
        self._lr: object = None
        self._train_loss: object = None
        self.latest_time: object = None  # of any record
        self.unchanged = 0  # how many checks stand as they stood when this was last set

    def __len__(self) -> int:
        return len(self.values)

    def add(self, record: Record) -> None:
        """Reads one record, and appends it as a check if it has the metric.

        A check's learning rate and training loss may be in an earlier record.
        """
        layout = self._layout
        lr = record.get(layout.lr)
        if not cells.is_missing(lr):
            self._lr = lr
        train_loss = record.get(layout.train_loss)
        if not math.isnan(cells.or_nan(train_loss)):
            self._train_loss = train_loss
        self.latest_time = record.get(layout.time)
        metric_cell = record.get(layout.metric)
        if cells.is_missing(metric_cell):
            return
        try:
            epoch = cells.number(record.get(layout.epoch))
            step = cells.number(record.get(layout.step))
        except ValueError:
            # Such a row holds totals, or a note.
            return
        try:
            value = cells.number(metric_cell)
        except ValueError:
            cause = f"has no number for {shown_name(layout.metric)} in check {len(self) + 1:,}"
            raise LogError(f"{cause}; mend it, or pass another --metric") from None
        if value is None or (math.isnan(value) and not self):  # as pandas writes an empty cell
            return
        if _holds_totals(record) or not self._is_a_check(epoch, step):
            return
        self._drop_superseded(epoch, step)
        self.epochs.append(math.nan if epoch is None else epoch)
        self.steps.append(math.nan if step is None else step)
        self.values.append(value)
        self.times.append(self._time_column.seconds(self.latest_time))
        self.lrs.append(cells.or_nan(self._lr))
        self.train_losses.append(cells.or_nan(self._train_loss))
        self.waits.append(cells.or_nan(record.get(WAIT)))

    def wait_at(self, index: int) -> int | None:
        """The framework's own count of patience used up at a check, where the log tells it."""
        wait = self.waits[index]
        return int(wait) if 0 <= wait <= index + 1 else None

    def _is_a_check(self, epoch: float | None, step: float | None) -> bool:
        """Whether a value at this position is a check, and no validation outside the training."""
        if epoch is None and step is None:
            checks_have_epochs = self._layout.epoch and len(self) > 0 and self.epochs[-1] >= 0
            return not checks_have_epochs
        if epoch is not None and epoch < 0:
            return False
        steps = self.steps
        are_far_apart = len(steps) > 1 and steps[-1] - steps[-2] > WIDE_GAP
        return not (are_far_apart and step in (0, steps[-1] + 1))

    def _drop_superseded(self, epoch: float | None, step: float | None) -> None:
        """Drops the checks that a resume repeats, or a new run replaces, from this position on."""
        if epoch is None and step is None:
            return
        epochs = self.epochs
        steps = self.steps
        if step is not None and self and steps[0] == 0 and math.isnan(steps[-1]):
            # They were taken for values with no step, but were one check at step 0, repeated.
            self._keep_last()
            steps[0] = 0
        if len(self) == 1 and self._began_untrained(step):
            self._truncate(0)
        kept = len(self)
        if self._layout.shares_epochs and kept and epoch == epochs[-1]:
            return
        while kept and not _is_before(epochs[kept - 1], steps[kept - 1], epoch, step):
            kept -= 1
        if kept < len(self):
            self._truncate(kept)

    def _began_untrained(self, step: float | None) -> bool:
        """Whether the first check was one before any training, to judge by the second."""
        if step is not None:
            return self.steps[0] == 0 and step > WIDE_GAP
        trains_now = not math.isnan(cells.or_nan(self._train_loss))
        return self.epochs[0] == 0 and math.isnan(self.train_losses[0]) and trains_now

    def _truncate(self, count: int) -> None:
        for column in self._columns:
            del column[count:]
        self.unchanged = min(self.unchanged, count)

    def _keep_last(self) -> None:
        for column in self._columns:
            del column[:-1]
        self.unchanged = 0

    @property
    def _columns(self) -> tuple["array[float]", ...]:
        return (
            self.epochs,
            self.steps,
            self.values,
            self.times,
            self.lrs,
            self.train_losses,
            self.waits,
        )


def _holds_totals(record: Record) -> bool:
    """Whether a row's first cell says that it sums up the others."""
    first = next(iter(record.values()))
    return isinstance(first, str) and first.strip(" :").lower() in TOTALS


def _is_before(
    earlier_epoch: float, earlier_step: float, epoch: float | None, step: float | None
) -> bool:
    """Whether an earlier check lies before this one in the run, and so is not repeated by it."""
    if epoch is not None and earlier_epoch != epoch and not math.isnan(earlier_epoch):
        return earlier_epoch < epoch
    if step is None:
        return False
    # It is written so because an earlier step of NaN counts as before.
    return not earlier_step >= step
