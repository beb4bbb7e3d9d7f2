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
from traineta.session.pipeline import Sink
from traineta.session.setup import LiveSession
from traineta.session.sinks.context import RunContext
from traineta.session.sinks.event_list import EventList
from traineta.session.sources.earlier_runs import HistorySource, Recall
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
    """Passes the meter's events to a session, and sees to it that the run is ended.

    Args:
        plan: The caps and the rule, as far as they are known.
        options: The user's keywords.
        guard: What keeps its faults from the training.
        leads: False where a framework says that this process is not rank zero.
        began: POSIX seconds, for a run that has been under way.
    """

    def __init__(
        self,
        plan: Plan,
        options: Options,
        guard: Guard,
        leads: bool = True,
        began: float | None = None,
    ) -> None:
        if environment.is_partial_run():
            options = replace(options, speaks_for_job=False)
        self._job = self._job_around()
        parent_id = None
        if self._job:
            options, parent_id = self._job.for_run(options)
        if parent_id is None:
            self._job = None

        self._options = options
        self._guard = guard
        self._leads = leads
        self._is_disabled = environment.is_disabled()
        self._pid: int | None = None  # of the process that has opened the run
        self._history: HistorySource | None = None
        self._early: EarlyRecords | None = None
        self._job_sink: Sink | None = None
        self.earlier_parts: events.HistoryFound | None = None  # as its job knows them
        self.metrics: dict[str, float] = {}  # the framework's own, for Kubeflow
        self.at_exit: Callable[[], object] | None = None  # in place of `end_unclosed`
        self.meter = Meter(options.clock, self.tell, guard, began)

        started = replace(started_now(plan, options), parent=parent_id or None)
        if began:
            started = replace(started, time=began)
        self._session = LiveSession(self._header(started), options.method, guard)
        self._notes = EventList()  # what is learnt before the run opens
        self._session.add_sinks([self._notes])
        if options.record and self._speaks:
            self._use_history()
        if self._job:
            self._job_sink = self._job.admit(self, has_worked=False)

    @property
    def state(self) -> RunState:
        """The state up to the last batch, whether or not the meter has passed that on."""
        state = self._session.state
        pending_work = self.meter.pending()
        if pending_work and not state.ended:
            return state.after(pending_work)
        return state

    @property
    def has_ended(self) -> bool:
        return self._session.has_ended

    def forecast(self, waits_for_history: bool = True) -> Forecast:
        """The forecast as of now. If there can be none, it holds only the reason."""
        if self._is_disabled:
            return unknown("TRAINETA_DISABLE is set.")
        status = self.status(waits_for_history)
        if status is None:
            return unknown("A fault in traineta prevented a forecast.")
        return status.forecast

    @guarded
    def status(self, waits_for_history: bool = True) -> Status:
        """The status as of now."""
        if self._history and waits_for_history and self._is_live:
            self._history.wait()
            self._session.poll()
        return self._session.status(self.meter.now(), self.state)

    def tell(self, event: events.Event) -> None:
        """Applies an event that has its time, as the meter's have. The first work opens the run."""
        if not self._is_live or self._session.state.agrees_with(event):
            return
        if isinstance(event, events.Replanned | events.FitBegan):
            event = replace(event, plan=with_options(event.plan, self._options))
        if self._pid is None and not isinstance(event, events.Note):
            self._open()
        self._session.poll()
        if isinstance(event, events.Ended):
            self._unhook_exit()
            self._session.end(event)
            return
        self._session.apply(event)
        if isinstance(event, events.Forecastable):
            self._session.publish()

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
        if error := uncaught_error():
            self.close(error)
        self._end("abandoned")

    @property
    def _speaks(self) -> bool:
        """Whether this is the one process of the training that shows and records it."""
        return self._leads and not self._is_disabled and is_rank_zero()

    @property
    def _is_live(self) -> bool:
        """Whether the run takes events. In a forked child it does not, for lack of its threads."""
        is_ours = self._pid in (None, os.getpid())
        return is_ours and not (self._is_disabled or self._session.has_ended)

    def _header(self, started: events.Started) -> events.Started:
        return started

    def _job_around(self) -> OpenJob | None:
        return OPEN_JOBS[-1] if OPEN_JOBS else None

    def _recall(self) -> Recall:
        return Recall()

    @guarded
    def _use_history(self) -> None:
        stands_for_its_process = not (environment.monitor_folder() or self._job)
        if stands_for_its_process:
            self._profile_the_process()
        if self._options.method.uses_history:
            self._history = self._session.use_history(self._recall())

    def _profile_the_process(self) -> None:
        """Has the run leave a profile at its end, by which it serves `traineta estimate`."""
        process = this_process(self._guard)
        if process is None:
            return
        state = self._session.state
        state.started = replace(state.started, workload=process.workload, process=process.token)
        self._session.sources.append(OwnProfileSource(process))

    def _open(self) -> None:
        """Opens the sinks, at the first work: the process group may be set up after the tracker."""
        self._pid = os.getpid()
        self._session.close()  # its one sink was the list of notes, which is complete now
        self._join_job()
        # Records that are not handed over are discarded once nothing refers to them.
        early_records = self._early
        self._early = None
        if not self._speaks:
            return
        records = self._adopt(early_records) if early_records else None
        started = self._session.state.started
        monitor_folder = environment.monitor_folder()
        context = RunContext(started, self._options, self._guard, monitor_folder, self.metrics)
        self._session.go_live(context, self._notes.events, records)
        self._hook_exit()

    def _join_job(self) -> None:
        if self._job and not self._job_sink:
            self._job_sink = self._job.admit(self, has_worked=True)
        if self._job_sink:
            self._session.add_sinks([self._job_sink], past=self._notes.events)
        if self.earlier_parts and not self._history:
            self._session.apply(self.earlier_parts)

    def _adopt(self, early_records: EarlyRecords) -> list[Sink] | None:
        """The sinks of those records. A forked child leaves them to its parent, and is renamed."""
        pid = os.getpid()
        if early_records.pid == pid:
            return early_records.hand_over()
        state = self._session.state
        run_id = f"{state.started.run_id}{pid:x}"
        state.started = replace(state.started, run_id=run_id, place=environment.place())
        return None

    def _hook_exit(self) -> None:
        """Sees to it that a run which nobody closes is ended with its process or its cell."""
        atexit.register(self.at_exit or self.end_unclosed)
        shell = notebook_shell()
        if shell and not self.at_exit:
            shell.events.register("post_run_cell", self._end_if_complete)

    def _unhook_exit(self) -> None:
        atexit.unregister(self.at_exit or self.end_unclosed)
        shell = notebook_shell()
        if shell and self._end_if_complete in shell.events.callbacks["post_run_cell"]:
            shell.events.unregister("post_run_cell", self._end_if_complete)

    @guarded
    def _end_if_complete(self, *_: object) -> None:
        """Ends a run that has done all its work. A notebook calls it after each cell."""
        if not self._session.has_ended and self.forecast(waits_for_history=False).fraction == 1:
            self._end("finished")

    def _end(self, outcome: events.Outcome) -> None:
        self.meter.mark(lambda at: events.Ended(at, outcome))


def unknown(reason: str) -> Forecast:
    """A forecast that has nothing but the reason for that."""
    return Forecast(datetime.now().astimezone(), reason)


def uncaught_error() -> BaseException | None:
    """The exception that has ended the script, if one has."""
    return getattr(sys, "last_value", None)


def notebook_shell() -> Any:
    """IPython's shell, if this process has one."""
    ipython = sys.modules.get("IPython")
    return ipython.get_ipython() if ipython else None
