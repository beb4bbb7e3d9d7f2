import functools
import io
import signal
import sys
import warnings

import pytest
from rig import loop, python, recorded_events, tracker

from traineta import Patience
from traineta.forecast.state.run_state import RunState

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


def test_each_cause_has_a_warning_of_its_own(clock, home):
    home.write_text("a file in the way")
    _, epochs, heard = train(clock, on_forecast=broken)
    assert epochs == 4
    assert sorted(warning.split(" (")[0] for warning in heard) == [
        "traineta could not call on_forecast",
        "traineta could not write its journal",
    ]


@pytest.mark.parametrize(("debug", "tracebacks"), [("", 0), ("1", 1)])
def test_debugging_shows_where_a_fault_was(debug, tracebacks):
    code = """
        import traineta
        with traineta.Tracker(on_forecast=lambda _: 1 / 0) as eta:
            eta.report(1), eta.report(2)
    """
    said = python(code, env={"TRAINETA_DEBUG": debug}).stderr
    assert (said.count("Traceback"), said.count("RuntimeWarning")) == (tracebacks, 1)


def test_a_fault_in_a_command_is_not_blamed_on_the_user():
    code = """
        import sys, traineta.history.listing as listing
        listing.Listing = lambda *_, **__: int("a bug")
        sys.argv[1:] = ["ls"]
        import traineta.__main__
    """
    done = python(code)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "a fault in traineta itself (ValueError" in done.stderr
    assert "Traceback" in python(code, env={"TRAINETA_DEBUG": "1"}).stderr


def time_is_up(number, frame):
    raise TimeoutError


class Preempted:
    def __call__(self, *_):
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        raise TimeoutError


@pytest.mark.parametrize("handler", [time_is_up, functools.partial(time_is_up), Preempted()])
@pytest.mark.parametrize("where", ["value", "on_forecast", "clock"])
def test_what_the_users_signal_handler_raises_reaches_the_user(handler, where):
    is_armed = []

    def interrupt(*_):
        if is_armed:
            signal.raise_signal(is_armed.pop())
        return 1.0

    class Value:
        __float__ = interrupt

    eta = tracker(max_epochs=9, **{} if where == "value" else {where: interrupt})
    before = signal.signal(signal.SIGUSR1, handler)
    is_armed.append(signal.SIGUSR1)
    try:
        with pytest.raises(TimeoutError):
            eta.report(Value() if where == "value" else 1.0)
    finally:
        signal.signal(signal.SIGUSR1, before)
