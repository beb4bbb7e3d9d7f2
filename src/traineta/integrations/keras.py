"""Keras 3, on any backend."""

import copy
from typing import TYPE_CHECKING, Any

import keras

from traineta import arguments
from traineta.core import events
from traineta.core.plan import Plan
from traineta.integrations._base import FIGURES, BaseCallback, callers_variable
from traineta.runtime import environment
from traineta.runtime.guard import guarded
from traineta.runtime.numbers import number
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience, sign

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

Logs = dict[str, Any] | None
EarlyStopping = keras.callbacks.EarlyStopping


class ETA(BaseCallback, keras.callbacks.Callback):  # type: ignore[misc]
    """`model.fit(..., callbacks=[stopper, ETA(stopper)])`

    Callbacks that come after it, such as `TensorBoard` or `CSVLogger`, find the forecast in each
    epoch's logs. The keywords are those of `traineta.Tracker` that Keras does not tell by itself.
    """

    # No batch-end hook: having one makes Keras wait for the device after every batch.

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "a keras.callbacks.EarlyStopping"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStopping), wanted)
        super().__init__(**keywords)
        self._given = self._stopper = stopper
        self._is_new_fit = self._has_validated = False
        self._counted = self._begun = 0  # batches of the loop under way
        self._in_epoch = False

    @guarded
    def on_train_begin(self, logs: Logs = None) -> None:
        other_callbacks = getattr(
            callers_variable("self", keras.callbacks.CallbackList), "callbacks", []
        )
        stoppers = (callback for callback in other_callbacks if isinstance(callback, EarlyStopping))
        self._stopper = self._given or min(stoppers, key=lambda it: it.patience, default=None)
        self._is_new_fit = True
        if other_callbacks and isinstance(other_callbacks[-1], keras.callbacks.ProgbarLogger):
            other_callbacks.insert(
                -1, keras.callbacks.LambdaCallback(on_epoch_end=_keep_off_the_bar)
            )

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
        self._begun = batch + self.model.steps_per_execution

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

    def _plan(self, first_epoch: int) -> Plan:
        stopper, epochs = self._stopper, self.params.get("epochs")
        if stopper is None:
            return Plan(max_epochs=epochs, start_epoch=first_epoch)
        rule = _rule_of(stopper, "max" if stopper.mode == "max" else "min")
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
            self._replan(stop=_rule_of(self._stopper, _mode_of(self._stopper)))
            value = value if epoch >= self._stopper.start_from_epoch else None
        rate = getattr(self.model.optimizer, "learning_rate", None)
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


def _keep_off_the_bar(epoch: int, logs: dict[str, Any]) -> None:
    """Keras's bar prints all that is logged, and four more figures would wrap its line."""
    for key in FIGURES:
        logs.pop(key, None)


def _rule_of(stopper: Any, mode: Any) -> Patience:
    return Patience(max(stopper.patience, 1), abs(stopper.min_delta), mode)


def _mode_of(stopper: Any) -> str:
    """Keras settles mode="auto" from the model's metrics, which it builds on the first batch."""
    if stopper.monitor_op is None:
        stopper = copy.copy(stopper)  # settling it twice would flip the sign of `min_delta`
        stopper._set_monitor_op()
    return "max" if stopper.monitor_op(1.0, 0.0) else "min"
