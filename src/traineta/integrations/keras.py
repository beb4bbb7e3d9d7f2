"""Keras 3 on any backend, and tf.keras 2."""

import copy
import sys
from typing import TYPE_CHECKING, Any

import keras

from traineta import arguments
from traineta.core import events
from traineta.core.plan import Plan
from traineta.integrations import _internals
from traineta.integrations._base import FIGURES, BaseCallback, followed_stopper
from traineta.runtime import environment
from traineta.runtime.guard import guarded
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience, sign
from traineta.tracking.numbers import number

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

Logs = dict[str, Any] | None


class ETA(BaseCallback, keras.callbacks.Callback):  # type: ignore[misc]
    """A Keras callback that forecasts when `fit` will end.

        model.fit(..., callbacks=[stopper, ETA(stopper)])

    Callbacks that come after it, such as `TensorBoard` or `CSVLogger`, find the forecast in each
    epoch's logs. The keywords are those of `traineta.Tracker` that Keras does not tell by itself.
    """

    # No batch-end hook: having one makes Keras wait for the device after every batch.

    _packages = ("keras",)
    _steps_per_execution = 1

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "a keras.callbacks.EarlyStopping"
        arguments.optional("stopper", stopper, _is_a("EarlyStopping", stopper), wanted)
        super().__init__(**keywords)
        self._given = self._stopper = stopper
        self._is_new_fit = self._has_validated = False
        self._counted = self._begun = 0  # batches of the loop under way
        self._in_epoch = False

    @guarded
    def on_train_begin(self, logs: Logs = None) -> None:
        self._is_new_fit = True
        holder = _internals.KERAS_CALLBACKS.read(_classes("CallbackList"))
        callbacks = holder.callbacks if holder else []
        stoppers = [it for it in callbacks if _is_a("EarlyStopping", it)]
        self._stopper = followed_stopper(self._given, stoppers, lambda it: it.patience)
        # Read once: on JAX, each use of `self.model` copies the state back into the model.
        self._steps_per_execution = int(_value(self.model.steps_per_execution) or 1)
        if callbacks and _is_a("ProgbarLogger", callbacks[-1]):
            callbacks.insert(-1, keras.callbacks.LambdaCallback(on_epoch_end=_keep_off_the_bar))

    @guarded
    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        if self._is_new_fit:  # only now is `initial_epoch` known
            self._is_new_fit = False
            self._begin(self._plan(epoch))
        elif self._stopper:  # under a baseline, a gain puts the stop off though patience is spent
            self._agree_with(min(self._stopper.wait, max(self._stopper.patience, 1) - 1))
        self._mark(events.EpochBegan, self.params.get("steps"))
        self._counted = self._begun = 0
        self._in_epoch, self._has_validated = True, False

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
        value = number(logs.get(self._stopper.monitor if self._stopper else "val_loss"))
        if self._has_validated or value is not None:
            self._check(epoch, value, number(logs.get("loss")))
        self._has_validated = False
        if not environment.is_disabled():
            logs.update(self._figures())  # always the same keys: `CSVLogger` fixes its columns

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

    def _plan(self, first_epoch: int) -> Plan:
        stopper, epochs = self._stopper, self.params.get("epochs")
        if stopper is None:
            return Plan(max_epochs=epochs, start_epoch=first_epoch)
        rule = _rule_of(stopper)
        least = stopper.start_from_epoch + rule.patience + 1 if stopper.start_from_epoch else 0
        return Plan(max_epochs=epochs, start_epoch=first_epoch, stop=rule, min_epochs=least)

    def _count_to(self, batch: int) -> None:
        if batch > self._counted:
            self._meter.count(batch - self._counted)
            self._counted = batch

    def _end_epoch(self) -> None:
        if self._in_epoch:
            self._count_to(min(self._begun, self.params.get("steps") or self._begun))
            self._mark(events.EpochEnded)
            self._counted = self._begun = 0
            self._in_epoch = False

    def _check(self, epoch: int, value: float | None, train_loss: float | None) -> None:
        if self._stopper:
            self._replan(stop=_rule_of(_settled(self._stopper)))
            value = value if epoch >= self._stopper.start_from_epoch else None
        rate = _value(getattr(self.model.optimizer, "learning_rate", None))
        self._mark(events.Checked, value, number(rate), train_loss, self._wait_at_baseline(value))

    def _wait_at_baseline(self, value: float | None) -> int | None:
        """A gain that falls short of the baseline uses patience, but never the last of it."""
        curve = self._session.curve
        if curve is None or value is None or self._stopper.baseline is None:
            return None
        loss, baseline = sign(curve.rule) * value, sign(curve.rule) * self._stopper.baseline
        if baseline - curve.rule.min_delta <= loss < curve.counter.bar:
            return min(curve.wait + 1, curve.rule.patience - 1)
        return None


def _classes(name: str) -> tuple[type[Any], ...]:
    """The callback class of that name in Keras, and in tf.keras 2 if the user has loaded it."""
    packages = filter(None, (keras, sys.modules.get("tf_keras")))
    return tuple(getattr(package.callbacks, name) for package in packages)


def _is_a(name: str, callback: object) -> bool:
    return isinstance(callback, _classes(name))


def _value(held: Any) -> float | None:
    """From a number, a tensor or a variable. tf.keras 2 may hold a schedule in a rate's place."""
    if hasattr(held, "numpy") and not hasattr(held, "item"):
        held = held.numpy()
    return None if callable(held) else number(held)


def _keep_off_the_bar(epoch: int, logs: dict[str, Any]) -> None:
    """Keras's bar prints all that is logged, and four more figures would wrap its line."""
    for key in FIGURES:
        logs.pop(key, None)


def _rule_of(stopper: Any) -> Patience:
    is_max = stopper.monitor_op(1.0, 0.0) if stopper.monitor_op else stopper.mode == "max"
    return Patience(max(stopper.patience, 1), abs(stopper.min_delta), "max" if is_max else "min")


def _settled(stopper: Any) -> Any:
    """Keras settles mode="auto" from the model's metrics, which it builds on the first batch."""
    if stopper.monitor_op is None:
        stopper = copy.copy(stopper)  # settling it twice would flip the sign of `min_delta`
        _internals.KERAS_SETTLE_MODE.read(stopper, lambda: None)()
    return stopper
