"""Ultralytics YOLO."""

import math
import sys
from typing import TYPE_CHECKING, Any

from traineta.core import events
from traineta.core.plan import Plan
from traineta.errors import WrongTypeError
from traineta.integrations._base import BaseCallback
from traineta.runtime.guard import guarded
from traineta.runtime.numbers import batch_size_of, length_of, number
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BaseCallback):
    """`ETA(model)`, before `model.train(...)`. It adds its own callbacks to the model."""

    def __init__(self, model: Any, **keywords: "Unpack[Keywords]") -> None:
        if not hasattr(model, "add_callback"):
            raise WrongTypeError(f"model must be an Ultralytics model or trainer; got {model!r}")
        super().__init__(**keywords)
        self._expects_check = self._has_validated = False
        self._earlier_error: BaseException | None = None
        for name in vars(ETA):
            if name.startswith("_on_"):
                model.add_callback(name[1:], getattr(self, name))
        model.add_callback("teardown", self._tear_down)

    @guarded
    def _on_train_start(self, trainer: Any) -> None:
        """With `time=`, the number of epochs is rewritten as it goes, and the hours are the cap."""
        patience, hours = trainer.stopper.patience, getattr(trainer.args, "time", None)
        plan = Plan(
            max_epochs=None if hours else trainer.epochs,
            max_time_s=hours * 3600 if hours else None,
            start_epoch=trainer.start_epoch,
            stop=Patience(patience, mode="max")
            if trainer.args.val and patience < math.inf
            else None,
        )
        self._earlier_error = sys.exc_info()[1]  # it may be a retry, within an `except`
        self._begin(plan)

    @guarded
    def _on_train_epoch_start(self, trainer: Any) -> None:
        self._expects_check, self._has_validated = trainer.args.val, False  # else one ends the run
        self._mark(events.EpochBegan, length_of(trainer.train_loader), trainer.batch_size)

    @guarded
    def _on_train_batch_start(self, trainer: Any) -> None:
        self._batch_begins()

    @guarded
    def _on_train_batch_end(self, trainer: Any) -> None:
        self._batch_ends()

    @guarded
    def _on_train_epoch_end(self, trainer: Any) -> None:
        self._mark(events.EpochEnded)

    @guarded
    def _on_val_start(self, validator: Any) -> None:
        if self._expects_check:
            loader, self._has_validated = validator.dataloader, True
            self._mark(events.ValidationBegan, length_of(loader), batch_size_of(loader))

    @guarded
    def _on_val_batch_end(self, validator: Any) -> None:
        if self._expects_check:
            self._meter.count(1)

    @guarded
    def _on_fit_epoch_end(self, trainer: Any) -> None:
        """It is called once more, after a last validation of the best weights."""
        if self._expects_check and self._has_validated:
            wait = trainer.epoch + 1 - trainer.stopper.best_epoch
            rate = next(iter(trainer.lr.values()), None)
            self._mark(events.Checked, number(trainer.fitness), number(rate), wait=wait)
        self._expects_check = False

    @guarded
    def _tear_down(self, trainer: Any) -> None:
        """It is called from a `finally`, so an exception that ends the run is still at hand."""
        error = sys.exc_info()[1]
        self._end(None if error is self._earlier_error else error)
