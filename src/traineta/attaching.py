"""`traineta.attach()` and `%load_ext traineta`: the hooks of `traineta run`, in this process."""

import re
import sys
import threading
import time
from collections.abc import Iterator

from traineta.core import events
from traineta.core.shifting import shifted
from traineta.portable.guard import Guard, guarded
from traineta.portable.hooks import install
from traineta.portable.hooks.listener import Listener
from traineta.portable.observations import Observation, SettingsSeen
from traineta.portable.plan import Plan
from traineta.readers.inference import Overrides
from traineta.runtime import environment
from traineta.runtime.options import checked_options
from traineta.sources.console.lines import LONGEST_READ
from traineta.sources.loop import Item, Printed, TentativeLoop
from traineta.tracking.tracked_run import TrackedRun, notebook_shell

_LINE_END = re.compile(r"[\r\n\b]+")


def attach() -> None:
    """Follows every later training in this process, with no other change to its code.

    That is each `fit` of a framework that traineta knows, and each plain loop that shows its epochs
    in a tqdm or rich bar or prints them. Calling it again, or under `traineta run`, does nothing.
    """
    if not (environment.is_disabled() or install.is_installed()):
        listener = InProcess()
        install.install(lambda: listener)
        listener.start()


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext traineta` calls."""
    attach()


class InProcess(Listener):
    """Gives each fit, and each loop that turns out to be a training, a tracked run of its own."""

    def __init__(self) -> None:
        super().__init__()
        self._guard = Guard(defers=True)
        self._options = checked_options()
        self._settings = SettingsSeen(0.0, {})
        self._run: TrackedRun | None = None
        self._run_began_at = 0.0  # on the loop's clock
        self._unfinished = ""
        self._busy = threading.Lock()  # our own display prints too
        self._begin_loop()

    def start(self) -> None:
        self.tee_output()
        if shell := notebook_shell():
            shell.events.register("pre_run_cell", lambda *_: self._begin_cell())
            shell.events.register(
                "post_run_cell", lambda result: self._end_loop(result.error_in_exec)
            )

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> TrackedRun:
        self._end_loop()
        return TrackedRun(plan, self._options, Guard(defers=True), leads)

    def observe(self, observation: Observation) -> None:
        if isinstance(observation, SettingsSeen):
            self._settings = SettingsSeen(0.0, self._settings.settings | observation.settings)
        self._take([observation])

    def printed(self, text: str) -> None:
        if isinstance(text, str) and not self._busy.locked() and self.follows_loops:
            *lines, rest = _LINE_END.split(self._unfinished + text)
            self._unfinished = rest[:LONGEST_READ]
            if any(lines):
                self._take([Printed(line) for line in lines if line])

    def _begin_cell(self) -> None:
        self.tee_output()  # IPython puts `write` back after each cell
        self._begin_loop()

    def _begin_loop(self) -> None:
        """A loop does not outlast its cell."""
        self._began, self._unfinished = time.time(), ""
        self._loop = TentativeLoop(Overrides(), None)
        list(self._loop.take(0.0, self._settings))

    @guarded
    def _take(self, items: list[Item]) -> None:
        if not self._busy.acquire(blocking=False):
            return
        try:
            for item in items:
                self._pass_on(self._loop.take(time.time() - self._began, item))
            self._pass_on(self._loop.flush())
        finally:
            self._busy.release()

    def _pass_on(self, news: Iterator[events.Event]) -> None:
        for event in news:
            if isinstance(event, events.FitBegan):
                self._close_run(None)
                self._run_began_at = event.at
                self._run = TrackedRun(
                    event.plan, self._options, self._guard, began=self._began + event.at
                )
                self._run.at_exit = self._end_at_exit
            elif self._run:
                self._run.tell(shifted(event, -self._run_began_at))

    @guarded
    def _end_loop(self, error: BaseException | None = None) -> None:
        with self._busy:
            if error is None:
                self._pass_on(self._loop.finish(None, time.time() - self._began))
            self._close_run(error)
            self._begin_loop()

    def _end_at_exit(self) -> None:
        self._end_loop(getattr(sys, "last_value", None))

    def _close_run(self, error: BaseException | None) -> None:
        run, self._run = self._run, None
        if run:
            run.close(error)
