"""The adapter for Keras 3 on any backend, and for tf.keras 2."""

from __future__ import annotations

import copy
import sys
from typing import Any, Optional

from ...portable import events
from ...portable.guard import guarded
from ...portable.numbers import number
from ...portable.patience import AnchorCount, Patience, sign
from ...portable.plan import Plan
from . import internals
from .base import Adapter, followed_stopper

Logs = Optional[dict[str, Any]]


class KerasAdapter(Adapter):
    """The hooks of a `keras.callbacks.Callback`."""

    # No batch-end hook: having one makes Keras wait for the device after every batch.

    model: Any
    params: dict[str, Any]
    _packages = ("keras",)
    _stopper: Any = None
    _count: AnchorCount | None = None  # under a baseline
    _ignored_epochs: list[int]  # whose checks came before the stopper's `start_from_epoch`
    _steps_per_execution = 1
    _is_new_fit = False
    _has_validated = False
    _in_epoch = False
    # These two are batches of the loop under way.
    _counted = 0
    _begun = 0

    @guarded
    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_new_fit = True
        stoppers = [callback for callback in all_callbacks() if is_a("EarlyStopping", callback)]
        self._stopper = followed_stopper(self._given, stoppers, lambda stopper: stopper.patience)
        # Read once: on JAX, each use of `self.model` copies the state back into the model.
        self._steps_per_execution = int(_value(self.model.steps_per_execution) or 1)

    @guarded
    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if self._is_new_fit:  # only now is `initial_epoch` known
            self._is_new_fit = False
            self._begin(self._plan_from(epoch))
            self._count = None
            self._ignored_epochs = []
        elif self._stopper:
            # Under a baseline, a gain puts the stop off though the patience is spent.
            patience = max(self._stopper.patience, 1)
            self._agree_with(min(self._stopper.wait, patience - 1))
        self._mark(events.EpochBegan, self.params.get("steps"))
        self._counted = 0
        self._begun = 0
        self._in_epoch = True
        self._has_validated = False

    @guarded
    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._count_to(batch)
        self._begun = batch + self._steps_per_execution

    @guarded
    def on_test_begin(self, logs: Logs = None) -> None:
        if self._in_epoch:
            self._end_epoch()
            self._mark(events.ValidationBegan)
            self._has_validated = True

    @guarded
    def on_test_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if self._has_validated:
            self._count_to(batch)
            self._begun = batch + 1

    @guarded
    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        logs = {} if logs is None else logs
        self._end_epoch()
        self._count_to(self._begun)
        metric = self._stopper.monitor if self._stopper else "val_loss"
        value = number(logs.get(metric))
        if value is not None:
            self._replan(metric=metric)
        if self._has_validated or value is not None:
            self._check(epoch, value, number(logs.get("loss")))
        self._has_validated = False

    @guarded
    def on_train_end(self, logs: Logs = None) -> None:
        self._end()

    # What tf.keras 2 asks of a callback. The first spares it a wait for the device at each batch.

    _supports_tf_logs = True

    def _implements_train_batch_hooks(self) -> bool:
        return True

    def _implements_test_batch_hooks(self) -> bool:
        return True

    def _implements_predict_batch_hooks(self) -> bool:
        return False

    def _plan_from(self, first_epoch: int) -> Plan:
        stopper = self._stopper
        epochs = self.params.get("epochs")
        if stopper is None:
            return Plan(max_epochs=epochs, start_epoch=first_epoch)
        rule = _rule_of(stopper, warmup=max(stopper.start_from_epoch - first_epoch, 0))
        return Plan(max_epochs=epochs, start_epoch=first_epoch, stop=rule)

    def _count_to(self, batch: int) -> None:
        if batch > self._counted:
            self._meter.count(batch - self._counted)
            self._counted = batch

    def _end_epoch(self) -> None:
        if self._in_epoch:
            steps = self.params.get("steps") or self._begun
            self._count_to(min(self._begun, steps))
            self._mark(events.EpochEnded)
            self._counted = 0
            self._begun = 0
            self._in_epoch = False

    def _check(self, epoch: int, value: float | None, train_loss: float | None) -> None:
        wait = None
        if self._stopper:
            self._replan(stop=_rule_of(_settled(self._stopper), self._warmup_at(epoch)))
            if epoch >= self._stopper.start_from_epoch:
                wait = self._wait_at_baseline(value)
        rate = _value(getattr(self.model.optimizer, "learning_rate", None))
        self._mark(events.Checked, value, number(rate), train_loss, wait)

    def _warmup_at(self, epoch: int) -> int:
        """The checks before `start_from_epoch`. Only the checks so far show `validation_freq`."""
        start = self._stopper.start_from_epoch
        ignored = self._ignored_epochs
        if epoch >= start:
            return len(ignored)
        previous_epoch = ignored[-1] if ignored else self._plan.start_epoch - 1
        every = epoch - previous_epoch
        ignored.append(epoch)
        return len(ignored) + int(start - 1 - epoch) // every

    def _wait_at_baseline(self, value: float | None) -> int | None:
        """The count of patience after a gain that falls short of the baseline, or else None.

        Such a gain uses patience, but never the last of it.
        """
        rule = self._plan.stop
        if rule is None or value is None or self._stopper.baseline is None:
            return None
        if self._count is None:
            self._count = AnchorCount(rule.min_delta)
        loss = sign(rule) * value
        baseline = sign(rule) * self._stopper.baseline
        falls_short = baseline - rule.min_delta <= loss < self._count.bar
        self._count.see_each([loss])
        if not falls_short:
            return None
        wait = self._reported_wait or 0
        return min(wait + 1, rule.patience - 1)


def all_callbacks() -> list[Any]:
    """The callbacks of the `fit` that is calling a hook. It is Keras's own list."""
    holder = internals.KERAS_CALLBACKS.read(_classes("CallbackList"))
    return holder.callbacks if holder else []


def _classes(name: str) -> tuple[type[Any], ...]:
    """The callback class of that name in Keras and in tf.keras 2, as far as they are loaded."""
    packages = filter(None, map(sys.modules.get, ("keras", "tf_keras")))
    return tuple(getattr(package.callbacks, name) for package in packages)


def is_a(name: str, callback: object) -> bool:
    """Whether a callback is of the class that Keras or tf.keras 2 has by that name."""
    return isinstance(callback, _classes(name))


def _value(setting: Any) -> float | None:
    """The number in a number, a tensor or a variable.

    It is None for a schedule, which tf.keras 2 may hold in a rate's place.
    """
    if hasattr(setting, "numpy") and not hasattr(setting, "item"):
        setting = setting.numpy()
    return None if callable(setting) else number(setting)


def _rule_of(stopper: Any, warmup: int) -> Patience:
    is_max = stopper.monitor_op(1.0, 0.0) if stopper.monitor_op else stopper.mode == "max"
    patience = max(stopper.patience, 1)
    min_delta = abs(stopper.min_delta)
    return Patience(patience, min_delta, "max" if is_max else "min", warmup=warmup)


def _settled(stopper: Any) -> Any:
    """The stopper, or a copy of it, with its direction settled.

    Keras settles mode="auto" from the model's metrics, which it builds on the first batch.
    """
    if stopper.monitor_op is None:
        stopper = copy.copy(stopper)  # settling it twice would flip the sign of `min_delta`
        internals.KERAS_SETTLE_MODE.read(stopper, lambda: None)()
    return stopper
