"""The object that a training loop talks to."""

import os
import pickle
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from types import TracebackType
from typing import Any, SupportsFloat

from traineta import arguments
from traineta.forecast.forecast import Forecast
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.stopping.rules import Stopper
from traineta.portable.guard import Guard, guarded, is_from_signal_handler
from traineta.portable.numbers import number, number_at_hand
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan
from traineta.session.options import checked_options, plain_keywords
from traineta.session.tracking import checkpoint
from traineta.session.tracking.loaders import Batch, CountedLoader, LoaderCounter
from traineta.session.tracking.tracked_run import TrackedRun

_PLAN_KEYWORDS = (
    "max_epochs",
    "max_steps",
    "validate_every",
    "accumulate",
    "samples_per_step",
    "stop",
    "start_epoch",
    "start_step",
)
_RUNS: "weakref.WeakSet[TrackedRun]" = weakref.WeakSet()


def any_is_open() -> bool:
    """Whether a Tracker is yet to end its run. Attached hooks stand aside meanwhile."""
    return any(not run.has_ended for run in list(_RUNS))


class Tracker:
    """Follows a training loop, and forecasts its end. Use it in a `with` block.

    Args:
        max_epochs: The cap in epochs.
        max_steps: The cap in optimiser steps. With both caps, the first that is reached counts.
        validate_every: Steps between validations. By default it is learnt from the run.
        accumulate: Batches per optimiser step.
        samples_per_step: Samples per step, where the loader has no `batch_size`.
        stop: A `Patience`, for early stopping.
        start_epoch: Epochs already done, for a resumed run with no `state_dict` to load.
        start_step: Likewise, steps already done.
        time_limit: Seconds, or a `timedelta`, from now until the run is killed. Slurm's limit is
            found without it.
        method: `"auto"`, `"dong-luo"`, or the path of a fitted model.
        lr_plan: The learning rate at each check. Only `"dong-luo"` reads it.
        name: The run's name in the history; by default the project's and the script's.
        record: False to neither read nor write the history.
        display: False to show nothing.
        on_forecast: Called with a `Forecast` at each check, every few seconds, and at the end.
        clock: A function that returns the time in seconds.
        max_time: Seconds, or a `timedelta`, from now until your loop stops by itself.
        notify: A URL, or a list of them, to send messages to; by default `TRAINETA_NOTIFY`.
    """

    _is_a_copy = False

    def __init__(
        self,
        *,
        max_epochs: int | None = None,
        max_steps: int | None = None,
        validate_every: int | None = None,
        accumulate: int = 1,
        samples_per_step: float | None = None,
        stop: Patience | None = None,
        start_epoch: int = 0,
        start_step: int = 0,
        time_limit: float | timedelta | None = None,
        method: str | os.PathLike[str] = "auto",
        lr_plan: Iterable[float] | None = None,
        name: str | None = None,
        record: bool = True,
        display: bool = True,
        on_forecast: Callable[[Forecast], object] | None = None,
        clock: Callable[[], float] | None = None,
        max_time: float | timedelta | None = None,
        notify: str | Sequence[str] | None = None,
    ) -> None:
        arguments.optional("stop", stop, isinstance(stop, Patience), "a traineta.Patience")
        if samples_per_step is not None:
            samples_per_step = arguments.positive("samples_per_step", samples_per_step, "above 0")
        plan = Plan(
            max_epochs=arguments.count_or_none("max_epochs", max_epochs),
            max_steps=arguments.count_or_none("max_steps", max_steps),
            validate_every=arguments.count_or_none("validate_every", validate_every),
            accumulate=arguments.whole_number("accumulate", accumulate, 1),
            samples_per_step=samples_per_step,
            stop=stop,
            start_epoch=arguments.count_within_cap(
                "start_epoch", start_epoch, "max_epochs", max_epochs
            ),
            start_step=arguments.count_within_cap("start_step", start_step, "max_steps", max_steps),
        )
        options = checked_options(
            time_limit=time_limit,
            method=method,
            lr_plan=lr_plan,
            name=name,
            record=record,
            display=display,
            on_forecast=on_forecast,
            clock=clock,
            max_time=max_time,
            notify=notify,
        )
        self._keywords: dict[str, Any] = {
            **{keyword: getattr(plan, keyword) for keyword in _PLAN_KEYWORDS},
            **plain_keywords(options),
        }
        self._rule = stop
        self._accumulate = int(plan.accumulate)
        self._stopper = Stopper(stop) if stop else None
        self._checks = checkpoint.ReportedChecks()
        self._guard = Guard(defers=True)
        self._run = TrackedRun(plan, options, self._guard)
        _RUNS.add(self._run)
        self._meter = self._run.meter
        self._loops = LoaderCounter(self._meter, plan)
        if not self._is_a_copy:
            self._run.list_now()

    def train(self, loader: Iterable[Batch]) -> CountedLoader[Batch]:
        """Wraps the loader for one epoch, to count and time its batches."""
        return CountedLoader(loader, self._loops.train)

    def validate(self, loader: Iterable[Batch]) -> CountedLoader[Batch]:
        """Wraps the loader for one validation, likewise."""
        return CountedLoader(loader, self._loops.validate)

    def step(self) -> None:
        """Counts an optimiser step. Inside `train`, it only marks which batches end one."""
        if self._loops.epoch is None:
            # This is `Meter.count`, spelled out to save a call.
            meter = self._meter
            meter.batches += self._accumulate
            clock = meter.clock  # as `meter.clock()`, it would be looked up as a method first
            meter.last = now = clock()
            if now >= meter.due:
                meter.flush()
        else:
            self._loops.steps += 1

    def report(
        self,
        value: SupportsFloat | None = None,
        *,
        lr: SupportsFloat | None = None,
        train_loss: SupportsFloat | None = None,
    ) -> None:
        """Records one validation result. NaN uses up patience; None, a missing value, does not."""
        checked_value = self._as_number(value)
        checked_lr = self._as_number(lr)
        checked_loss = self._as_number(train_loss)
        self._checks.add(checked_value, checked_lr, checked_loss)
        if self._stopper:
            self._stopper.see(checked_value)
        self._meter.mark(lambda at: events.Checked(at, checked_value, checked_lr, checked_loss))

    @property
    def should_stop(self) -> bool:
        """Whether the patience of `stop` has run out."""
        return self._stopper is not None and self._stopper.has_fired

    def forecast(self) -> Forecast:
        """The latest `Forecast`."""
        return self._run.forecast()

    def state_dict(self) -> dict[str, Any]:
        """The curve, position and pace as plain data, to save with a checkpoint."""
        return checkpoint.save(self._checks, self._timing())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Resumes from a `state_dict`, under this tracker's own cap and rule."""
        resumed = checkpoint.load(state)
        self._checks = checkpoint.restored_checks(resumed)
        self._stopper = Stopper(self._rule, resumed.values) if self._rule else None
        self._meter.mark(lambda at: replace(resumed, at=at))

    def close(self) -> None:
        """Ends the run as finished, as leaving the `with` block does."""
        self._run.close()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the keywords and the `state_dict`, but no function that it cannot hold."""
        keywords = {name: value for name, value in self._keywords.items() if _can_be_pickled(value)}
        return {"keywords": keywords, "state": self.state_dict()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        keywords = saved["keywords"]
        method = recorded_method(keywords["method"]).name  # the model's file may be gone
        self._is_a_copy = True  # which may never be used
        Tracker.__init__(self, **keywords | {"method": method})
        state = saved["state"]
        has_begun = state["values"] or state.get("progress")
        if has_begun:
            self.load_state_dict(state)

    def __deepcopy__(self, memo: dict[int, object]) -> "Tracker":
        """A copy carries on as a resumed run does, and shows and records nothing until then."""
        twin = object.__new__(type(self))
        twin.__setstate__({"keywords": self._keywords, "state": self.state_dict()})
        return twin

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._run.close(error)

    @guarded
    def _timing(self) -> dict[str, Any]:
        return checkpoint.saved_timing(self._run.state)

    def _as_number(self, value: Any) -> float | None:
        """A reported value as a float. What is no number costs a warning, and counts as missing."""
        try:
            # Only a stopper is worth the wait for a value that is still on its device.
            if self._stopper:
                return number(value)
            return number_at_hand(value)
        except Exception as error:
            if is_from_signal_handler(error):
                raise
            self._guard.warn(f"takes a {type(value).__name__} as missing: report() needs a number")
            return None


def _can_be_pickled(value: object) -> bool:
    try:
        pickle.dumps(value)
    except Exception:  # whatever the user's object raises
        return False
    return True
