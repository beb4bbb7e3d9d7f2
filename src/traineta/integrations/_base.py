"""What every framework's callback has in common."""

import math
from typing import TYPE_CHECKING, Any

from traineta.distribution import summary
from traineta.errors import TrainetaError
from traineta.forecast.forecast import Forecast
from traineta.hooks.adapters import internals
from traineta.hooks.adapters.base import Adapter
from traineta.integrations import _pickles
from traineta.portable.guard import Guard
from traineta.portable.plan import Plan
from traineta.session.options import Keywords, Options, checked_options, plain_keywords
from traineta.session.tracking.tracked_run import TrackedRun, unknown

if TYPE_CHECKING:
    from typing_extensions import Unpack

FIGURES = ("eta_s", "eta_low_s", "eta_high_s", "eta_stop")


class _OldVersionGuard(Guard):
    """The guard under a framework that is too old. It gives one line for all that this breaks."""

    def __init__(self, complaint: str) -> None:
        super().__init__(defers=True)
        self._complaint = complaint

    def warn(self, message: str, cause: object = None) -> None:
        has_hook_failed = message.startswith("could not follow the run")
        if has_hook_failed:
            super().warn(f"{self._complaint}; training goes on")
        else:
            super().warn(message, cause)


class BaseCallback(Adapter):
    """An adapter that the user passes in. It holds a session of its own for each `fit`."""

    _latest: TrackedRun | None

    def __init__(self, **keywords: "Unpack[Keywords]") -> None:
        super().__init__()
        self._keywords = plain_keywords(checked_options(**keywords))
        self._guard = self._new_guard()

    def forecast(self) -> Forecast:
        """The forecast for the run under way, or for the last one."""
        if not self._latest:
            return unknown("Training has not begun.")
        return self._latest.forecast()

    def __getstate__(self) -> dict[str, Any]:
        """The attributes without the run, which cannot follow a copy to another process."""
        of_the_run = dict.fromkeys(("_latest", "_guard", "_plan"))
        return vars(self) | of_the_run | {"_is_training": False}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_pickles.upgraded(state))
        self._guard = self._new_guard()

    @property
    def _session(self) -> TrackedRun:
        assert self._latest
        return self._latest

    def _new_guard(self) -> Guard:
        complaint = internals.version_complaint(*self._packages)
        return _OldVersionGuard(complaint) if complaint else Guard(defers=True)

    def _open_run(self, plan: Plan, leads: bool) -> TrackedRun:
        self._guard = self._new_guard()
        return TrackedRun(plan, self._options(), self._guard, leads)

    def _options(self) -> Options:
        """The checked keywords. A pickled callback may be far from the file of its fitted model."""
        try:
            return checked_options(**self._keywords)
        except TrainetaError as error:
            self._guard.warn(f"forecasts with its own model, since {error}")
            self._keywords["method"] = "auto"
            return checked_options(**self._keywords)

    def _figures(self) -> dict[str, float]:
        """The figures that loggers are sent. NaN is unknown."""
        forecast = self._session.forecast(waits_for_history=False)
        seconds = [math.nan] * 3
        if forecast.remaining:
            seconds = list(summary(forecast.remaining).values())
        stop = forecast.stop.estimate if forecast.stop else math.nan
        return dict(zip(FIGURES, [*seconds, stop], strict=True))

    def _known_figures(self) -> dict[str, float]:
        return {key: value for key, value in self._figures().items() if not math.isnan(value)}
