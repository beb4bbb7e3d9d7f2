"""The adapter for Lightning, under either of its import names."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Optional

from ...portable import events
from ...portable.guard import guarded
from ...portable.numbers import batch_size_of, number, number_at_hand
from ...portable.patience import Patience
from ...portable.plan import Plan
from . import internals
from .base import Adapter, followed_stopper

TRAIN_LOSS_KEYS = ("train_loss", "train/loss", "train_loss_epoch", "train/loss_epoch")

Check = tuple[Optional[float], Optional[float], Optional[float]]  # value, rate, training loss


class LightningAdapter(Adapter):
    """The hooks of a Lightning `Callback`."""

    _packages = ("lightning", "pytorch_lightning")
    _stopper: Any = None
    _checks_at_epoch_end = False
    _in_epoch = False
    _has_trained = False
    _pending_check: Callable[[], object] | None = None

    @guarded
    def on_train_start(self, trainer: Any, module: Any) -> None:
        stoppers = trainer.early_stopping_callbacks
        self._stopper = followed_stopper(self._given, stoppers, lambda stopper: stopper.patience)
        self._checks_at_epoch_end = _checks_at_epoch_end(self._stopper)
        self._pending_check = None
        plan = _plan_of(trainer, self._stopper, self._checks_at_epoch_end)
        self._begin(plan, trainer.is_global_zero)
        self._in_epoch = False
        self._has_trained = False
        resumed = self._resumed()
        if resumed:
            self._meter.mark(lambda at: replace(resumed, at=at))

    def on_train_epoch_start(self, trainer: Any, module: Any) -> None:
        self._take_pending_check()

    @guarded
    def on_train_batch_start(self, trainer: Any, module: Any, batch: Any, batch_idx: int) -> None:
        if not self._in_epoch:  # a resumed epoch has no start hook
            self._in_epoch = True
            self._has_trained = True
            samples = _samples_on_all_ranks(trainer, trainer.train_dataloader)
            self._mark(events.EpochBegan, _finite(trainer.num_training_batches), samples, batch_idx)
        if self._stopper:
            self._agree_with(self._wait(trainer))
        self._batch_begins()

    @guarded
    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._batch_ends()

    @guarded
    def on_validation_start(self, trainer: Any, module: Any) -> None:
        if self._is_in_run(trainer):
            samples = _samples_on_all_ranks(trainer, trainer.val_dataloaders)
            self._mark(events.ValidationBegan, _finite(sum(trainer.num_val_batches)), samples)

    @guarded
    def on_validation_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        if self._is_in_run(trainer):
            self._meter.count(1)

    @guarded
    def on_validation_end(self, trainer: Any, module: Any) -> None:
        if self._is_in_run(trainer) and not self._checks_at_epoch_end:
            self._check(trainer, trainer.callback_metrics, _learning_rate(trainer))

    @guarded
    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        """Ends the epoch. Its check waits, since the module's later hook may log the metric."""
        if not self._in_epoch:
            return
        self._in_epoch = False
        # Reading the metrics may be a collective, so it comes before anything that could fail.
        metrics = trainer.callback_metrics if self._checks_at_epoch_end else None
        self._mark(events.EpochEnded)
        if metrics is not None:  # Lightning updates that dict in place
            self._pending_check = partial(self._check, trainer, metrics, _learning_rate(trainer))

    @guarded
    def on_train_end(self, trainer: Any, module: Any) -> None:
        self._take_pending_check()
        self._end(KeyboardInterrupt() if trainer.interrupted else None)

    @guarded
    def on_exception(self, trainer: Any, module: Any, exception: BaseException) -> None:
        if trainer.received_sigterm:  # it is raised between hooks, so the metric is logged
            self._take_pending_check()
        self._pending_check = None
        self._end(exception)

    @guarded
    def _take_pending_check(self) -> None:
        """Reports the check that was put off at the end of an epoch, if there is one."""
        check = self._pending_check
        self._pending_check = None
        if check:
            check()

    def _is_in_run(self, trainer: Any) -> bool:
        return self._is_training and self._has_trained and not trainer.sanity_checking

    def _wait(self, trainer: Any) -> int:
        """The patience that the stopper has used."""
        # Once told to stop, a trainer does so as soon as `min_epochs` allows, whatever follows.
        if trainer.should_stop:
            return int(max(self._stopper.patience, 1))
        return int(self._stopper.wait_count)

    def _check(self, trainer: Any, metrics: dict[str, Any], rate: Any) -> Check:
        """Reports a check, and gives its numbers."""
        # A stopper waits for the device anyway.
        read = number if self._stopper else number_at_hand
        train_loss = next((metrics[key] for key in TRAIN_LOSS_KEYS if key in metrics), None)
        metric = self._stopper.monitor if self._stopper else "val_loss"
        numbers = (read(metrics.get(metric)), read(rate), read(train_loss))
        if metric in metrics:
            self._replan(metric=metric)
        wait = None
        if self._stopper and trainer.should_stop:
            wait = self._wait(trainer)
        self._mark(events.Checked, *numbers, wait)
        return numbers

    def _resumed(self) -> events.Resumed | None:
        """What is known of the checks before a resume."""
        if self._stopper and math.isfinite(self._stopper.best_score):
            return events.Resumed(0.0, values=[number(self._stopper.best_score)])
        return None


def _checks_at_epoch_end(stopper: Any) -> bool:
    """Whether there is a stopper that checks when an epoch ends, and not after a validation."""
    if not stopper:
        return False
    return bool(internals.LIGHTNING_CHECKS_AT_EPOCH_END.read(stopper, False))


def _samples_on_all_ranks(trainer: Any, loader: Any) -> float | None:
    size = batch_size_of(loader)
    return None if size is None else size * trainer.world_size


def _finite(count: float | None) -> int | None:
    """The count, or None where Lightning has -1, 0 or infinity for no bound."""
    if count is not None and 0 < count < math.inf:
        return int(count)
    return None


def _learning_rate(trainer: Any) -> Any:
    return trainer.optimizers[0].param_groups[0].get("lr") if trainer.optimizers else None


def _plan_of(trainer: Any, stopper: Any, checks_at_epoch_end: bool) -> Plan:
    length = _finite(trainer.num_training_batches)
    accumulate = _batches_per_step(trainer, length)
    spacing = None if checks_at_epoch_end else _batches_between_checks(trainer, length)
    timers = (callback for callback in trainer.callbacks if hasattr(callback, "time_remaining"))
    return Plan(
        max_epochs=_finite(trainer.max_epochs),
        max_steps=_finite(trainer.max_steps),
        validate_every=None if spacing is None else spacing / accumulate,
        accumulate=accumulate,
        stop=_rule_of(stopper) if stopper else None,
        start_epoch=trainer.current_epoch,
        start_step=trainer.global_step,
        max_time_s=next((timer.time_remaining() for timer in timers), None),
        min_epochs=trainer.min_epochs or 0,
        min_steps=trainer.min_steps or 0,
        unforeseen_stop=_thresholds_of(trainer.early_stopping_callbacks),
    )


def _thresholds_of(stoppers: list[Any]) -> str | None:
    """The names of the thresholds at which a stopper ends the run, whatever its patience."""
    names = [
        name
        for name in ("stopping_threshold", "divergence_threshold")
        if any(getattr(stopper, name, None) is not None for stopper in stoppers)
    ]
    return " or ".join(names) or None


def _rule_of(stopper: Any) -> Patience:
    return Patience(max(stopper.patience, 1), abs(stopper.min_delta), stopper.mode)


def _batches_per_step(trainer: Any, length: int | None) -> float:
    """The mean number of batches in a step, since an epoch's end cuts its last step short."""
    # Under manual optimisation, each optimiser's update is a step.
    if not trainer.lightning_module.automatic_optimization:
        return 1 / max(len(trainer.optimizers), 1)
    accumulate: int = trainer.accumulate_grad_batches
    if not length:
        return accumulate
    return length / math.ceil(length / accumulate)


def _batches_between_checks(trainer: Any, length: int | None) -> float | None:
    every = _finite(trainer.val_check_batch)
    epochs = trainer.check_val_every_n_epoch
    if not (trainer.enable_validation and every):
        return None
    if epochs is None or length is None:
        return every
    return float(epochs * length / max(length // every, 1))
