"""What every framework's callback has in common."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from traineta.core import events
from traineta.core.plan import Plan
from traineta.distribution import summary
from traineta.errors import TrainetaError
from traineta.forecast.forecast import Forecast
from traineta.integrations import _internals, _pickles
from traineta.runtime.guard import Guard
from traineta.runtime.options import Keywords, Options, checked_options, plain_keywords
from traineta.tracking.meter import Meter
from traineta.tracking.tracked_run import TrackedRun, unknown

if TYPE_CHECKING:
    from typing_extensions import Unpack

FIGURES = ("eta_s", "eta_low_s", "eta_high_s", "eta_stop")


class _OldVersionGuard(Guard):
    """The guard under a framework that is too old. It gives one line for all that this breaks."""

    def __init__(self, complaint: str) -> None:
        super().__init__(defers=True)
        self._complaint = complaint

    def warn(self, message: str, cause: object = None) -> None:
        if message.startswith("could not follow the run"):  # a hook has failed
            message, cause = f"{self._complaint}; training goes on", None
        super().warn(message, cause)


class BaseCallback:
    """The part of a callback that no framework shapes. It holds one session for each `fit`."""

    _packages: ClassVar[tuple[str, ...]] = ()  # the framework's import names

    def __init__(self, **keywords: "Unpack[Keywords]") -> None:
        super().__init__()
        self._keywords = plain_keywords(checked_options(**keywords))
        self._guard = self._new_guard()
        self._latest: TrackedRun | None = None
        self._is_training = False
        self._batch_ended_at: float | None = None

    def forecast(self) -> Forecast:
        """The forecast for the run under way, or for the last one."""
        return self._latest.forecast() if self._latest else unknown("Training has not begun.")

    def __getstate__(self) -> dict[str, Any]:
        """Frameworks copy callbacks to other processes; a run in progress cannot follow."""
        return vars(self) | {"_latest": None, "_is_training": False, "_guard": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_pickles.upgraded(state), _guard=self._new_guard())

    @property
    def _session(self) -> TrackedRun:
        assert self._latest
        return self._latest

    @property
    def _meter(self) -> Meter:
        return self._session.meter

    def _new_guard(self) -> Guard:
        complaint = _internals.version_complaint(*self._packages)
        return _OldVersionGuard(complaint) if complaint else Guard(defers=True)

    def _begin(self, plan: Plan, leads: bool = True) -> None:
        if self._latest:
            self._latest.end_unclosed()  # most frameworks call no hook on an exception
        self._guard = self._new_guard()
        self._latest = TrackedRun(_plain_plan(plan), self._options(), self._guard, leads)
        self._is_training, self._batch_ended_at = True, None

    def _options(self) -> Options:
        """A callback that was pickled may be far from the file of its fitted model."""
        try:
            return checked_options(**self._keywords)
        except TrainetaError as error:
            self._guard.warn(f"forecasts with its own model, since {error}")
            self._keywords["method"] = "auto"
            return checked_options(**self._keywords)

    def _end(self, error: BaseException | None = None) -> None:
        if not self._is_training:
            return
        self._is_training = False
        if isinstance(error, SystemExit):  # from within a fit, even an exit with 0 cuts it short
            self._mark(events.Ended, "interrupted", type(error).__name__)
        else:
            self._session.close(error)

    def _batch_begins(self) -> None:
        """Between two batches, a framework does little but wait for its loader."""
        if self._batch_ended_at is not None:
            meter = self._meter
            meter.times_loading = True
            meter.data_wait_s += meter.clock() - self._batch_ended_at

    def _batch_ends(self) -> None:
        self._meter.count(1)
        self._batch_ended_at = self._meter.clock()

    def _mark(self, kind: type[events.Event], *fields: Any, **named: Any) -> None:
        self._batch_ended_at = None
        self._meter.mark(lambda at: kind(at, *map(_plain, fields), **named))

    def _agree_with(self, wait: int) -> None:
        """A stopper may run after this callback, so its counter is read at a later hook."""
        curve = self._session.curve
        if curve is not None and curve.wait != wait:
            self._mark(events.Recounted, wait)

    def _replan(self, **changes: Any) -> None:
        """Records a change of plan, if it is one."""
        plan = self._session.state.plan
        if replace(plan, **changes) != plan:
            self._mark(events.Replanned, replace(plan, **changes))

    def _figures(self) -> dict[str, float]:
        """What loggers are sent. NaN is unknown."""
        forecast = self._session.forecast(waits_for_history=False)
        seconds = summary(forecast.remaining).values() if forecast.remaining else [math.nan] * 3
        stop = forecast.stop.estimate if forecast.stop else math.nan
        return dict(zip(FIGURES, [*seconds, stop], strict=True))

    def _known_figures(self) -> dict[str, float]:
        return {key: value for key, value in self._figures().items() if not math.isnan(value)}


def followed_stopper(given: Any, found: list[Any], patience: Callable[[Any], float]) -> Any:
    """The one that was given, or else the least patient.

    A clone or a resume may leave the given one out of the run. One that is in it then comes first.
    """
    return given if given in found else min(found, key=patience, default=given)


def _plain(value: Any) -> Any:
    """Frameworks pass on the NumPy numbers that they were given, and a journal takes none."""
    return value.item() if isinstance(value, np.generic) else value


def _plain_plan(plan: Plan) -> Plan:
    return Plan(**{name: _plain(value) for name, value in vars(plan).items()})
