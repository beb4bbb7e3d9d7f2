"""One run in the training process: a session that is fed by the run's own calls."""

import atexit
import os
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from multiprocessing import parent_process
from typing import Any, Protocol

from traineta.forecast.forecast import Forecast
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
from traineta.portable.events import ending
from traineta.portable.guard import Guard, guarded
from traineta.portable.meter import Meter
from traineta.portable.plan import Plan
from traineta.portable.ranks import is_rank_zero
from traineta.session import environment
from traineta.session.options import Options, started_now, with_options
from traineta.session.pipeline import Session, Sink
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.event_list import EventList
from traineta.session.sinks.standard import OUTPUTS, RECORDS, open_sinks
from traineta.session.sources.allocation import AllocationSource
from traineta.session.sources.earlier_runs import HistorySource
from traineta.session.sources.own_profile import OwnProfileSource, this_process
from traineta.session.tracking.early_records import EarlyRecords


class OpenJob(Protocol):
    """A job that runs join as they start."""

    def for_run(self, options: Options) -> tuple[Options, str | None]:
        """The options of such a run, and its parent's id: empty if unrecorded, None if none."""

    def admit(self, run: "TrackedRun", has_worked: bool) -> Sink | None:
        """The sink by which the run tells the job of itself, once the job takes it in."""


OPEN_JOBS: list[OpenJob] = []  # the innermost last


class TrackedRun:
    """Passes the meter's events to a session, and sees to it that the run is ended."""

    def __init__(
        self,
        plan: Plan,
        options: Options,
        guard: Guard,
        leads: bool = True,
        began: float | None = None,
    ) -> None:
        """`leads` is False where a framework says that this process is not rank zero.

        `began` is in POSIX seconds, for a run that has been under way.
        """
        if environment.is_partial_run():
            options = replace(options, speaks_for_job=False)
        self._job, parent = self._job_around(), None
        if self._job:
            options, parent = self._job.for_run(options)
            self._job = None if parent is None else self._job
        self.earlier_parts: events.HistoryFound | None = None  # as its job tells of them
        self._options, self._guard, self._leads = options, guard, leads
        self._is_disabled = environment.is_disabled()
        self._pid: int | None = None  # of the process that has opened the run
        self._history: HistorySource | None = None
        self._early: EarlyRecords | None = None
        self.metrics: dict[str, float] = {}  # the framework's own, for Kubeflow
        self.at_exit: Callable[[], object] | None = None  # in place of `end_unclosed`
        self.meter = Meter(options.clock, self.tell, guard, began)
        started = self._header(replace(started_now(plan, options), parent=parent or None))
        self._session = Session(replace(started, time=began or started.time), options.method, guard)
        self._notes = EventList()  # what is learnt before the run opens
        self._session.add_sinks([self._notes])
        if options.record and self._speaks:
            self._use_history()
        self._job_sink = self._job and self._job.admit(self, has_worked=False)

    @property
    def state(self) -> RunState:
        """Up to the last batch, whether or not the meter has passed it on."""
        state, work = self._session.state, self.meter.pending()
        return state.after(work) if work and not state.ended else state

    @property
    def has_ended(self) -> bool:
        return self._session.has_ended

    def forecast(self, waits_for_history: bool = True) -> Forecast:
        if self._is_disabled:
            return unknown("TRAINETA_DISABLE is set.")
        status = self.status(waits_for_history)
        return status.forecast if status else unknown("A fault in traineta prevented a forecast.")

    @guarded
    def status(self, waits_for_history: bool = True) -> Status:
        if self._history and waits_for_history and self._is_live:
            self._history.wait()
            self._session.poll()
        return self._session.status(self.meter.now(), self.state)

    @guarded
    def list_now(self) -> None:
        """Puts the run on record before its first work, unless it may be one rank of several."""
        is_alone = not (self._job or environment.monitor_folder() or parent_process())
        if is_alone and self._speaks:
            context = RunContext(self._session.state.started, self._options, self._guard)
            self._early = EarlyRecords(context)

    def close(self, error: BaseException | None = None) -> None:
        """Ends the run, as finished or by that exception."""
        self.meter.mark(lambda at: ending(at, error))

    @guarded
    def end_unclosed(self) -> None:
        """Ends a run that nobody closed: it finished if it got to its end."""
        self._end_if_complete()
        if error := getattr(sys, "last_value", None):
            self.close(error)
        self._end("abandoned")

    @property
    def _speaks(self) -> bool:
        return self._leads and not self._is_disabled and is_rank_zero()

    @property
    def _is_live(self) -> bool:
        """It is not to a forked child, which has none of the threads."""
        is_ours = self._pid in (None, os.getpid())
        return is_ours and not (self._is_disabled or self._session.has_ended)

    def _header(self, started: events.Started) -> events.Started:
        return started

    def _job_around(self) -> OpenJob | None:
        return OPEN_JOBS[-1] if OPEN_JOBS else None

    def _recalls_jobs(self) -> bool:
        return False

    @guarded
    def _use_history(self) -> None:
        session, is_all = self._session, not (environment.monitor_folder() or self._job)
        if is_all and (process := this_process(self._guard)):
            started = replace(session.state.started, workload=process.workload)
            session.state.started = replace(started, process=process.token)
            session.sources.append(OwnProfileSource(process))
        if self._options.method.uses_history:
            self._history = HistorySource(
                session.state.started,
                [environment.project_name()],
                self._guard,
                self._options.method,
                recalls_jobs=self._recalls_jobs(),
            )
            session.sources.append(self._history)

    def tell(self, event: events.Event) -> None:
        """Takes an event that has its time, as the meter's have."""
        if not self._is_live or self._session.state.agrees_with(event):
            return
        if isinstance(event, events.Replanned | events.FitBegan):
            event = replace(event, plan=with_options(event.plan, self._options))
        if self._pid is None and not isinstance(event, events.Note):
            self._open()
        self._session.poll()
        if isinstance(event, events.Ended):
            self._unhook()
            self._session.end(event)
            return
        self._session.apply(event)
        if isinstance(event, events.Forecastable):
            self._session.publish()

    def _open(self) -> None:
        """Opens the sinks, at the first work: the process group may be set up after the tracker."""
        self._pid = os.getpid()
        self._session.close()
        if sink := self._job_sink or (self._job and self._job.admit(self, has_worked=True)):
            self._session.add_sinks([sink], past=self._notes.events)
        if self.earlier_parts and not self._history:
            self._session.apply(self.earlier_parts)
        early, self._early = self._early, None  # it is discarded unless it is taken
        if not self._speaks:
            return
        state, monitor = self._session.state, environment.monitor_folder()
        if early and early.pid != self._pid:  # its journal is the parent's
            run_id, place = f"{state.started.run_id}{self._pid:x}", environment.place()
            state.started, early = replace(state.started, run_id=run_id, place=place), None
        started = state.started
        context = RunContext(started, self._options, self._guard, monitor, self.metrics)
        records = early.take() if early else open_sinks(context, RECORDS)
        self._session.add_sinks(records + open_sinks(context, OUTPUTS), past=self._notes.events)
        if started.place.slurm_job and context.speaks_for_job:
            self._session.sources.append(AllocationSource(started.place.slurm_job, self._guard))
        atexit.register(self.at_exit or self.end_unclosed)
        if (shell := notebook_shell()) and not self.at_exit:
            shell.events.register("post_run_cell", self._end_if_complete)

    def _unhook(self) -> None:
        atexit.unregister(self.at_exit or self.end_unclosed)
        shell = notebook_shell()
        if shell and self._end_if_complete in shell.events.callbacks["post_run_cell"]:
            shell.events.unregister("post_run_cell", self._end_if_complete)

    @guarded
    def _end_if_complete(self, *_: object) -> None:
        """A notebook's process lives on, so this is called after each of its cells."""
        if not self._session.has_ended and self.forecast(waits_for_history=False).fraction == 1:
            self._end("finished")

    def _end(self, outcome: events.Outcome) -> None:
        self.meter.mark(lambda at: events.Ended(at, outcome))


def unknown(reason: str) -> Forecast:
    """A forecast that has nothing but the reason for that."""
    return Forecast(datetime.now().astimezone(), reason)


def notebook_shell() -> Any:
    """IPython's, if this process has one."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None
