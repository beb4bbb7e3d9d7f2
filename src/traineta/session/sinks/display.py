"""Shows forecasts to the user, with the news that should stay on the screen."""

import contextlib
import sys

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
from traineta.forecast.timing.shifts import Shift
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.views import wording
from traineta.views.choice import View, view_for_here
from traineta.views.limit_warning import LimitWarning
from traineta.views.smoothing import DisplaySmoother
from traineta.views.status_lines import write_line

SILENT_S = 10.0  # a command that has shown no value for so long is told what is assumed
QUIET_SHARE = 0.25  # of a run's age, for each earlier line on a shift, before the next such line


class DisplaySink(Sink):
    """Feeds a view. An OSError is passed over, since there is then nowhere left to tell of it."""

    def __init__(self, view: View) -> None:
        self.gap_s = view.gap_s
        self._view = view
        self._smoother = DisplaySmoother()
        self._limit_warning = LimitWarning()
        self._shift: Shift | None = None
        self._shifts_announced = 0
        self._quiet_until_s = 0.0
        self._assumed: object = None
        self._has_diverged = False
        self._is_stalled = False

    def record(self, event: events.Event, state: RunState) -> None:
        """Says what is assumed of a command that is read from its output, when that changes."""
        plan = state.plan
        if not (plan.found_at or (state.launched and plan.read_from)):
            return
        if state.job.begun >= 2:  # each fold would say it again
            return
        assumed = (plan.metric, plan.stop, plan.rule_dropped, plan.found_at)
        if assumed != self._assumed and _is_settled(event, state):
            self._assumed = assumed
            self._announce(wording.assumed(plan, "--epochs"))

    def show(self, status: Status) -> None:
        if status.shift and status.shift is not self._shift:
            self._shift = status.shift
            self._announce_shift(status)
        self._announce_trouble(status)
        if self._limit_warning.is_due(status):
            self._announce(wording.limit_warning(status))
        with contextlib.suppress(OSError):
            self._view.show(self._smoother.hold(status))

    def finish(self, status: Status) -> None:
        with contextlib.suppress(OSError):
            self._view.finish(status)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._view.close()

    def _announce_trouble(self, status: Status) -> None:
        """Announces a divergence once, and a stall as it begins."""
        name = wording.printable(status.name)
        if status.divergence and not self._has_diverged:
            self._has_diverged = True
            self._announce(f"{name} has diverged: {status.divergence.cause}.")
        if status.stalled_s and not self._is_stalled:
            self._announce(f"{name} has made no progress for {wording.duration(status.stalled_s)}.")
        self._is_stalled = bool(status.stalled_s)

    def _announce_shift(self, status: Status) -> None:
        """Announces a new pace, ever more rarely: on a shared machine it may never settle."""
        if status.elapsed_s < self._quiet_until_s:
            self._smoother = DisplaySmoother()
            return
        self._quiet_until_s = status.elapsed_s * (1 + QUIET_SHARE * self._shifts_announced)
        self._shifts_announced += 1
        self._announce(wording.shift(status))

    def _announce(self, line: str) -> None:
        """Prints a line that stays, and starts the smoothing anew."""
        self._smoother = DisplaySmoother()
        with contextlib.suppress(OSError):
            write_line(sys.stderr, f"{wording.OUR_PREFIX} {line}")


class WatchedDisplaySink(DisplaySink):
    """The display of a watched run, whose end `traineta watch` prints as its answer."""

    def finish(self, status: Status) -> None:
        """Leaves out the closing line."""


def _is_settled(event: events.Event, state: RunState) -> bool:
    """Whether a command has shown a value, or has had the time to."""
    if not isinstance(event, events.Reached):
        return isinstance(event, events.Checking)
    done = event.done - state.plan.start_step
    if done >= 2:
        return True
    if done == 1:  # the values of the first epoch are about to come
        return False
    return event.at - state.timeline.marks[0].at >= SILENT_S


def open_display(context: RunContext) -> Sink | None:
    """Opens the view that suits standard error, unless a monitor shows the run."""
    if context.reports_to or not context.options.display:
        return None
    view = view_for_here()
    if view is None:
        return None
    if context.watcher:
        return WatchedDisplaySink(view)
    return DisplaySink(view)
