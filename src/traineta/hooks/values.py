"""The hooks in loggers and in `ReduceLROnPlateau`, through which validation values pass."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from ..portable.numbers import is_at_hand, number_at_hand
from ..portable.observations import HELD_OUT, PLATEAU, ValuesLogged
from ..portable.settings import flattened, known_settings
from .allowance import Allowance
from .clock import now
from .seams import Hook
from .stated import tell_settings

MOST_VALUES = 50
LONGEST_NAME = 60
MOST_A_SECOND = 200  # more are those of each batch, and no checks
# The name of the training's loss or rate, as in "loss", "training_loss" or "lr/train".
_OF_TRAINING = re.compile(
    r"""
    (train(ing)?[ _/])?
    (loss | lr | learning_rate)
    ([ _/]train)?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def numbers_among(entries: Iterable[tuple[object, Any]]) -> dict[str, float]:
    """The values that are numbers, or their text. A tensor on an accelerator is not read."""
    numbers: dict[str, float] = {}
    for name, value in entries:
        try:
            number = number_at_hand(value)
        except (TypeError, ValueError, RuntimeError):
            continue
        if number is not None and len(numbers) < MOST_VALUES:
            numbers[str(name)[:LONGEST_NAME]] = number
    return numbers


class Logger:
    """Tells of the held-out values that one library is given, with the latest of the training."""

    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self._of_training: dict[str, float] = {}
        self._allowance = Allowance(burst=1000, per_second=MOST_A_SECOND)

    def log(self, entries: Iterable[tuple[object, Any]]) -> None:
        """Reports the held-out values among the entries. Those of the training wait for some."""
        held_out = []
        for key, value in entries:
            name = str(key)
            if HELD_OUT.search(name):
                held_out.append((name, value))
            elif isinstance(value, float) and _OF_TRAINING.fullmatch(name):
                self._of_training[name] = value
        if not (held_out and self.may_report()):
            return
        values = numbers_among(held_out)
        if values:
            self._hook.listener.observe(
                ValuesLogged(now(), self._of_training | values, None, id(self))
            )
            self._of_training = {}

    def log_settings(self, settings: dict[Any, Any]) -> None:
        tell_settings(self._hook, known_settings(flattened(settings)))

    def may_report(self) -> bool:
        """Whether a report may go out now. Asking spends a token."""
        return self._allowance.spend() and self._hook.listener.follows_loops


def hook_tensorboard(module: Any, hook: Hook) -> None:
    """Follows the scalars that a `SummaryWriter` is given."""
    logger = Logger(hook)
    written: deque[float] = deque(maxlen=MOST_VALUES)  # as the writer has brought them to the host

    def summary_added(_: None, /, file_writer: Any, summary: Any, *__: Any, **___: Any) -> None:
        written.extend(_scalars_in(summary))

    def log(entries: list[tuple[str, Any]]) -> None:
        copies = [written.pop() for _ in entries if written][::-1]
        written.clear()
        if len(copies) == len(entries):
            entries = [
                (tag, value if is_at_hand(value) else copy)
                for (tag, value), copy in zip(entries, copies)
            ]
        logger.log(entries)

    def scalar(_: None, /, writer: Any, tag: str, scalar_value: Any, *__: Any, **___: Any) -> None:
        log([(tag, scalar_value)])

    def scalars(
        _: None, /, writer: Any, main_tag: str, tag_scalar_dict: Any, *__: Any, **___: Any
    ) -> None:
        log([(f"{main_tag}/{tag}", value) for tag, value in tag_scalar_dict.items()])

    hook.after(module.FileWriter, "add_summary", summary_added)
    hook.after(module.SummaryWriter, "add_scalar", scalar)
    hook.after(module.SummaryWriter, "add_scalars", scalars)


def _scalars_in(summary: Any) -> list[float]:
    """The numbers in one of TensorBoard's summaries, in its old style or its new."""
    scalars = []
    for value in getattr(summary, "value", ()):
        if value.HasField("simple_value"):
            scalars.append(value.simple_value)
        elif value.metadata.plugin_data.plugin_name == "scalars":
            scalars += [*value.tensor.float_val, *value.tensor.double_val]
    return scalars


def hook_wandb(module: Any, hook: Hook) -> None:
    """Follows the values that a run logs, and reads its config along with the first."""
    logger = Logger(hook)
    known_run_ids: set[int] = set()

    def logged(_: None, /, run: Any, data: Any, *__: Any, **___: Any) -> None:
        if id(run) not in known_run_ids:
            known_run_ids.add(id(run))
            logger.log_settings(dict(run.config))
        for name, value in data.items():
            if isinstance(value, dict):
                logger.log((f"{name}/{key}", inner) for key, inner in value.items())
        logger.log(data.items())

    hook.after(module.Run, "log", logged)


def hook_mlflow(module: Any, hook: Hook) -> None:
    """Follows the client's metrics and parameters. `mlflow.log_metric` and its kin call it too."""
    logger = Logger(hook)

    def metric(
        _: Any, /, client: Any, run_id: str, key: str, value: Any, *__: Any, **___: Any
    ) -> None:
        logger.log([(key, value)])

    def param(
        _: Any, /, client: Any, run_id: str, key: str, value: Any, *__: Any, **___: Any
    ) -> None:
        logger.log_settings({key: value})

    def batch(
        _: Any,
        /,
        client: Any,
        run_id: str,
        metrics: Any = (),
        params: Any = (),
        *__: Any,
        **___: Any,
    ) -> None:
        logger.log_settings({entry.key: entry.value for entry in params})
        logger.log((entry.key, entry.value) for entry in metrics)

    hook.after(module.MlflowClient, "log_metric", metric)
    hook.after(module.MlflowClient, "log_param", param)
    hook.after(module.MlflowClient, "log_batch", batch)


def hook_plateau(module: Any, hook: Hook) -> None:
    """Follows the metric that `ReduceLROnPlateau` is given, with the rate and its patience."""
    logger = Logger(hook)
    on_the_host: object = None  # the metric, as the scheduler has read it

    def compared(_: bool, /, scheduler: Any, a: Any, best: Any) -> None:
        nonlocal on_the_host
        on_the_host = a if isinstance(a, float) else None

    def made(_: None, /, scheduler: Any, *__: Any, **___: Any) -> None:
        tell_settings(hook, numbers_among([("scheduler_patience", scheduler.patience)]))

    def stepped(_: None, /, scheduler: Any, metrics: Any, *__: Any, **___: Any) -> None:
        nonlocal on_the_host
        metric = metrics if is_at_hand(metrics) else on_the_host
        on_the_host = None
        if not logger.may_report():
            return
        value = numbers_among([(PLATEAU, metric)])
        if value:
            rate = numbers_among([("lr", scheduler.optimizer.param_groups[0]["lr"])])
            hook.listener.observe(ValuesLogged(now(), rate | value, scheduler.mode))

    # Later releases of PyTorch have made it private.
    comparison = "_is_better" if hasattr(module.ReduceLROnPlateau, "_is_better") else "is_better"
    hook.after(module.ReduceLROnPlateau, comparison, compared)
    hook.after(module.ReduceLROnPlateau, "__init__", made)
    hook.after(module.ReduceLROnPlateau, "step", stepped)
