"""`traineta.attach()` and `%load_ext traineta`: the hooks of `traineta run`, in this process."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.shifting import shifted
from traineta.hooks import install
from traineta.hooks.adapters.base import Run
from traineta.hooks.clock import now
from traineta.hooks.frames.looks import Looks
from traineta.hooks.listener import Listener, has_open_job
from traineta.hooks.reported_run import ReportedRun
from traineta.hooks.streams import PassThrough
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Loop
from traineta.loops.script import Item, Printed, ScriptProgress
from traineta.loops.text.reader import LONGEST_OF_NUMBERS
from traineta.portable.events import ending
from traineta.portable.guard import Guard, guarded
from traineta.portable.observations import Observation, SettingsSeen, StackSeen
from traineta.portable.plan import Plan
from traineta.session import environment
from traineta.session.options import checked_options
from traineta.session.tracking.tracked_job import TrackedJob
from traineta.session.tracking.tracked_run import TrackedRun, notebook_shell, uncaught_error

_LINE_END = re.compile(r"[\r\n\b]+")  # a bar redraws itself after a return or backspaces
_NOTHING_YET = RunState(events.Started("", "", 0.0, "auto", Plan()))


def attach() -> None:
    """Forecasts every later training in this process, as `traineta run` would.

    Calling it again, or under `traineta run`, does nothing. In a notebook, `%load_ext traineta`
    calls it.
    """
    if environment.is_disabled() or install.is_installed():
        return
    listener = InProcess()
    install.install(lambda: listener)
    listener.start()


def load_ipython_extension(shell: object) -> None:
    """Attaches to a notebook. `%load_ext traineta` calls it."""
    attach()


class InProcess(Listener):
    """Follows a script as one job. In a notebook, each fit or loop over parts stands by itself."""

    def __init__(self) -> None:
        super().__init__()
        self._guard = Guard(defers=True)
        self._options = checked_options()
        self._is_script = bool(environment.main_script())
        self._began = now()
        self._unfinished_line = ""
        no_overrides = Overrides()
        loop = Loop(no_overrides, None, is_doubted=True)
        self._script = ScriptProgress(no_overrides, no_overrides, None, loop)
        self._job: TrackedJob | None = None
        self._offset_s = 0.0  # of the job's clock on ours
        self._fit_began_at = 0.0
        self._lock = threading.RLock()
        self._is_busy = False  # our own display prints too, and that is not to be read
        self._streams: list[PassThrough] = []
        self._looks = Looks(self._take_look, self.fitting.locked)

    def start(self) -> None:
        """Starts to read what is printed, and to follow a notebook's cells."""
        self._follow_streams()
        self._looks.start()
        if shell := notebook_shell():
            shell.events.register("pre_run_cell", lambda *_: self._begin_cell())
            shell.events.register("post_run_cell", lambda result: self._end(result.error_in_exec))

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> Run:
        """The run for a hooked fit: a part of the user's `Job`, or else one that reports here."""
        if has_open_job():
            return TrackedRun(plan, self._options, Guard(defers=True), leads)
        if not self._job_goes_on:
            self._end()
        self._looks.look_before(now())  # the loops around the fit come before it
        return ReportedRun(plan, guard, self if leads else None)

    def send(self, event: events.Event) -> None:
        """Receives an event of a hooked fit."""
        if isinstance(event, events.FitBegan):
            self._fit_began_at = event.at - self._began
            event = replace(event, at=0.0)
        on_our_clock = shifted(event, self._fit_began_at)
        self._pass_on(lambda state: self._script.take_of_hook(on_our_clock, self, state))
        if isinstance(on_our_clock, events.Ended) and not self._job_goes_on:
            self._close_job(on_our_clock)

    def flush(self) -> None:
        """Does nothing, since nothing waits to be written."""

    def observe(self, observation: Observation) -> None:
        self._looks.look_before(now())
        self._read([observation])

    def observe_settings(self, settings: dict[str, float]) -> None:
        self._read([SettingsSeen(now(), settings)])

    def observe_parts(self, event: events.OfParts) -> None:
        self._pass_on(lambda _: iter([shifted(event, -self._began)]))
        if not self._job_goes_on:
            self._close_job(events.Ended(self._now(), "finished"))

    @property
    def _job_goes_on(self) -> bool:
        """Whether the job outlasts a fit: in a script, or in a notebook's loop over parts."""
        if self._is_script:
            return True
        if self._job is None:
            return False
        groups = self._job.state.job.groups
        loop = groups[-1].loop if groups else None
        return loop is not None and (loop.sequel > 0 or not loop.is_over)

    def _follow_streams(self) -> None:
        """Follows the streams that Python or a kernel has opened, and none of the script's."""
        for earlier in self._streams:
            earlier.remove()
        streams: list[object] = [sys.__stdout__, sys.__stderr__]
        if notebook_shell():
            streams = [sys.stdout, sys.stderr]
        self._streams = [PassThrough(stream, self._read_lines) for stream in streams if stream]

    def _take_look(self, fields: dict[str, Any]) -> None:
        self._read([msgspec.convert(fields, StackSeen, strict=False)])

    def _read_lines(self, at: float) -> None:
        if not self._is_busy:
            self._looks.look_before(at)
        with self._lock:
            text = "".join(stream.take() for stream in self._streams)
        if self._is_busy or not self.follows_loops:
            return
        *lines, rest = _LINE_END.split(self._unfinished_line + text)
        self._unfinished_line = rest[:LONGEST_OF_NUMBERS]
        if any(lines):
            self._read([Printed(line) for line in lines if line])

    def _begin_cell(self) -> None:
        self._follow_streams()  # IPython puts `write` back after each cell
        self._script.restart(self._now())

    def _now(self) -> float:
        return now() - self._began

    def _read(self, items: list[Item]) -> None:
        """Reads what a plain loop has shown, unless the user's own `Job` is open."""

        def events_for(state: RunState) -> Iterator[events.Event]:
            for item in items:
                yield from self._script.take(self._now(), item, None, state)
            yield from self._script.flush(state)

        if not has_open_job():
            self._pass_on(events_for)

    @guarded
    def _pass_on(self, events_for: Callable[[RunState], Iterator[events.Event]]) -> None:
        """Passes events on to the job.

        That opens with the first fit or loop, so that a script that trains nothing leaves none.
        """
        with self._lock:
            if self._is_busy:
                return
            self._is_busy = True
            try:
                state = self._job.state if self._job else _NOTHING_YET
                for event in events_for(state):
                    if self._job is None and _begins_a_job(event):
                        self._open_job(event.at)
                    if self._job:
                        self._job.tell(shifted(event, -self._offset_s))
            finally:
                self._is_busy = False

    def _open_job(self, at: float) -> None:
        """Opens a job: a script's began with the script, and a notebook's begins `at` that time."""
        self._offset_s = 0.0 if self._is_script else at
        began = self._began + self._offset_s
        self._job = TrackedJob(self._options, self._guard, None, began, recalls=self._is_script)
        self._job.at_exit = lambda: self._end(uncaught_error())

    def _end(self, error: BaseException | None = None) -> None:
        """Ends what is under way, with its cell or its process."""
        if error is None:
            self._pass_on(lambda state: self._script.finish(state, self._now()))
        self._close_job(ending(self._now(), error))
        self._unfinished_line = ""

    @guarded
    def _close_job(self, ended: events.Ended) -> None:
        with self._lock:
            job = self._job
            self._job = None
            self._is_busy = True
            try:
                if job:
                    job.tell(shifted(ended, -self._offset_s))
            finally:
                self._is_busy = False


def _begins_a_job(event: events.Event) -> bool:
    if isinstance(event, events.PartsPlanned):
        return not event.is_over
    return isinstance(event, events.FitBegan)
