"""The Trainer of Hugging Face Transformers."""

import math
from typing import TYPE_CHECKING, Any

from transformers import EarlyStoppingCallback, TrainerCallback
from transformers.trainer_callback import CallbackHandler

from traineta import arguments
from traineta.core import events
from traineta.core.plan import Plan
from traineta.integrations._base import BaseCallback, callers_variable
from traineta.runtime import environment
from traineta.runtime.guard import guarded
from traineta.runtime.numbers import length_of, number, number_at_hand
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]


class ETA(BaseCallback, TrainerCallback):  # type: ignore[misc]
    """`Trainer(..., callbacks=[stopper, ETA(stopper)])`

    Whenever the trainer logs, the loggers of `report_to` get the forecast too.
    The keywords are those of `traineta.Tracker` that the trainer does not tell by itself.
    """

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "a transformers.EarlyStoppingCallback"
        arguments.optional("stopper", stopper, isinstance(stopper, EarlyStoppingCallback), wanted)
        super().__init__(**keywords)
        self._given = self._stopper = stopper
        self._checked_step = 0
        self._train_loss: float | None = None
        self._relieved: list[Any] = []

    @guarded
    def on_train_begin(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        # A resume may have replaced the stopper that was given with a copy.
        stoppers = [
            callback
            for callback in _other_callbacks()
            if isinstance(callback, EarlyStoppingCallback)
        ]
        self._stopper = stoppers[0] if stoppers and self._given not in stoppers else self._given
        self._begin(_plan_of(args, state, self._stopper), state.is_world_process_zero)
        self._checked_step, self._train_loss = state.global_step, None  # none before a step
        self._relieve_kubeflow_callback()
        metric = _metric_of(args)
        earlier = [log[metric] for log in state.log_history if metric in log and log["step"]]
        if state.global_step and earlier:
            self._mark(events.Resumed, values=earlier)

    @guarded
    def on_epoch_begin(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        batches = length_of(parts.get("train_dataloader"))
        steps = batches and math.ceil(batches / args.gradient_accumulation_steps)
        skipped = state.global_step % steps if steps and not args.ignore_data_skip else 0
        self._mark(events.EpochBegan, steps, skipped=skipped)

    @guarded
    def on_step_begin(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._meter.end_validation()
        if self._stopper:
            self._agree_with(self._stopper.early_stopping_patience_counter)
        self._batch_begins()

    @guarded
    def on_step_end(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._batch_ends()

    @guarded
    def on_epoch_end(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._mark(events.EpochEnded)

    @guarded
    def on_prediction_step(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        if self._awaits_check(state):
            if not self._meter.validating:
                samples = args.eval_batch_size * args.world_size
                self._mark(events.ValidationBegan, length_of(parts.get("eval_dataloader")), samples)
            self._meter.count(1)

    @guarded
    def on_evaluate(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        """Comes once for each evaluation set. The check is the one with the stopper's metric."""
        value = number(parts["metrics"].get(_metric_of(args)))
        if self._awaits_check(state) and (value is not None or not self._stopper):
            self._checked_step = state.global_step
            optimizer = parts.get("optimizer")
            rate = number_at_hand(optimizer.param_groups[0].get("lr")) if optimizer else None
            self._mark(events.Checked, value, rate, self._train_loss)
            self._log(args, state, control, parts.get("model"))

    @guarded
    def on_log(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._batch_ended_at = None
        if self._relieved:
            logs = parts["logs"].items()
            self._session.metrics.update((k, v) for k, v in logs if isinstance(v, int | float))
        if self._is_training and "loss" in parts["logs"]:
            self._train_loss = number(parts["logs"]["loss"])
            self._log(args, state, control, parts.get("model"))

    def on_save(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._batch_ended_at = None

    @guarded
    def on_train_end(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()
        if self._relieved and (handler := callers_variable("self", CallbackHandler)):
            handler.callbacks, self._relieved = [*self._relieved, *handler.callbacks], []

    def _relieve_kubeflow_callback(self) -> None:
        """Its reports and ours would overwrite each other, so ours take its metrics along."""
        handler = callers_variable("self", CallbackHandler)
        if handler and environment.is_train_job() and not environment.is_disabled():
            theirs = [it for it in handler.callbacks if type(it).__name__ == "KubeflowCallback"]
            handler.callbacks = [it for it in handler.callbacks if it not in theirs]
            self._relieved += theirs

    def _awaits_check(self, state: Any) -> bool:
        return self._is_training and bool(state.global_step != self._checked_step)

    def _log(self, args: Any, state: Any, control: Any, model: Any) -> None:
        """The loggers have had their turn by now, so they are called with the forecast alone."""
        if state.is_world_process_zero and (figures := self._known_figures()):
            state.log_history[-1].update(figures)
            for logger in filter(_is_logger, _other_callbacks()):
                logger.on_log(args, state, control, logs=dict(figures), model=model)


def _other_callbacks() -> list[Any]:
    return list(getattr(callers_variable("self", CallbackHandler), "callbacks", []))


def _is_logger(callback: Any) -> bool:
    kinds = type(callback).__mro__
    return any(kind.__module__.startswith("transformers.integrations") for kind in kinds)


def _metric_of(args: Any) -> str:
    return f"eval_{(args.metric_for_best_model or 'loss').removeprefix('eval_')}"


def _plan_of(args: Any, state: Any, stopper: Any) -> Plan:
    every = (state.eval_steps or None) if args.eval_strategy == "steps" else None
    batch_size = state.train_batch_size or args.train_batch_size
    rule = stopper and Patience(
        max(stopper.early_stopping_patience, 1),
        max(stopper.early_stopping_threshold or 0.0, 0.0),
        "max" if args.greater_is_better else "min",
        "ratchet",
    )
    return Plan(
        max_steps=state.max_steps,
        validate_every=every,
        checks_at_cap=args.eval_strategy != "no",
        samples_per_step=batch_size * args.gradient_accumulation_steps * args.world_size,
        stop=rule,
        start_epoch=int(state.epoch or 0),
        start_step=state.global_step,
    )
