"""A shell script's parts, from the starts of its programs and from what those tell."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from traineta.cluster.trainings import steps_of
from traineta.cluster.unrolling import unrolled
from traineta.forecast.state import events
from traineta.forecast.state.parts import JobState
from traineta.forecast.state.parts_ahead import parts_ahead, with_inner_fits
from traineta.loops.overrides import Overrides
from traineta.monitor.script_course import ScriptCourse
from traineta.monitor.script_processes import Exited, ScriptProcesses, Started
from traineta.monitor.shell_progress import ShellProgress
from traineta.portable.part_counter import new_number

STEPS = steps_of(unrolled(["sh", "-c", "for s in 1 2 3; do python train.py $s; done"]))


class ThreeCommands:
    def __init__(self):
        self.course = ScriptCourse(STEPS)
        self.job = JobState()
        self.at = 0.0
        self.catch_up()

    def catch_up(self):
        for event in self.course.news(self.at):
            self.job.apply(event)

    def start(self, seed):
        self.course.exit(Exited(self.at, seed - 1))
        self.course.start(Started(self.at, seed, "train.py", (str(seed),)))
        self.catch_up()

    def loop(self, count, done, told_by="frames", each_s=10):
        number = new_number()
        self.job.apply(events.PartsPlanned(self.at, number, "fold", count, told_by))
        for part in range(number, number + done):
            self.job.apply(events.PartBegan(self.at, part))
            self.at += each_s
            self.job.apply(events.PartEnded(self.at, part))
        if done == count:
            self.job.apply(
                events.PartsPlanned(self.at, number, "fold", count, told_by, is_over=True)
            )

    @property
    def parts(self):
        ahead = parts_ahead(self.job, self.at)
        return tuple(
            with_inner_fits(self.job, ahead.done_before + self.job.ended, ahead.total).values()
        )


@pytest.fixture
def script():
    return ThreeCommands()


def test_the_fits_of_each_command_are_counted(script):
    script.start(1)
    script.loop(5, done=5)
    script.start(2)
    assert script.parts == (5, 15)
    script.loop(4, done=2)
    assert script.parts == (7, 13)


def test_splits_that_a_command_only_lists_are_no_fits(script):
    script.start(1)
    script.loop(5, done=5, told_by="splitter", each_s=0.001)
    assert script.parts == (0, 3)


def test_a_first_command_that_ran_unseen_is_counted_once(script):
    script.loop(3, done=3)
    script.course.note_an_unseen_fit()
    script.catch_up()
    assert script.parts == (1, 3)
    script.start(2)
    script.loop(3, done=1)
    assert script.parts == (4, 9)


def test_a_loop_that_the_shell_prints_is_not_added_to_its_commands(script):
    script.loop(3, done=1, told_by="headings")
    assert script.parts == (1, 3)


@pytest.mark.parametrize("found", [[], [Started(1.0, 2, "train.py", ("2",))]])
def test_a_fit_that_was_over_by_the_first_look_is_no_fourth(found, monkeypatch):
    monkeypatch.setattr(ScriptProcesses, "look", lambda _: found)
    shell = ShellProgress(SimpleNamespace(age_s=2.0), STEPS, Overrides(), Mock())
    job = JobState()
    for event in shell.look():
        job.apply(event)
    job.begin_run(0.2)
    for event in shell.until(0.5, SimpleNamespace(job=job, at=0.2)):
        job.apply(event)
    assert parts_ahead(job, 0.5).total == 3
