import io
import sys
import warnings

import pytest
from rig import loop, recorded_events, tracker

from traineta import Patience
from traineta.run.state import RunState

pytestmark = pytest.mark.usefixtures("guard_on")


def broken(*_):
    raise RuntimeError("broken")


def train(clock, **keywords):
    """Gives the tracker, the epoch at which it stopped, and the warnings on the way."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        keywords = {"clock": clock, "display": True, "record": True} | keywords
        with tracker(max_epochs=50, stop=Patience(3), **keywords) as eta:
            epochs = 0
            while not eta.should_stop:
                loop(eta.train(range(10)), clock, 1)
                eta.report(1.0)
                eta.forecast()
                eta.state_dict()
                epochs += 1
    return eta, epochs, [str(warning.message) for warning in heard]


def test_a_home_that_cannot_be_written_costs_only_the_record(clock, home, capsys):
    home.write_text("a file in the way")
    _, epochs, heard = train(clock)
    assert (epochs, len(heard)) == (4, 1)
    assert "finished" in capsys.readouterr().err


def test_a_closed_stream_costs_only_the_display(clock, monkeypatch):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stderr", closed)
    _, epochs, heard = train(clock)
    assert (epochs, len(heard)) == (4, 1)
    assert recorded_events()[-1].outcome == "finished"


def test_a_failing_on_forecast_warns_once(clock):
    _, epochs, [warning] = train(clock, on_forecast=broken)
    assert epochs == 4
    assert "on_forecast" in warning


def test_a_failing_clock_warns_once(clock):
    with pytest.warns(RuntimeWarning, match="clock") as heard, tracker(broken) as eta:
        loop(eta.train(range(3)), clock, 1)
    assert len(heard) == 1


def test_should_stop_is_right_after_a_bug_in_the_core(clock, monkeypatch):
    monkeypatch.setattr(RunState, "apply", broken)
    _, epochs, heard = train(clock)
    assert (epochs, len(heard)) == (4, 1)


def test_the_warning_is_no_exception_where_warnings_are_errors(clock):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("error")
        tracker(clock, on_forecast=broken).report(1.0)
    assert len(heard) == 1
