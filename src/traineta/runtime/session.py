"""One run, live: the meter feeds the state, and the outputs read the engine."""

import atexit
import os
import sys
import time
from dataclasses import replace
from datetime import datetime, timezone

from traineta.core import events
from traineta.core.plan import Plan
from traineta.core.state import RunState
from traineta.forecast.engine import Engine
from traineta.forecast.forecast import Forecast
from traineta.forecast.status import Status
from traineta.runtime import environment, memory
from traineta.runtime.guard import Guard, guarded
from traineta.runtime.meter import Meter
from traineta.runtime.options import Options
from traineta.runtime.outputs import Outputs
from traineta.stopping.curve import Curve


class Session:
    def __init__(self, plan: Plan, options: Options, guard: Guard, leads: bool = True) -> None:
        """`leads` is False where a framework says that this process is not rank zero."""
        self._options, self._guard, self._leads = options, guard, leads
        self._is_disabled = environment.is_disabled()
        self.meter = Meter(options.clock, self._emit, guard)
        self._state = RunState(started_now(plan, options))
        self._engine = Engine(options.method)
        self._outputs: Outputs | None = None
        self._pid: int | None = None  # of the process that has opened the run
        self.metrics: dict[str, float] = {}
        self._recall = self._start_recall()

    @property
    def state(self) -> RunState:
        """Up to the last batch, whether or not the meter has passed it on."""
        work = self.meter.pending()
        return self._state.after(work) if work and not self._state.ended else self._state

    @property
    def curve(self) -> Curve | None:
        return self._state.curve

    def forecast(self, waits_for_history: bool = True) -> Forecast:
        if self._is_disabled:
            return unknown("TRAINETA_DISABLE is set.")
        status = self._informed_status(waits_for_history)
        return status.forecast if status else unknown("A fault in traineta prevented a forecast.")

    def close(self, error: BaseException | None = None) -> None:
        if error is None or (isinstance(error, SystemExit) and not error.code):
            self.end("finished")
        else:
            stopped = isinstance(error, KeyboardInterrupt | SystemExit)
            self.end("interrupted" if stopped else "failed", type(error).__name__)

    @guarded
    def end(self, outcome: events.Outcome, error: str | None = None) -> None:
        if self._state.ended or self._pid not in (None, os.getpid()):
            return
        self.meter.mark(lambda at: events.Ended(at, outcome, error))
        atexit.unregister(self.end_unclosed)
        if self._outputs:
            self._outputs.close(self._status)

    @guarded
    def end_unclosed(self) -> None:
        """For a run that nobody closed: it finished if it got to its end."""
        error = getattr(sys, "last_value", None)
        if self.forecast(waits_for_history=False).fraction == 1:
            self.end("finished")
        elif error:
            self.close(error)
        else:
            self.end("abandoned")

    def _emit(self, event: events.Event) -> None:
        if self._is_disabled or self._state.ended:
            return
        if self._pid is None:
            self._open()
        self._take_recall()
        if self._outputs and (allocated := self._outputs.allocated(self._state.at)):
            self._emit(allocated)
        self._state.apply(event)
        if self._outputs:
            self._outputs.record(event)
            if isinstance(event, events.Work | events.Checking):
                self._outputs.offer(event.at, isinstance(event, events.Checking), self._status)

    def _open(self) -> None:
        """Waits for the first event, since the process group may be set up after the tracker."""
        self._pid = os.getpid()
        if self._leads and environment.is_rank_zero():
            started, monitor = self._state.started, environment.monitor_folder()
            self._outputs = Outputs(started, self._options, self._guard, monitor, self.metrics)
            atexit.register(self.end_unclosed)

    def _status(self) -> Status:
        return self._engine.status(self.state, self.meter.now())

    @guarded
    def _informed_status(self, waits_for_history: bool) -> Status:
        if self._recall and waits_for_history:
            self._recall.wait()
            self._take_recall()
        return self._status()

    @guarded
    def _start_recall(self) -> memory.BackgroundTask[events.HistoryFound | None] | None:
        wanted = self._options.record and self._options.method.uses_history
        if wanted and self._leads and environment.is_rank_zero() and not self._is_disabled:
            return memory.start_recall(self._state.started, self._guard)
        return None

    def _take_recall(self) -> None:
        if self._recall and (recalled := self._recall.take()):
            self._emit(replace(recalled, at=self._state.at))


def unknown(reason: str) -> Forecast:
    return Forecast(datetime.now().astimezone(), reason)


def started_now(plan: Plan, options: Options) -> events.Started:
    now = time.time()
    return events.Started(
        run_id=f"{datetime.fromtimestamp(now, timezone.utc):%Y%m%d-%H%M%S}-{os.urandom(4).hex()}",
        name=options.name or environment.workload_name(),
        time=now,
        method=options.method.name,
        plan=replace(plan, lr_plan=options.lr_plan, time_limit_s=options.time_limit_s),
        place=environment.place(),
    )
