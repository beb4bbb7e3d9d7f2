"""The Trainer of Hugging Face Transformers, and those of TRL."""

from typing import TYPE_CHECKING, Any

from transformers import EarlyStoppingCallback, TrainerCallback

from traineta import arguments
from traineta.hooks.adapters.transformers import (
    TransformersAdapter,
    all_callbacks,
    callback_handler,
    is_of_training,
)
from traineta.integrations._base import BaseCallback
from traineta.portable.guard import guarded
from traineta.session import environment
from traineta.session.options import Keywords

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BaseCallback, TransformersAdapter, TrainerCallback):  # type: ignore[misc]
    """A Transformers callback that forecasts when `train` will end.

        Trainer(..., callbacks=[stopper, ETA(stopper)])

    It works in TRL's trainers too.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "a transformers.EarlyStoppingCallback"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStoppingCallback), wanted)
        super().__init__(**keywords)
        self._given = stopper
        self._relieved: list[Any] = []

    @guarded
    def on_train_begin(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        super().on_train_begin(args, state, control, **parts)
        self._relieve_kubeflow_callback()

    @guarded
    def on_evaluate(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        was_awaited = self._awaits_check(state)
        super().on_evaluate(args, state, control, **parts)
        if was_awaited and not self._awaits_check(state):
            self._send_to_loggers(args, state, control, parts.get("model"))

    @guarded
    def on_log(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        super().on_log(args, state, control, **parts)
        if self._relieved:
            for name, value in parts["logs"].items():
                if isinstance(value, int | float):
                    self._session.metrics[name] = value
        if self._is_training and is_of_training(parts["logs"]):
            figures = self._send_to_loggers(args, state, control, parts.get("model"))
            # They stay out of an evaluation's entry, or the model card would show them as results.
            if state.log_history and is_of_training(state.log_history[-1]):
                state.log_history[-1].update(figures)

    @guarded
    def on_train_end(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()
        self._restore_kubeflow_callback()

    def _relieve_kubeflow_callback(self) -> None:
        """Takes Transformers' Kubeflow callback out of a TrainJob's trainer.

        Its reports and ours would overwrite each other, so ours take its metrics along.
        """
        handler = callback_handler()
        if not handler or not environment.is_train_job() or environment.is_disabled():
            return
        self._relieved += filter(_reports_to_kubeflow, handler.callbacks)
        handler.callbacks = [
            callback for callback in handler.callbacks if not _reports_to_kubeflow(callback)
        ]

    def _restore_kubeflow_callback(self) -> None:
        if not self._relieved:
            return
        handler = callback_handler()
        if handler:
            handler.callbacks = [*self._relieved, *handler.callbacks]
            self._relieved = []

    def _send_to_loggers(self, args: Any, state: Any, control: Any, model: Any) -> dict[str, float]:
        """Sends the known figures to each logger, and returns them.

        The loggers have had their turn by now, so they are called with the forecast alone.
        """
        if not state.is_world_process_zero:
            return {}
        figures = self._known_figures()
        if not figures:
            return {}
        for logger in filter(_is_logger, all_callbacks()):
            dvclive = getattr(logger, "live", None)
            if dvclive:
                _send_to_dvclive(dvclive, figures)
            else:
                logger.on_log(args, state, control, logs=dict(figures), model=model)
        return figures


def _reports_to_kubeflow(callback: Any) -> bool:
    return type(callback).__name__ == "KubeflowCallback"


def _send_to_dvclive(live: Any, figures: dict[str, float]) -> None:
    """Logs the figures at the step that DVCLive has just ended. Its `on_log` would end another."""
    step = live.step
    live.step = max(step - 1, 0)
    try:
        for name, value in figures.items():
            live.log_metric(name, value)
    finally:
        live.step = step


def _is_logger(callback: Any) -> bool:
    kinds = type(callback).__mro__
    return any(kind.__module__.startswith("transformers.integrations") for kind in kinds)
