"""The adapter for Ultralytics YOLO."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from ...portable import events
from ...portable.guard import guarded
from ...portable.numbers import batch_size_of, length_of, number
from ...portable.patience import Patience
from ...portable.plan import Plan
from .base import Adapter


class UltralyticsAdapter(Adapter):
    """The functions that an Ultralytics trainer calls at its events."""

    _packages = ("ultralytics",)
    _epoch: int | None = None  # the last to begin
    _batches = 0  # of that epoch
    _has_ended = False
    _has_checks = False
    _expects_check = False
    _has_validated = False
    _earlier_error: BaseException | None = None

    def _by_event(self) -> dict[str, Callable[[Any], None]]:
        """Our functions, by the names of Ultralytics' events."""
        names = (name for name in vars(UltralyticsAdapter) if name.startswith("_on_"))
        functions = {name.removeprefix("_"): getattr(self, name) for name in names}
        return functions | {"teardown": self._teardown}

    @guarded
    def _on_train_start(self, trainer: Any) -> None:
        plan = _plan_of(trainer)
        self._earlier_error = sys.exc_info()[1]  # it may be a retry, within an `except`
        self._epoch = None
        self._has_checks = False
        self._begin(plan)

    @guarded
    def _on_train_epoch_start(self, trainer: Any) -> None:
        # Without `val`, the only validation is the one that ends the run.
        self._expects_check = trainer.args.val
        self._has_validated = False
        # An epoch comes again after a NaN, or when memory has run out.
        if trainer.epoch == self._epoch:
            wait = trainer.epoch - trainer.stopper.best_epoch if self._has_checks else None
            self._mark(events.EpochRepeated, self._batches, self._has_ended, wait)
        self._epoch = trainer.epoch
        self._batches = 0
        self._has_ended = False
        self._mark(events.EpochBegan, length_of(trainer.train_loader), trainer.batch_size)

    @guarded
    def _on_train_batch_start(self, trainer: Any) -> None:
        self._batch_begins()

    @guarded
    def _on_train_batch_end(self, trainer: Any) -> None:
        self._batches += 1
        self._batch_ends()

    @guarded
    def _on_train_epoch_end(self, trainer: Any) -> None:
        self._has_ended = True
        self._mark(events.EpochEnded)

    @guarded
    def _on_val_start(self, validator: Any) -> None:
        if self._expects_check:
            loader = validator.dataloader
            self._has_validated = True
            self._mark(events.ValidationBegan, length_of(loader), batch_size_of(loader))

    @guarded
    def _on_val_batch_end(self, validator: Any) -> None:
        if self._expects_check:
            self._meter.count(1)

    @guarded
    def _on_fit_epoch_end(self, trainer: Any) -> None:
        """Reports the check. The last call, after a validation of the best weights, has none."""
        if self._expects_check and self._has_validated:
            wait = trainer.epoch + 1 - trainer.stopper.best_epoch
            value = number(trainer.fitness)
            rate = number(next(iter(trainer.lr.values()), None))
            self._has_checks = True
            self._mark(events.Checked, value, rate, wait=wait)
        self._expects_check = False

    @guarded
    def _teardown(self, trainer: Any) -> None:
        """Ends the run. It is called from a `finally`, so any exception is still at hand."""
        error = sys.exc_info()[1]
        self._end(None if error is self._earlier_error else error)


def _plan_of(trainer: Any) -> Plan:
    patience = trainer.stopper.patience
    rule = None
    if trainer.args.val and patience < math.inf:
        rule = Patience(patience, mode="max")
    # With `time=`, the number of epochs is rewritten as it goes, and the hours are the cap.
    hours = getattr(trainer.args, "time", None)
    if hours:
        return Plan(max_time_s=hours * 3600, start_epoch=trainer.start_epoch, stop=rule)
    return Plan(max_epochs=trainer.epochs, start_epoch=trainer.start_epoch, stop=rule)
