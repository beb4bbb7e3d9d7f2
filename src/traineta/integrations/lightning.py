"""Lightning, under either of its import names."""

import importlib
import importlib.util
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from traineta import arguments
from traineta.forecast.state import events
from traineta.hooks.adapters import internals
from traineta.hooks.adapters.lightning import Check, LightningAdapter
from traineta.integrations._base import BaseCallback
from traineta.portable.guard import guarded
from traineta.session.options import Keywords
from traineta.session.tracking import checkpoint

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["ETA"]

LEAST_LOG_GAP_S = 10.0


def _installed_packages() -> list[Any]:
    """Lightning under each name that is installed. With none, it raises the usual ImportError."""
    names = [
        name
        for name in ("lightning.pytorch", "pytorch_lightning")
        if importlib.util.find_spec(name.partition(".")[0])
    ]
    return [importlib.import_module(name) for name in names or ["lightning.pytorch"]]


# The two packages are copies of each other, and a trainer wants callbacks of its own package.
_PACKAGES = _installed_packages()
_Callback: Any = type("Callback", tuple(package.Callback for package in _PACKAGES), {})
_STOPPERS = tuple(package.callbacks.EarlyStopping for package in _PACKAGES)


class ETA(BaseCallback, LightningAdapter, _Callback):  # type: ignore[misc]
    """A Lightning callback that forecasts when `fit` will end.

        Trainer(callbacks=[EarlyStopping("val_loss"), ETA()])

    It works in `lightning` and `pytorch_lightning`.
    The `keywords`, such as `name` and `notify`, are those of `traineta.Tracker`.
    """

    def __init__(self, stopper: Any = None, **keywords: "Unpack[Keywords]") -> None:
        wanted = "a Lightning EarlyStopping"
        arguments.optional("stopper", stopper, isinstance(stopper, _STOPPERS), wanted)
        super().__init__(**keywords)
        self._given = stopper
        self._checks = checkpoint.ReportedChecks()
        self._restored: events.Resumed | None = None
        self._logged_at = 0.0

    def __getstate__(self) -> dict[str, Any]:
        """The attributes without the run, and without the `log` methods, which hold the model."""
        of_the_run = "_checks", "_restored", "_pending_check", "log", "log_dict"
        return super().__getstate__() | dict.fromkeys(of_the_run)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._checks = checkpoint.ReportedChecks()
        self._restored = None

    def state_dict(self) -> dict[str, Any]:
        self._take_pending_check()
        return checkpoint.save(self._checks, self._timing())

    @guarded
    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        # The trainer knows the position itself.
        self._restored = replace(checkpoint.load(state_dict), progress={})

    @guarded
    def on_train_batch_end(self, trainer: Any, *_: Any, **__: Any) -> None:
        self._batch_ends()
        if self._meter.now() - self._logged_at >= LEAST_LOG_GAP_S:
            self._log(trainer)

    @guarded
    def on_train_epoch_end(self, trainer: Any, module: Any) -> None:
        was_in_epoch = self._in_epoch
        super().on_train_epoch_end(trainer, module)
        if was_in_epoch and not self._checks_at_epoch_end:
            self._log(trainer)

    def _resumed(self) -> events.Resumed | None:
        resumed = self._restored or super()._resumed()
        self._restored = None
        self._logged_at = 0.0
        self._checks = checkpoint.restored_checks(resumed or events.Resumed(0.0))
        return resumed

    def _check(self, trainer: Any, metrics: dict[str, Any], rate: Any) -> Check:
        check = super()._check(trainer, metrics, rate)
        self._checks.add(*check)
        self._log(trainer)
        return check

    def _log(self, trainer: Any) -> None:
        """Sends the known figures to each of the trainer's loggers."""
        self._logged_at = self._meter.now()
        if not (trainer.is_global_zero and trainer.loggers):
            return
        figures = self._known_figures()
        if not figures:
            return
        step = internals.LIGHTNING_LOGGING_STEP.read(trainer, trainer.global_step)
        if not self._in_epoch:
            # Lightning counts a batch after its hooks and its validation, for its own figures too.
            step = max(step - 1, 0)
        for logger in trainer.loggers:
            logger.log_metrics(dict(figures), step=step)

    @guarded
    def _timing(self) -> dict[str, Any]:
        return checkpoint.saved_timing(self._latest.state) if self._latest else {}
