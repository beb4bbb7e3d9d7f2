"""A job in the training process: a session that its parts and its runs feed, from any thread."""

import itertools
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.shifting import shifted
from traineta.forecast.status import Status
from traineta.forecast.time_left import seconds_per_phase
from traineta.portable.background import PeriodicTask
from traineta.portable.cadence import interval_at
from traineta.portable.events import PRUNED, part_state
from traineta.portable.guard import Guard, guarded
from traineta.portable.part_counter import new_number
from traineta.portable.plan import Plan
from traineta.session.options import Options
from traineta.session.pipeline import Sink
from traineta.session.sinks.notify import NotifySink
from traineta.session.sources.earlier_runs import Recall
from traineta.session.tracking import tracked_run
from traineta.session.tracking.tracked_run import TrackedRun, uncaught_error
from traineta.views.notify.receivers import Receivers

FIRST_TICK_S = 2.0
INTERVALS_TO_A_TICK = 4
_NOT_OF_A_FIT = events.Allocated | events.Profiled | events.Summarised


@dataclass
class _Member(Sink):
    """A run within the job. As one of that run's sinks, it passes its events on."""

    job: "TrackedJob"
    run: TrackedRun
    offset_s: float  # of its clock on the job's
    thread: int
    part: int | None = None  # where it is a part that may overlap others

    doing = "tell its job"
    __hash__ = object.__hash__

    def record(self, event: events.Event, state: RunState) -> None:
        self.job.relay(self, event)


class TrackedJob(TrackedRun):
    """Follows one of its runs at a time. With no news, a thread keeps its forecast current.

    With no `plan`, it stands for whatever a script does, which may be a single fit. With
    `recalls`, it expects the parts that the last job of its name had.
    """

    def __init__(
        self,
        options: Options,
        guard: Guard,
        plan: events.JobPlanned | None,
        began: float | None = None,
        recalls: bool = True,
    ) -> None:
        self._lock = threading.RLock()
        self._own_pid = os.getpid()
        self.is_explicit = plan is not None
        self._recalls = recalls
        self._numbers = itertools.count(new_number())
        self._members: list[_Member] = []
        self._followed: _Member | None = None
        self._ticks: PeriodicTask | None = None
        super().__init__(Plan(), options, guard, began=began)
        self.at_exit = self.end_unclosed
        tracked_run.OPEN_JOBS.append(self)
        if plan:
            self.tell(plan)

    def now(self) -> float:
        """The seconds since the job began."""
        return self.meter.now()

    @guarded
    def tell(self, event: events.Event) -> None:
        if os.getpid() != self._own_pid:  # a forked child may have copied the lock while held
            return
        with self._lock:
            if isinstance(event, events.Ended):
                self._leave()
            super().tell(event)

    def tell_now(self, make: Callable[[float], events.Event]) -> None:
        """Applies the event that `make` gives for the present time."""
        self.tell(make(self.now()))

    def status(self, waits_for_history: bool = True) -> Status | None:
        if os.getpid() != self._own_pid:
            return None
        with self._lock:
            return super().status(waits_for_history)

    def begin_part(self, name: str | None, params: events.Params, at: float | None = None) -> int:
        """Begins a part, and returns the number by which it is ended."""
        number = next(self._numbers)
        if at is None:
            at = self.now()
        self.tell(events.PartBegan(at, number, name, params))
        return number

    def end_part(
        self,
        number: int,
        state: events.PartState,
        value: float | None,
        params: events.Params | None = None,
        own_number: int | None = None,
    ) -> None:
        """Ends a part."""
        # Most frameworks call no hook on an exception, so a run that is left open ends here.
        if state != "finished":
            self._cut_runs_short(state)
        ended = events.PartEnded(self.now(), number, state, value, params or {})
        self.tell(replace(ended, own_number=own_number))

    @guarded
    def end_unclosed(self) -> None:
        """Ends a job that nobody closed: it finished unless parts are known to be left."""
        status = self.status(waits_for_history=False)
        if error := uncaught_error():
            self.close(error)
        if status and status.job:
            position = status.job.position
            if position.done < (position.total or 0):
                self._end("abandoned")
                return
        self._end("finished")

    # What its runs call.

    def for_run(self, options: Options) -> tuple[Options, str | None]:
        """The options of a run that starts now, and the id of the job that stands for it."""
        job_options = self._options
        started = self._session.state.started
        job = self._session.state.job
        has_a_loop = job.groups and job.groups[-1].loop
        if not (self.is_explicit or has_a_loop):
            return options, None  # a script's own Tracker speaks for itself
        if options.notify:
            self._take_over_messages(options.notify)
        if job.running and job.groups:
            label = job.groups[-1].label
        else:
            label = next(iter(job.names_left), "part")
        options = replace(
            options,
            name=options.name or f"{started.name}/{label}",
            display=options.display and not job_options.display,
            speaks_for_job=False,
        )
        parent_id = started.run_id if job_options.record else ""
        return options, parent_id

    @guarded
    def admit(self, run: TrackedRun, has_worked: bool) -> Sink | None:
        """Admits a run as it is made; or at its first work, if it may be for a later stage."""
        with self._lock:
            thread = threading.get_ident()
            if self.has_ended:
                return None
            if not has_worked and (self._is_in_a_stage() or self._is_at_work(thread)):
                return None
            is_within_a_part = self._has_an_open_part()
            member = _Member(self, run, self.now() - run.meter.now(), thread)
            # A thread does one thing at a time, so the new run replaces its last, unless a part.
            others = [other for other in self._members if other.thread != thread or other.part]
            self._members = [*others, member]

            is_following = self._followed in self._members
            plan = self._session.state.job.plan
            has_workers = plan is not None and plan.workers > 1
            if (is_following or has_workers) and not is_within_a_part:
                member.part = self.begin_part(None, {}, member.offset_s)
            if not is_following:
                self._follow(member)
            return member

    def relay(self, member: _Member, event: events.Event) -> None:
        """Applies an event of one of its runs, if that is the run's end or the run is followed."""
        if isinstance(event, events.Ended):
            self._release(member, event)
        elif member is self._followed and not isinstance(event, _NOT_OF_A_FIT):
            self.tell(shifted(event, member.offset_s))

    @guarded
    def _take_over_messages(self, receivers: Receivers) -> None:
        """Adopts the `notify` of its first run if it has none: a job speaks, and not its parts."""
        with self._lock:
            if self._options.notify is not None:
                return
            if not (self._options.speaks_for_job and self._speaks):
                return
            self._options = replace(self._options, notify=receivers)
            new_receivers = receivers.but_for_the_environments()
            if new_receivers.urls:
                self._session.add_sinks([NotifySink(new_receivers, self._guard)])

    def _is_in_a_stage(self) -> bool:
        """Whether a part with a name is running."""
        return any(part.name for part in self._session.state.job.running.values())

    def _is_at_work(self, thread: int) -> bool:
        """Whether a run of that thread is open. A new one may then be a mere copy of it."""
        return any(member.thread == thread for member in self._members)

    def _has_an_open_part(self) -> bool:
        """Whether the user has begun a part, or a loop over parts, that a new run belongs to."""
        job = self._session.state.job
        parts_of_runs = sum(member.part is not None for member in self._members)
        if len(job.running) != parts_of_runs:
            return True
        return bool(job.groups and job.groups[-1].is_open)

    def _follow(self, member: _Member) -> None:
        """Makes a run the job's present fit, and offers it the alike parts as its earlier runs."""
        state = self._session.state
        self._followed = member
        paces = seconds_per_phase(state)
        last_group = state.job.groups[-1] if state.job.groups else None
        self.tell(shifted(events.FitBegan(0.0, member.run.state.plan, True), member.offset_s))
        if last_group is None or state.job.groups[-1] is not last_group:
            return
        if len(last_group.parts) > 1 and self._options.method.uses_history:
            paces_by_name = {phase.value: seconds for phase, seconds in paces.items()}
            member.run.earlier_parts = events.HistoryFound(0.0, state.prior_runs, paces_by_name)

    def _release(self, member: _Member, ended: events.Ended) -> None:
        with self._lock:
            at = ended.at + member.offset_s
            state = part_state(ended)
            self._members = [other for other in self._members if other is not member]
            if member is self._followed:
                self._followed = None
                self.tell(events.FitEnded(at, state))
            if member.part is not None:
                self.tell(events.PartEnded(at, member.part, state))

    def _cut_runs_short(self, state: events.PartState) -> None:
        thread = threading.get_ident()
        runs = [member.run for member in self._members if member.thread == thread]
        for run in runs:
            if state == "pruned":
                run.meter.mark(lambda at: events.Ended(at, "interrupted", PRUNED))
            else:
                run.meter.mark(lambda at: events.Ended(at, "failed"))

    # How it differs from a run.

    def _header(self, started: events.Started) -> events.Started:
        return replace(started, is_job=self.is_explicit)

    def _job_around(self) -> None:
        """Gives no job, since a job within another speaks for itself."""

    def _recall(self) -> Recall:
        return Recall(last_job=self._recalls)

    def _open(self) -> None:
        super()._open()
        if self._options.clock is None and self._speaks:
            # The thread must import nothing, so a first status is worked out here.
            self._session.status(self.now())
            self._ticks = PeriodicTask("follow the job", self._guard, self._tick, FIRST_TICK_S)

    def _tick(self) -> float:
        """Updates the forecast if nothing else has, and returns the seconds until the next tick."""
        gap_s = INTERVALS_TO_A_TICK * interval_at(self.now())
        with self._lock:
            now = self.now()
            silence_s = now - self._session.state.at
            if not self.has_ended and silence_s >= gap_s / 2:
                self._session.tick(now)
        return gap_s

    def _leave(self) -> None:
        if self in tracked_run.OPEN_JOBS:
            tracked_run.OPEN_JOBS.remove(self)
        if self._ticks:
            self._ticks.close()
