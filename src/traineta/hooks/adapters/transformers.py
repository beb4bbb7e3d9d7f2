"""The adapter for the Trainer of Transformers, and for those of TRL."""

from __future__ import annotations

import copy
import math
from dataclasses import replace
from typing import Any

from transformers.trainer_callback import (
    CallbackHandler,
    DefaultFlowCallback,
    EarlyStoppingCallback,
    TrainerControl,
)

from ...portable import events
from ...portable.guard import guarded
from ...portable.numbers import length_of, number, number_at_hand
from ...portable.patience import Patience
from ...portable.plan import Plan
from . import internals
from .base import Adapter, followed_stopper

# It ends TRL's asynchronous GRPO after its epochs. `max_steps` is then up to 32 times too many.
TRL_EPOCH_STOP = "_EpochStopCallback"


class TransformersAdapter(Adapter):
    """The hooks of a `transformers.TrainerCallback`."""

    _packages = ("transformers",)
    _stopper: Any = None
    _checked_step = 0
    _train_loss: float | None = None

    @guarded
    def on_train_begin(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        stoppers = [
            callback for callback in all_callbacks() if isinstance(callback, EarlyStoppingCallback)
        ]
        self._stopper = followed_stopper(
            self._given, stoppers, lambda stopper: stopper.early_stopping_patience
        )
        plan = _plan_of(args, state, self._stopper, _steps_per_epoch(args, parts))
        if any(type(callback).__name__ == TRL_EPOCH_STOP for callback in all_callbacks()):
            plan = replace(plan, max_steps=None, checks_at_cap=False)
        self._begin(plan, state.is_world_process_zero)
        # No check comes before the first step.
        self._checked_step = state.global_step
        self._train_loss = None
        metric = _metric_of(args)
        earlier = [log[metric] for log in state.log_history if metric in log and log["step"]]
        if state.global_step and earlier:
            self._mark(events.Resumed, values=earlier)

    @guarded
    def on_epoch_begin(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        steps = _steps_per_epoch(args, parts)
        skipped = 0
        if steps and not args.ignore_data_skip:
            skipped = state.global_step % steps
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
        if not self._awaits_check(state):
            return
        if not self._meter.validating:
            samples = args.eval_batch_size * args.world_size
            self._mark(events.ValidationBegan, length_of(parts.get("eval_dataloader")), samples)
        self._meter.count(1)

    @guarded
    def on_evaluate(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        """Reports a check. Of several evaluation sets, it is the one with the stopper's metric."""
        value = number(parts["metrics"].get(_metric_of(args)))
        if value is not None:
            self._replan(metric=_metric_of(args))
        if not self._awaits_check(state):
            return
        if value is None and self._stopper:
            return
        self._checked_step = state.global_step
        optimizer = parts.get("optimizer")
        rate = number_at_hand(optimizer.param_groups[0].get("lr")) if optimizer else None
        self._mark(events.Checked, value, rate, self._train_loss)

    @guarded
    def on_log(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._is_between_batches = False
        if self._is_training and is_of_training(parts["logs"]):
            self._train_loss = number(parts["logs"].get("loss"))

    def on_save(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._is_between_batches = False

    @guarded
    def on_train_end(self, /, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self._end()

    def _awaits_check(self, state: Any) -> bool:
        return self._is_training and bool(state.global_step != self._checked_step)


def callback_handler() -> Any:
    """The callback handler of the trainer that is calling a hook."""
    return internals.TRANSFORMERS_CALLBACKS.read(CallbackHandler)


def all_callbacks() -> list[Any]:
    """The callbacks of the trainer that is calling a hook."""
    return list(getattr(callback_handler(), "callbacks", []))


def is_of_training(logs: dict[str, Any]) -> bool:
    """Whether logged values are the training's, and not an evaluation's.

    The closing summary has `train_loss`, and TRL's PPO has names such as `loss/policy_avg`.
    """
    return any(key.partition("/")[0] in ("loss", "train_loss") for key in logs)


def _metric_of(args: Any) -> str:
    metric = args.metric_for_best_model or "loss"
    return f"eval_{metric.removeprefix('eval_')}"


def _steps_per_epoch(args: Any, parts: dict[str, Any]) -> int | None:
    batches = length_of(parts.get("train_dataloader"))
    return math.ceil(batches / args.gradient_accumulation_steps) if batches else None


def _plan_of(args: Any, state: Any, stopper: Any, epoch_steps: int | None) -> Plan:
    # TRL's PPO, and RLOO before it was rewritten, have a loop of their own. It never evaluates or
    # stops early, and `state.max_steps` is not the number of steps that it makes.
    updates = getattr(args, "num_total_batches", None)
    if updates:
        return Plan(max_steps=updates, samples_per_step=args.batch_size)
    every = None
    delay = args.eval_delay or 0
    checks_at_cap = False
    if args.eval_strategy == "steps":
        every = state.eval_steps or None
        checks_at_cap = _evaluates_at_cap(args, state)
    elif args.eval_strategy == "epoch":
        # Here the delay is given in epochs.
        every = epoch_steps if delay else None
        delay = delay * (epoch_steps or 0)
        checks_at_cap = delay <= state.max_steps
    batch_size = state.train_batch_size or args.train_batch_size
    return Plan(
        max_steps=state.max_steps,
        validate_every=every,
        validate_from=math.ceil(delay) if every else 0,
        checks_at_cap=checks_at_cap,
        samples_per_step=batch_size * args.gradient_accumulation_steps * args.world_size,
        stop=_rule_of(stopper, args) if stopper else None,
        start_epoch=int(state.epoch or 0),
        start_step=state.global_step,
    )


def _evaluates_at_cap(args: Any, state: Any) -> bool:
    """Whether the last step is evaluated. Versions differ, so the trainer's own flow is asked."""
    at_cap = copy.copy(state)
    control = TrainerControl()
    at_cap.global_step = state.max_steps
    DefaultFlowCallback().on_step_end(args, at_cap, control)
    return bool(control.should_evaluate)


def _rule_of(stopper: Any, args: Any) -> Patience:
    return Patience(
        max(stopper.early_stopping_patience, 1),
        max(stopper.early_stopping_threshold or 0.0, 0.0),
        "max" if args.greater_is_better else "min",
        "ratchet",
    )
