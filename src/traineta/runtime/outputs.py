"""Where a run's events and forecasts go. An output that fails is dropped, and the others go on."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from traineta.core import events
from traineta.forecast.scorecard import Scorecard
from traineta.forecast.status import Status
from traineta.history.journal import JournalWriter
from traineta.runtime import environment, memory
from traineta.runtime.duties import Duties
from traineta.runtime.guard import Guard
from traineta.runtime.options import Options
from traineta.views import wording
from traineta.views.choice import View, view_for_here
from traineta.views.limit_warning import LimitWarning
from traineta.views.lines import write_line
from traineta.views.smoothing import DisplaySmoother

LEAST_GAP_S = 0.25  # between forecasts, where no view sets the pace


class Outputs:
    def __init__(
        self,
        started: events.Started,
        options: Options,
        guard: Guard,
        monitor: Path | None,
        metrics: dict[str, float],
    ) -> None:
        """With the folder of a `monitor`, that does the showing. `metrics` go to Kubeflow."""
        self._guard, self._on_forecast = guard, options.on_forecast
        self._journal: JournalWriter | None = None
        self._copy: JournalWriter | None = None
        self._view: View | None = None
        self._duties: Duties | None = None
        self._steady, self._scorecard, self._alarm = DisplaySmoother(), Scorecard(), LimitWarning()
        self._shown_at, self._has_shown = -math.inf, False
        with contextlib.suppress(OSError):
            self._copy = JournalWriter(started, monitor) if monitor else None
        with self._recording():
            is_recorded = options.record and not environment.is_partial_run()
            self._journal = JournalWriter(started) if is_recorded else None
        with self._showing():
            self._view = view_for_here() if options.display and not self._copy else None
            if options.speaks_for_job and not (self._copy or environment.is_partial_run()):
                journal = self._journal.path if self._journal else None
                self._duties = Duties(started, journal, metrics, guard)

    def allocated(self, at: float) -> events.Allocated | None:
        return self._duties.allocated(at) if self._duties else None

    def record(self, event: events.Event) -> None:
        if self._journal:
            with self._recording():
                self._journal.append(event)
        if self._copy:
            with contextlib.suppress(OSError):
                self._copy.append(event)

    def announce(self, line: Callable[[], str]) -> None:
        """News that stays on the screen. What is shown next owes nothing to what was before."""
        if self._view:
            with self._showing():
                self._steady = DisplaySmoother()
                write_line(sys.stderr, f"[traineta] {line()}")

    def offer(self, at: float, is_check: bool, status_now: Callable[[], Status]) -> None:
        """Works out the status only if someone is to see it. `on_forecast` sees every check."""
        gap_s = self._view.gap_s if self._view and not self._on_forecast else LEAST_GAP_S
        is_time = abs(at - self._shown_at) >= gap_s
        if not (self._on_forecast and is_check) and not (is_time and self._is_watched):
            return
        status = status_now()
        self._hand_over(status)
        if is_time and status.forecast.remaining:
            self._shown_at = at if self._has_shown else -math.inf  # the first rests on a warm-up
            self._has_shown = True
        if self._alarm.is_due(status):
            self.announce(lambda: wording.alarm(status))
        if is_time and self._view:
            if status.forecast.remaining:
                self._scorecard.add(at, status.forecast.remaining)
            with self._showing():
                self._view.show(self._steady.hold(status))

    def close(self, status_now: Callable[[], Status]) -> None:
        if self._copy:
            self._copy.close()
        if self._journal:
            with self._recording():
                self._journal.close()
                memory.file_away(self._journal.path, self._guard)
        if self._is_watched:
            with self._showing():
                status = status_now()
                self._hand_over(status)
                if self._view and status.ended:
                    self._view.finish(status, self._scorecard.score(status.elapsed_s))
        if self._duties:
            self._duties.close()

    @property
    def _is_watched(self) -> bool:
        return bool(self._view or self._on_forecast or (self._duties and self._duties.needs_status))

    def _hand_over(self, status: Status) -> None:
        if self._duties:
            self._duties.see(status)
        try:
            if self._on_forecast:
                self._on_forecast(status.forecast)
        except Exception as error:
            self._guard.absorb(error, "call on_forecast")

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            journal, self._journal = self._journal, None
            if journal:
                with contextlib.suppress(OSError):
                    journal.close()
            self._guard.absorb(error, "write its journal")

    @contextlib.contextmanager
    def _showing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            view, self._view = self._view, None
            if view:
                with contextlib.suppress(Exception):
                    view.close()
            if not isinstance(error, OSError):  # else there is nowhere left to say it
                self._guard.absorb(error, "show the forecast")
