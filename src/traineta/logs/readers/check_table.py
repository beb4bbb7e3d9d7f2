"""The checks of the latest run in a log."""

import math
from array import array

from traineta.logs.readers import cells
from traineta.logs.readers.layout import Layout
from traineta.logs.readers.reader import LogError, Record
from traineta.loops.columns import WAIT
from traineta.loops.names import shown_name

WIDE_GAP = 5  # steps between checks, beyond which a check with no steps before it stands out


class CheckTable:
    """The checks, in columns. Each has an entry for every check, NaN where the log is silent."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.epochs, self.steps, self.values, self.times = (array("d") for _ in range(4))
        self.lrs, self.train_losses, self.waits = (array("d") for _ in range(3))
        self._columns = [self.epochs, self.steps, self.values, self.times]
        self._columns += [self.lrs, self.train_losses, self.waits]
        self._lr: object = None
        self._train_loss: object = None
        self.latest_time: object = None  # of any record
        self.unchanged = 0  # how many stand as they stood when this was last set

    def __len__(self) -> int:
        return len(self.values)

    def see(self, record: Record) -> None:
        """Takes in a record. A check's learning rate and training loss may be in an earlier one."""
        layout = self._layout
        lr, train_loss = record.get(layout.lr), record.get(layout.train_loss)
        self._lr = self._lr if cells.is_missing(lr) else lr
        self._train_loss = self._train_loss if cells.is_missing(train_loss) else train_loss
        self.latest_time = time = record.get(layout.time)
        if cells.is_missing(text := record.get(layout.metric)):
            return
        try:
            epoch = cells.number(record.get(layout.epoch))
            step = cells.number(record.get(layout.step))
        except ValueError:
            return  # a row of totals, or a note
        try:
            value = cells.number(text)
        except ValueError:
            cause = f"has no number for {shown_name(layout.metric)} in check {len(self) + 1:,}"
            raise LogError(f"{cause}; mend it, or pass another --metric") from None
        if value is not None and self._make_room(epoch, step):
            others = map(cells.or_nan, (self._lr, self._train_loss, record.get(WAIT)))
            figures = epoch, step, value, cells.seconds(time), *others
            for column, figure in zip(self._columns, figures, strict=True):
                column.append(math.nan if figure is None else figure)

    def wait_at(self, index: int) -> int | None:
        """The framework's own count of patience used up at a check, where the log tells it."""
        wait = self.waits[index]
        return int(wait) if 0 <= wait <= index + 1 else None

    def _make_room(self, epoch: float | None, step: float | None) -> bool:
        """Drops what a resume repeats, or a new run replaces. False for what is no check."""
        steps, epochs = self.steps, self.epochs
        if epoch is None and step is None:
            return not (self._layout.epoch and len(self) and epochs[-1] >= 0)
        is_spaced = step is not None and len(steps) > 1 and steps[-1] - steps[-2] > WIDE_GAP
        if (epoch or 0) < 0 or (is_spaced and step in (0, steps[-1] + 1)):
            return False  # a validation before or after the training
        if len(self) == 1 and self._began_untrained(step):
            self._keep(0)
        if self._layout.shares_epochs and len(self) and epoch == epochs[-1]:
            return True
        kept = len(self)
        while kept and not _is_before(epochs[kept - 1], steps[kept - 1], epoch, step):
            kept -= 1
        if kept < len(self):
            self._keep(kept)
        return True

    def _began_untrained(self, step: float | None) -> bool:
        """Whether the first check was one before any training, to judge by the second."""
        if step is not None:
            return self.steps[0] == 0 and step > WIDE_GAP
        trains_now = not math.isnan(cells.or_nan(self._train_loss))
        return self.epochs[0] == 0 and math.isnan(self.train_losses[0]) and trains_now

    def _keep(self, count: int) -> None:
        for column in self._columns:
            del column[count:]
        self.unchanged = min(self.unchanged, count)


def _is_before(
    then_epoch: float, then_step: float, epoch: float | None, step: float | None
) -> bool:
    """Whether an earlier check lies before this one in the run, and so is not repeated by it."""
    if epoch is not None and then_epoch != epoch and not math.isnan(then_epoch):
        return then_epoch < epoch
    return step is not None and not then_step >= step
