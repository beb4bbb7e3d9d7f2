"""A shell script's trainings, one after another, each followed with its own flags."""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import replace

from traineta.cluster.job_spec import JobSpec
from traineta.cluster.trainings import Step
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.loops.overrides import Overrides
from traineta.loops.script import ScriptProgress
from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.script_course import ScriptCourse
from traineta.monitor.script_processes import Exited, ScriptProcesses, Started


class ShellProgress:
    """Puts the starts and exits of a script's programs in their place among what those report."""

    def __init__(
        self, feed: ChildFeed, steps: Sequence[Step], given: Overrides, script: ScriptProgress
    ) -> None:
        programs = {step.program for step in steps}
        has_background = any(step.place.lane or step.place.repeats for step in steps)
        self._processes = ScriptProcesses(feed, programs, has_background) if steps else None
        self._feed = feed
        self._course = ScriptCourse(steps)
        self.counts_parts = any(step.trains and step.place.is_sure for step in steps)
        self._given = given
        self._script = script
        self._changes: collections.deque[Started | Exited] = collections.deque()
        self._trainings: dict[int, Step] = {}  # that run, by their process, the oldest first
        self._other_work: set[int] = set()  # the processes of tests, reports and the like
        self._has_looked = False
        self._unseen_until = 0.0  # the first look, or the start of a program that it found
        self._awaits_a_fit = False  # of the training that is followed

    def look(self) -> Iterator[events.Event]:
        """Notes which programs have started and exited. At first, it tells what is to come."""
        if self._processes is None:
            return
        if not self._has_looked:
            self._has_looked = True
            self._follow_none(0.0)
            yield from self._course.news(0.0)
            self._unseen_until = self._feed.age_s
        self._changes += self._processes.look()
        if self._changes:
            self._unseen_until = min(self._unseen_until, self._changes[0].at)

    def until(self, at: float, state: RunState) -> Iterator[events.Event]:
        """The events of the starts and exits up to that time."""
        if self._unseen_until and self._has_shown_a_fit(state):
            self._unseen_until = 0.0
            self._course.note_an_unseen_fit()
            yield from self._course.news(state.at)
        if at > self._unseen_until:
            self._unseen_until = 0.0
        if self._awaits_a_fit and (self._script.fitting or self._script.loop.is_told):
            self._awaits_a_fit = False
            self._course.note_a_fit()
            yield from self._course.news(state.at)
        while self._changes and self._changes[0].at <= at:
            change = self._changes.popleft()
            if isinstance(change, Started):
                self._start(change)
            else:
                yield from self._exit(change, state)
            yield from self._course.news(change.at)

    def finish(self, at: float) -> Iterator[events.Event]:
        """What is left to tell of a script that has come to a good end."""
        self._course.finish()
        yield from self._course.news(at)

    def is_aside(self, pid: int | None) -> bool:
        """Whether that process does other work, or trains beside the oldest, which is followed."""
        if pid in self._other_work:
            return True
        return pid in self._trainings and pid != next(iter(self._trainings))

    def _has_shown_a_fit(self, state: RunState) -> bool:
        group = state.job.present_group
        is_in_a_program = group and group.loop and group.loop.told_by == "frames"
        return bool(is_in_a_program or state.job.run_part or self._script.loop.has_position)

    def _start(self, started: Started) -> None:
        step = self._course.start(started)
        if step.is_other_work:
            self._other_work.add(started.pid)
        if not step.trains:
            return
        self._trainings[started.pid] = step
        if not self.is_aside(started.pid):
            self._follow(step, started.at)

    def _exit(self, exited: Exited, state: RunState) -> Iterator[events.Event]:
        self._course.exit(exited)
        self._other_work.discard(exited.pid)
        was_aside = self.is_aside(exited.pid)
        was_training = self._trainings.pop(exited.pid, None)
        if was_aside or not was_training or self._script.fitting:
            return
        yield from self._script.finish(state, exited.at)
        if self._script.loop.is_told and state.fit_ended_at is None:
            yield events.FitEnded(exited.at)
        if self._trainings:
            self._follow(next(iter(self._trainings.values())), exited.at)
        else:
            self._follow_none(exited.at)

    def _follow(self, step: Step, at: float) -> None:
        self._script.begin_command(at, with_flags(self._given, step), step.epochs, trains=True)
        self._awaits_a_fit = True

    def _follow_none(self, at: float) -> None:
        self._script.begin_command(at, self._given, None, trains=False)
        self._awaits_a_fit = False


def with_flags(given: Overrides, command: JobSpec | Step) -> Overrides:
    """What the user says, and else the stop rule as far as the command's own flags state it."""
    patience = command.patience if given.patience is None else given.patience
    min_delta = command.min_delta if given.min_delta is None else given.min_delta
    return replace(given, patience=patience, min_delta=min_delta)
