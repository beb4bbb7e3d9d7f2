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
            logs = parts["logs"].items()
            self._session.metrics.update((k, v) for k, v in logs if isinstance(v, int | float))
        if self._is_training and is_of_training(parts["logs"]):
            figures = self._send_to_loggers(args, state, control, parts.get("model"))
            # Never in an evaluation's entry: the model card would show them as its results.
            if state.log_history and is_of_training(state.log_history[-1]):
                state.log_history[-1].update(figures)

    @guarded
    def on_train_end(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()
        if self._relieved and (handler := callback_handler()):
            handler.callbacks, self._relieved = [*self._relieved, *handler.callbacks], []

    def _relieve_kubeflow_callback(self) -> None:
        """Its reports and ours would overwrite each other, so ours take its metrics along."""
        handler = callback_handler()
        if handler and environment.is_train_job() and not environment.is_disabled():
            theirs = [it for it in handler.callbacks if type(it).__name__ == "KubeflowCallback"]
            handler.callbacks = [it for it in handler.callbacks if it not in theirs]
            self._relieved += theirs

    def _send_to_loggers(self, args: Any, state: Any, control: Any, model: Any) -> dict[str, float]:
        """The loggers have had their turn by now, so they are called with the forecast alone."""
        figures = self._known_figures() if state.is_world_process_zero else {}
        for logger in filter(_is_logger, all_callbacks() if figures else ()):
            if live := getattr(logger, "live", None):
                _send_to_dvclive(live, figures)
            else:
                logger.on_log(args, state, control, logs=dict(figures), model=model)
        return figures


def _send_to_dvclive(live: Any, figures: dict[str, float]) -> None:
    """Its `on_log` ends a step each time. The figures belong to the step that it has just ended."""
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
