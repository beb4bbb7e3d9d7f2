"""What every integration does, each against its real framework."""

import copy
import functools
import importlib
import inspect
import logging
import os
import pickle
import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from rig import assert_named_the_stop, journal_paths, stops_by_check, traineta, wait_for

from traineta import TrainetaError
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.forecast.state.events import Ended
from traineta.history import journal
from traineta.hooks.adapters import internals
from traineta.integrations._base import BaseCallback

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
    pytest.mark.framework,
]

FRAMEWORKS = "keras", "lightning", "transformers", "xgboost", "lightgbm", "ultralytics"
CAP = 2


@pytest.fixture(params=FRAMEWORKS, scope="module")
def framework(request):
    return request.param


@pytest.fixture(scope="module")
def rig(framework):
    return importlib.import_module(f"integrations.rigs.{framework}")


@pytest.fixture(scope="module")
def run(rig, tmp_path_factory):
    def run(eta, cap=CAP, patience=None):
        return rig.run(eta, tmp_path_factory.mktemp("fit"), cap, patience)

    return run


@pytest.fixture(scope="module")
def bare(run):
    """The same training with no `ETA`, made on first use."""
    return functools.cache(lambda: run(None))


def outcomes():
    last_events = [list(journal.read(path)[1])[-1] for path in journal_paths()]
    return [event.outcome for event in last_events if isinstance(event, Ended)]


def test_it_names_the_stop_and_a_replay_gives_the_same_forecasts(rig, run, clock, caplog):
    seen = []
    eta = rig.new_eta(clock=clock, on_forecast=lambda it: seen.append(it) or clock.pass_(9))
    with caplog.at_level(logging.DEBUG, "traineta"):
        checks = run(eta, cap=150, patience=3).checks
    assert checks < 150
    assert_named_the_stop(seen, checks)
    assert max(forecast.stop.quantile(1) for forecast in seen) <= 150
    assert "found no" not in caplog.text  # each private attribute is where it is looked for

    started, events = journal.read(journal_paths()[0])
    replayed = [status.forecast for status in replay(started, events, method_named(started.method))]
    assert len(seen) > checks
    assert all(forecast in replayed for forecast in seen)


def test_it_names_the_cap_and_leaves_the_weights_and_artefacts_as_they_were(
    rig, run, bare, receiver
):
    seen = []
    eta = rig.new_eta(on_forecast=seen.append, notify=receiver.url)
    np.testing.assert_equal(run(eta), bare())
    wait_for(lambda: "finished" in receiver.events)
    assert {forecast.stop.estimate for forecast in seen} == {CAP}
    assert (seen[-1].fraction, outcomes()) == (1, ["finished"])


def test_an_unchanged_script_under_run_gives_what_the_callback_does(
    framework, rig, run, tmp_path, monkeypatch
):
    cap = 4 if framework == "ultralytics" else 60
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]))
    code = f"""if True:
        import gc, pathlib, pickle
        from integrations.rigs.{framework} import run
        (folder := pathlib.Path("fit").absolute()).mkdir()
        pathlib.Path("result").write_bytes(pickle.dumps(run(None, folder, {cap}, 2)))
        gc.collect()
        assert not [it for it in map(type, gc.get_objects()) if it.__name__.startswith("Attached")]
    """
    done = traineta("run", "--", sys.executable, "-c", code, cwd=tmp_path, timeout=400)
    assert (done.returncode, "training goes on" in done.stderr) == (0, False), done.stderr
    result = run(rig.new_eta(), cap, patience=2)
    np.testing.assert_equal(pickle.loads((tmp_path / "result").read_bytes()), result)

    (attached, its_stops), (with_eta, stops) = map(stops_by_check, journal_paths())
    assert len(attached.checks.values) == result.checks
    assert attached.checks.values == with_eta.checks.values
    assert replace(attached.plan, hook=None, max_time_s=None) == with_eta.plan
    shared = its_stops.keys() & stops.keys()
    assert len(shared) >= min(result.checks, 3)
    assert [its_stops[it] for it in shared] == [stops[it] for it in shared]


def test_it_serves_a_second_fit_and_so_do_its_copies(rig, run, clock):
    eta = rig.new_eta(clock=clock, name="used")
    run(eta, cap=1)
    copies = [pickle.loads(pickle.dumps(eta)), copy.deepcopy(eta)]
    assert {it.forecast().reason for it in copies} == {"Training has not begun."}
    for it in (eta, *copies):
        run(it)
        assert it.forecast().stop.estimate == CAP
    assert outcomes() == ["finished"] * 4
    assert {journal.read(path)[0].name for path in journal_paths()} == {"used"}


def test_traineta_disable_turns_it_off(rig, run, bare, home, monkeypatch, capfd):
    monkeypatch.setenv("TRAINETA_DISABLE", "1")
    seen = []
    eta = rig.new_eta(on_forecast=seen.append)
    np.testing.assert_equal(run(eta), bare())
    assert (seen, home.exists()) == ([], False)
    assert "TRAINETA_DISABLE" in eta.forecast().reason
    assert "[traineta]" not in "".join(capfd.readouterr())


def bug(*arguments, **keywords):
    raise ZeroDivisionError


@pytest.mark.usefixtures("guard_on")
@pytest.mark.parametrize("place", ["_begin", "_mark"])
def test_a_fault_of_ours_is_a_warning_and_training_goes_on(rig, run, bare, monkeypatch, place):
    monkeypatch.setattr(BaseCallback, place, bug)
    with pytest.warns(RuntimeWarning, match="traineta could not .*ZeroDivisionError") as caught:
        result = run(rig.new_eta())
    np.testing.assert_equal(result, bare())
    assert sum("ZeroDivisionError" in str(it.message) for it in caught) == 1


@pytest.mark.usefixtures("guard_on")
def test_a_framework_that_is_too_old_gets_one_line(framework, rig, run, monkeypatch):
    monkeypatch.setitem(internals.LEAST_VERSIONS, framework, "99.1")
    monkeypatch.setattr(BaseCallback, "_begin", bug)
    with pytest.warns(RuntimeWarning, match=f"needs {framework} 99.1 or later") as caught:
        assert run(rig.new_eta(), cap=1).checks == 1
    assert sum(str(it.message).startswith("traineta") for it in caught) == 1


def test_wrong_arguments_raise_at_once(rig):
    with pytest.raises(TrainetaError, match="time_limit"):
        rig.new_eta(time_limit=-1)
    with pytest.raises(TypeError, match=next(iter(inspect.signature(rig.ETA).parameters))):
        rig.ETA("neither a stopper nor a model")


def test_the_least_version_is_the_one_that_is_tested_and_documented(framework):
    here, least = Path(__file__).parent, re.escape(internals.LEAST_VERSIONS[framework])
    pins = "".join(path.read_text() for path in here.glob("least-versions*.txt"))
    page = (here.parents[1] / "docs" / "setup.md").read_text()
    assert re.search(rf"^{framework}=={least}\b", pins, re.M)
    assert re.search(rf"^\| {framework}\b.*\| {least} \|", page, re.M | re.I)
