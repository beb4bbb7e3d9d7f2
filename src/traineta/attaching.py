"""`traineta.attach()` and `%load_ext traineta`: the hooks of `traineta run`, in this process."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.shifting import shifted
from traineta.hooks import install
from traineta.hooks.adapters.base import Run
from traineta.hooks.clock import now
from traineta.hooks.listener import Listener, has_open_job
from traineta.hooks.reported_run import ReportedRun
from traineta.hooks.streams import PassThrough
from traineta.loops.console.lines import LONGEST_READ
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Item, Printed, TentativeLoop
from traineta.loops.script import ScriptProgress
from traineta.portable.events import ending
from traineta.portable.guard import Guard, guarded
from traineta.portable.observations import Observation, SettingsSeen
from traineta.portable.plan import Plan
from traineta.session import environment
from traineta.session.options import checked_options
from traineta.session.tracking.tracked_job import TrackedJob
from traineta.session.tracking.tracked_run import TrackedRun, notebook_shell

_LINE_END = re.compile(r"[\r\n\b]+")
_NOTHING_YET = RunState(events.Started("", "", 0.0, "auto", Plan()))


def attach() -> None:
    """Forecasts every later training in this process, as `traineta run` would.

    Calling it again, or under `traineta run`, does nothing. In a notebook, `%load_ext traineta`
    calls it.
    """
    if not (environment.is_disabled() or install.is_installed()):
        listener = InProcess()
        install.install(lambda: listener)
        listener.start()


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext traineta` calls."""
    attach()


class InProcess(Listener):
    """Follows a script as one job. In a notebook, each fit or loop over parts stands by itself."""

    def __init__(self) -> None:
        super().__init__()
        self._guard = Guard(defers=True)
        self._options = checked_options()
        self._is_script = bool(environment.main_script())
        self._began, self._unfinished = now(), ""
        none = Overrides()
        self._script = ScriptProgress(none, none, None, TentativeLoop(none, None))
        self._job: TrackedJob | None = None
        self._offset_s = 0.0  # of the job's clock on ours
        self._fit_began_at = 0.0
        self._lock, self._is_busy = threading.RLock(), False  # our own display prints too
        self._streams: list[PassThrough] = []

    def start(self) -> None:
        self._follow_streams()
        if shell := notebook_shell():
            shell.events.register("pre_run_cell", lambda *_: self._begin_cell())
            shell.events.register("post_run_cell", lambda result: self._end(result.error_in_exec))

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> Run:
        if has_open_job():
            return TrackedRun(plan, self._options, Guard(defers=True), leads)
        if not (self._is_script or self._is_within_a_loop):
            self._end()
        return ReportedRun(plan, guard, self if leads else None)

    def send(self, event: events.Event) -> None:
        """Takes an event of a hooked fit."""
        if isinstance(event, events.FitBegan):
            self._fit_began_at, event = event.at - self._began, replace(event, at=0.0)
        own = shifted(event, self._fit_began_at)
        self._pass_on(lambda state: self._script.take_of_hook(own, self, state))
        if isinstance(own, events.Ended) and not (self._is_script or self._is_within_a_loop):
            self._close_job(own)

    def flush(self) -> None:
        """Nothing waits to be written."""

    def observe(self, observation: Observation) -> None:
        self._take([observation])

    def observe_settings(self, settings: dict[str, float]) -> None:
        self._take([SettingsSeen(now(), settings)])

    def observe_parts(self, event: events.OfParts) -> None:
        self._pass_on(lambda _: iter([shifted(event, -self._began)]))
        if not (self._is_script or self._is_within_a_loop):
            self._close_job(events.Ended(self._now(), "finished"))

    def _follow_streams(self) -> None:
        """Those that Python or a notebook's kernel has opened, and none of the script's."""
        for earlier in self._streams:
            earlier.remove()
        streams: list[object] = [sys.__stdout__, sys.__stderr__]
        if notebook_shell():
            streams = [sys.stdout, sys.stderr]
        self._streams = [PassThrough(stream, self._read_lines) for stream in streams if stream]

    def _read_lines(self, _: float) -> None:
        with self._lock:
            text = "".join(stream.take() for stream in self._streams)
        if not self._is_busy and self.follows_loops:
            *lines, rest = _LINE_END.split(self._unfinished + text)
            self._unfinished = rest[:LONGEST_READ]
            if any(lines):
                self._take([Printed(line) for line in lines if line])

    @property
    def _is_within_a_loop(self) -> bool:
        groups = self._job.state.job.groups if self._job else []
        return bool(groups and groups[-1].loop and not groups[-1].loop.is_over)

    def _begin_cell(self) -> None:
        self._follow_streams()  # IPython puts `write` back after each cell
        self._script.restart(self._now())

    def _now(self) -> float:
        return now() - self._began

    def _take(self, items: list[Item]) -> None:
        def news(state: RunState) -> Iterator[events.Event]:
            for item in items:
                yield from self._script.take(self._now(), item, None, state)
            yield from self._script.loop.flush(state)

        if not has_open_job():
            self._pass_on(news)

    @guarded
    def _pass_on(self, news: Callable[[RunState], Iterator[events.Event]]) -> None:
        """The job opens with the first event, so that a script that trains nothing leaves none."""
        with self._lock:
            if self._is_busy:
                return
            self._is_busy = True
            try:
                for event in news(self._job.state if self._job else _NOTHING_YET):
                    if self._job is None and isinstance(
                        event, events.FitBegan | events.PartsPlanned
                    ):
                        self._open_job(event)
                    if self._job:
                        self._job.tell(shifted(event, -self._offset_s))
            finally:
                self._is_busy = False

    def _open_job(self, first: events.FitBegan | events.PartsPlanned) -> None:
        if isinstance(first, events.FitBegan) or not first.is_over:
            self._offset_s = 0.0 if self._is_script else first.at
            began = self._began + self._offset_s
            self._job = TrackedJob(self._options, self._guard, None, began, self._is_script)
            self._job.at_exit = lambda: self._end(getattr(sys, "last_value", None))

    def _end(self, error: BaseException | None = None) -> None:
        """Ends what is under way, with its cell or its process."""
        if error is None:
            self._pass_on(lambda state: self._script.loop.finish(state, self._now()))
        self._close_job(ending(self._now(), error))
        self._unfinished = ""

    @guarded
    def _close_job(self, ended: events.Ended) -> None:
        with self._lock:
            job, self._job, self._is_busy = self._job, None, True
            try:
                if job:
                    job.tell(shifted(ended, -self._offset_s))
            finally:
                self._is_busy = False
