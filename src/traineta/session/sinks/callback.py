"""Hands forecasts to the user's `on_forecast`."""

from collections.abc import Callable

from traineta.forecast.forecast import Forecast
from traineta.forecast.status import Status
from traineta.portable.guard import Guard
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext


class CallbackSink(Sink):
    """Calls a function at each check, every few seconds and at the end, even if it has raised."""

    doing = "call on_forecast"
    gap_s = 0.25
    wants_checks = True

    def __init__(self, function: Callable[[Forecast], object], guard: Guard) -> None:
        self._function = function
        self._guard = guard

    def show(self, status: Status) -> None:
        try:
            self._function(status.forecast)
        except Exception as error:
            self._guard.absorb(error, self.doing)

    def finish(self, status: Status) -> None:
        self.show(status)


def open_callback(context: RunContext) -> Sink | None:
    """Opens the sink for `on_forecast`, if the user gave one."""
    on_forecast = context.options.on_forecast
    if not on_forecast:
        return None
    return CallbackSink(on_forecast, context.guard)
