"""Keras 3 on any backend, and tf.keras 2."""

from typing import TYPE_CHECKING, Any

import keras

from traineta import arguments
from traineta.hooks.adapters.keras import KerasAdapter, Logs, all_callbacks, is_a
from traineta.integrations._base import FIGURES, BaseCallback
from traineta.portable.guard import guarded
from traineta.session import environment
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BaseCallback, KerasAdapter, keras.callbacks.Callback):  # type: ignore[misc]
    """A Keras callback that forecasts when `fit` will end.

        model.fit(..., callbacks=[stopper, ETA(stopper)])

    Put it before loggers such as `TensorBoard`, so that they log the forecast too.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "a keras.callbacks.EarlyStopping"
        arguments.optional("stopper", stopper, is_a("EarlyStopping", stopper), wanted)
        super().__init__(**keywords)
        self._given = stopper

    @guarded
    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        callbacks = all_callbacks()
        if callbacks and is_a("ProgbarLogger", callbacks[-1]):
            callbacks.insert(-1, keras.callbacks.LambdaCallback(on_epoch_end=_keep_off_the_bar))

    @guarded
    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        super().on_epoch_end(epoch, logs)
        if logs is not None and not environment.is_disabled():
            # Unknown figures are sent too, since `CSVLogger` fixes its columns at the first epoch.
            logs.update(self._figures())


def _keep_off_the_bar(epoch: int, logs: dict[str, Any]) -> None:
    """Takes our figures out of the logs before Keras's bar prints them, and wraps its line."""
    for key in FIGURES:
        logs.pop(key, None)
