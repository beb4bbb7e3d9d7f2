"""Ultralytics YOLO."""

import math
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from traineta.core import events
from traineta.core.plan import Plan
from traineta.errors import WrongTypeError
from traineta.integrations._base import BaseCallback
from traineta.runtime import environment
from traineta.runtime.guard import guarded
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience
from traineta.tracking.checkpoint import ReportedChecks
from traineta.tracking.numbers import batch_size_of, length_of, number

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BaseCallback):
    """Callbacks for an Ultralytics model that forecast when `train` will end.

        ETA(model)
        model.train(...)

    The keywords are those of `traineta.Tracker` that the trainer does not tell by itself.
    """

    _packages = ("ultralytics",)
    _epoch: int | None = None  # the last to begin
    _progress: dict[str, Any]  # as it was before that epoch
    _checks: ReportedChecks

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

    def __getstate__(self) -> dict[str, Any]:
        """Workers on several GPUs run a temporary script, which must not name the run."""
        name = self._keywords["name"] or environment.workload_name()
        keywords = self._keywords | {"name": name}
        of_the_run = dict.fromkeys(("_earlier_error", "_progress", "_checks"))
        return super().__getstate__() | of_the_run | {"_keywords": keywords}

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
        self._epoch, self._checks = None, ReportedChecks()
        self._begin(plan)

    @guarded
    def _on_train_epoch_start(self, trainer: Any) -> None:
        self._expects_check, self._has_validated = trainer.args.val, False  # else one ends the run
        if trainer.epoch == self._epoch:
            self._take_back_epoch(trainer)
        self._epoch, self._progress = trainer.epoch, asdict(self._session.state.progress)
        self._mark(events.EpochBegan, length_of(trainer.train_loader), trainer.batch_size)

    def _take_back_epoch(self, trainer: Any) -> None:
        """After a NaN, or when memory runs out, the trainer begins the same epoch again."""
        self._mark(events.EpochBegan)  # ends a validation that gave no check
        wait = trainer.epoch - trainer.stopper.best_epoch if self._checks.values else None
        self._mark(events.Resumed, progress=self._progress, wait=wait, **asdict(self._checks))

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
            value, rate = number(trainer.fitness), number(next(iter(trainer.lr.values()), None))
            self._checks.add(value, rate, None)
            self._mark(events.Checked, value, rate, wait=wait)
        self._expects_check = False

    @guarded
    def _tear_down(self, trainer: Any) -> None:
        """It is called from a `finally`, so an exception that ends the run is still at hand."""
        error = sys.exc_info()[1]
        self._end(None if error is self._earlier_error else error)
