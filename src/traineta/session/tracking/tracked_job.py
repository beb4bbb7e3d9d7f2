"""A job in the training process: a session that its parts and its runs feed, from any thread."""

import itertools
import os
import sys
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
from traineta.session.tracking import tracked_run
from traineta.session.tracking.tracked_run import TrackedRun
from traineta.views.notify.receivers import Receivers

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
        self.job.take(self, event)


class TrackedJob(TrackedRun):
    """Follows one of its runs at a time. With no news, a thread keeps its forecast current."""

    def __init__(
        self,
        options: Options,
        guard: Guard,
        plan: events.JobPlanned | None,
        began: float | None = None,
        recalls: bool = True,
    ) -> None:
        """With no `plan`, it stands for whatever a script does, which may be a single fit."""
        self._lock, self._own_pid = threading.RLock(), os.getpid()
        self.is_explicit, self._recalls = plan is not None, recalls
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
        self.tell(make(self.now()))

    def status(self, waits_for_history: bool = True) -> Status | None:
        if os.getpid() != self._own_pid:
            return None
        with self._lock:
            return super().status(waits_for_history)

    def begin_part(self, name: str | None, params: events.Params, at: float | None = None) -> int:
        """Gives the number by which it is ended."""
        number = next(self._numbers)
        self.tell(events.PartBegan(self.now() if at is None else at, number, name, params))
        return number

    def end_part(
        self,
        number: int,
        state: events.PartState,
        value: float | None,
        params: events.Params | None = None,
    ) -> None:
        """Most frameworks call no hook on an exception, so a run that is left open ends with it."""
        if state != "finished":
            self._cut_runs_short(state)
        self.tell(events.PartEnded(self.now(), number, state, value, params or {}))

    @guarded
    def end_unclosed(self) -> None:
        """Ends a job that nobody closed: it finished unless parts are known to be left."""
        job = (status := self.status(waits_for_history=False)) and status.job
        if error := getattr(sys, "last_value", None):
            self.close(error)
        self._end(
            "abandoned" if job and job.position.done < (job.position.total or 0) else "finished"
        )

    # What its runs call.

    def for_run(self, options: Options) -> tuple[Options, str | None]:
        """The options of a run that starts now, and the id of the job that stands for it."""
        own, started, job = self._options, self._session.state.started, self._session.state.job
        if not (self.is_explicit or (job.groups and job.groups[-1].loop)):
            return options, None  # a script's own Tracker speaks for itself
        if options.notify:
            self._take_over_messages(options.notify)
        is_in_part = bool(job.running and job.groups)
        label = job.groups[-1].label if is_in_part else next(iter(job.names_left), "part")
        options = replace(
            options,
            name=options.name or f"{started.name}/{label}",
            display=options.display and not own.display,
            speaks_for_job=False,
        )
        return options, started.run_id if own.record else ""

    @guarded
    def admit(self, run: TrackedRun, has_worked: bool) -> Sink | None:
        """Takes a run in as it is made; or at its first work, if it may be for a later stage."""
        with self._lock:
            state, thread = self._session.state, threading.get_ident()
            explicit = len(state.job.running) - sum(it.part is not None for it in self._members)
            is_in_a_stage = any(it.name for it in state.job.running.values())
            if self.has_ended or (not has_worked and (is_in_a_stage or self._is_at_work(thread))):
                return None
            member = _Member(self, run, self.now() - run.meter.now(), thread)
            self._members = [
                *(it for it in self._members if it.thread != thread or it.part),
                member,
            ]
            is_free = self._followed not in self._members
            plan, group = state.job.plan, state.job.groups[-1] if state.job.groups else None
            overlaps = not is_free or bool(plan and plan.workers > 1)
            if overlaps and not (explicit or (group and group.is_open)):
                member.part = self.begin_part(None, {}, member.offset_s)
            if is_free:
                self._follow(member)
            return member

    def take(self, member: _Member, event: events.Event) -> None:
        if isinstance(event, events.Ended):
            self._release(member, event)
        elif member is self._followed and not isinstance(event, _NOT_OF_A_FIT):
            self.tell(shifted(event, member.offset_s))

    @guarded
    def _take_over_messages(self, receivers: Receivers) -> None:
        """A job speaks, and not its parts. So one with no `notify` takes that of its first run."""
        with self._lock:
            if self._options.notify is None and self._options.speaks_for_job and self._speaks:
                self._options = replace(self._options, notify=receivers)
                if (others := receivers.but_for_the_environments()).urls:
                    self._session.add_sinks([NotifySink(others, self._guard)])

    def _is_at_work(self, thread: int) -> bool:
        """Whether a run of that thread is open. A new one may then be a mere copy of it."""
        return any(it.thread == thread for it in self._members)

    def _follow(self, member: _Member) -> None:
        """The runs of alike parts are its earlier runs, where it has no history to tell it so."""
        state, self._followed = self._session.state, member
        paces, before = seconds_per_phase(state), state.job.groups[-1:]
        self.tell(shifted(events.FitBegan(0.0, member.run.state.plan, True), member.offset_s))
        is_alike = before and state.job.groups[-1] is before[0] and len(before[0].parts) > 1
        if is_alike and self._options.method.uses_history:
            by_name = {phase.value: seconds for phase, seconds in paces.items()}
            member.run.earlier_parts = events.HistoryFound(0.0, state.prior_runs, by_name)

    def _release(self, member: _Member, ended: events.Ended) -> None:
        with self._lock:
            at, state = ended.at + member.offset_s, part_state(ended)
            self._members = [it for it in self._members if it is not member]
            if member is self._followed:
                self._followed = None
                self.tell(events.FitEnded(at, state))
            if member.part is not None:
                self.tell(events.PartEnded(at, member.part, state))

    def _cut_runs_short(self, state: events.PartState) -> None:
        thread = threading.get_ident()
        for run in [it.run for it in self._members if it.thread == thread]:
            if state == "pruned":
                run.meter.mark(lambda at: events.Ended(at, "interrupted", PRUNED))
            else:
                run.meter.mark(lambda at: events.Ended(at, "failed"))

    # How it differs from a run.

    def _header(self, started: events.Started) -> events.Started:
        return replace(started, is_job=self.is_explicit)

    def _job_around(self) -> None:
        """A job within another speaks for itself."""

    def _recalls_jobs(self) -> bool:
        return self._recalls

    def _open(self) -> None:
        super()._open()
        if self._options.clock is None and self._speaks:
            self._session.status(self.now())  # so that the thread finds all of it imported
            self._ticks = PeriodicTask("follow the job", self._guard, self._tick, 2.0)

    def _tick(self) -> float:
        gap_s = INTERVALS_TO_A_TICK * interval_at(self.now())
        with self._lock:
            if not self.has_ended and (now := self.now()) - self._session.state.at >= gap_s / 2:
                self._session.tick(now)
        return gap_s

    def _leave(self) -> None:
        if self in tracked_run.OPEN_JOBS:
            tracked_run.OPEN_JOBS.remove(self)
        if self._ticks:
            self._ticks.close()
