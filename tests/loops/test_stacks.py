"""The forecasts that follow from looks at a program's stack."""

import pytest

from traineta.forecast.engine import Engine
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Loop
from traineta.loops.script import Printed, ScriptProgress
from traineta.portable.observations import LoopSeen, RuleSeen, StackSeen
from traineta.portable.plan import Plan


class Program:
    """A program's state, built look by look and line by line."""

    def __init__(self):
        self.state = RunState(events.Started("id", "net", 1e9, "auto", Plan()))
        self.state.apply(events.Launched(0.0))
        none = Overrides()
        self.script = ScriptProgress(none, none, None, Loop(none, None))

    def look(self, at, *loops):
        self.take(at, StackSeen(at, list(loops)))

    def take(self, at, item):
        for event in self.script.take(at, item, "process", self.state):
            self.state.apply(event)
        for event in self.script.flush(self.state):
            self.state.apply(event)

    @property
    def status(self):
        return Engine(recorded_method("auto")).status(self.state, self.state.at)


@pytest.mark.parametrize("first_epoch_s", [2, 10, 40])
def test_one_odd_epoch_does_not_outweigh_the_folds_that_have_ended(first_epoch_s):
    def look(at, fold, epoch):
        folds = LoopSeen(1, "train.py:3", "fold", fold, 3)
        epochs = LoopSeen(2 + fold, "train.py:4", "epoch", epoch, 20, learns=True, rule=RuleSeen(0))
        program.look(at, folds, epochs)

    program = Program()
    for turn in range(41):
        look(10.0 * turn, *divmod(turn, 20))
    look(400.0 + first_epoch_s, 2, 1)
    assert program.status.forecast.remaining.estimate == pytest.approx(190, rel=0.2)


@pytest.mark.parametrize(("noun", "may_differ"), [("model", True), (None, True), ("seed", False)])
def test_the_folds_of_one_model_leave_the_time_of_the_others_in_doubt(noun, may_differ):
    program = Program()
    outer = LoopSeen(1, "train.py:3", noun, 0, 4, counts=False)
    for fold in range(4):
        folds = LoopSeen(2, "train.py:4", "fold", fold, 5, counts=False, fits=True)
        program.look(10.0 * fold, outer, folds)
    left = program.status.forecast.remaining
    assert left.estimate == pytest.approx(170, rel=0.1)
    assert (left.quantile(0.9) > 2 * left.estimate) == may_differ


def with_a_patience_in_steps(steps, checks_every=None):
    """The status after so many steps of a second, with a patience of 500 and a cap of 14,000."""
    program = Program()
    for step in range(0, steps + 1, 10):
        epoch, batch = divmod(step, 70)
        rule = RuleSeen(500, is_a_span=True, is_each_turn=False, steps=step, mode="min")
        epochs = LoopSeen(1, "train.py:3", "epoch", epoch, 200, learns=True, rule=rule)
        program.look(step, epochs, LoopSeen(2 + epoch, "train.py:4", None, batch, 70, learns=True))
        if checks_every and step % checks_every == 0:
            program.take(step, Printed(f"Iter: {step}, val loss: {1 + 0.996**step:.3f}"))
    return program.status


@pytest.mark.parametrize("steps", [50, 350])
def test_a_patience_in_steps_shortens_the_time_from_the_start(steps):
    status = with_a_patience_in_steps(steps, checks_every=100)
    assert 500 < status.forecast.remaining.estimate < 4000
    assert status.checks.patience == (500 if steps < 100 else 5)


def test_a_patience_in_steps_is_dropped_if_no_value_comes_within_it():
    status = with_a_patience_in_steps(600)
    assert (status.plan.stop, status.plan.rule_dropped) == (None, "no values")
    assert status.forecast.remaining.estimate == pytest.approx(13_400, rel=0.05)
