"""The order in which a session takes its sources' events."""

import pytest
from rig import Clock, learning_curve, reports, tracker

from traineta import Patience
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.portable.guard import Guard
from traineta.portable.plan import Plan
from traineta.session.pipeline import Session, Sink, Source
from traineta.session.sources.earlier_runs import HistorySource


class QuickFit(Source):
    def poll(self, state):
        yield events.FitBegan(0.0, Plan(max_epochs=60, stop=Patience(3), read_from="epochs"))
        yield events.Checked(0.1, 0.5)


class PriorRunsAtChecks(Sink):
    def __init__(self):
        self.counts = []

    def record(self, event, state):
        if isinstance(event, events.Checked):
            self.counts.append(len(state.prior_runs))


def test_a_fit_has_its_earlier_runs_before_a_check_that_comes_in_the_same_poll():
    clock = Clock()
    with tracker(clock, record=True, name="net", max_epochs=60, stop=Patience(3)) as eta:
        reports(eta, clock, learning_curve(8, best_at=5))
    started, method = events.Started("id", "net", 0.0, "auto", Plan()), method_named("auto")
    history = HistorySource(started, [], Guard(), method)
    history.wait(30)
    session = Session(started, method, Guard(), [history, QuickFit()])
    session.add_sinks([seen := PriorRunsAtChecks()])
    session.poll()
    assert seen.counts == [1]


class ClosedPipe(Sink):
    gap_s = 0.0
    is_essential = True

    def show(self, status):
        raise BrokenPipeError


def test_the_fault_of_an_essential_sink_reaches_the_caller(monkeypatch):
    monkeypatch.setattr("traineta.portable.guard.STRICT", False)
    started = events.Started("id", "net", 0.0, "auto", Plan())
    session = Session(started, method_named("auto"), Guard())
    session.add_sinks([ClosedPipe()])
    with pytest.raises(BrokenPipeError):
        session.publish()
