import copy
import json
import math
import pickle
import random
import warnings
from datetime import datetime, timedelta

import numpy as np
import pytest
from rig import (
    answer,
    journal_paths,
    learning_curve,
    loop,
    python,
    recorded_events,
    reports,
    steps,
    tracker,
)
from tqdm import tqdm

from traineta import Patience, Tracker, TrainetaError
from traineta.forecast.state.events import Checked, Ended


@pytest.mark.parametrize(
    ("keyword", "value"),
    [
        ("max_epochs", 0),
        ("max_epochs", "10"),
        ("max_steps", 2.5),
        ("max_steps", math.inf),
        ("validate_every", -1),
        ("accumulate", 0),
        ("samples_per_step", 0),
        ("stop", 10),
        ("start_epoch", -1),
        ("start_step", True),
        ("time_limit", "4h"),
        ("time_limit", timedelta(0)),
        ("method", "dong_luo"),
        ("method", 3),
        ("lr_plan", 0.1),
        ("lr_plan", [0.1, math.nan]),
        ("name", ""),
        ("record", "no"),
        ("display", None),
        ("on_forecast", 1),
        ("clock", 12.0),
    ],
)
def test_a_bad_argument_raises_and_is_named(keyword, value):
    with pytest.raises(TrainetaError, match=f"{keyword} must be"):
        Tracker(**{keyword: value})


def test_an_argument_of_the_wrong_type_is_a_type_error_too():
    with pytest.raises(TypeError):
        Tracker(max_epochs="10")


def test_a_start_beyond_the_cap_raises():
    with pytest.raises(ValueError, match="start_epoch must be at most max_epochs"):
        Tracker(max_epochs=5, start_epoch=6)


def test_before_the_first_step_the_stop_is_known_but_not_the_time():
    forecast = tracker(max_epochs=150, stop=Patience(10)).forecast()
    assert 11 <= forecast.stop.quantile(0) < forecast.stop.quantile(1) <= 150
    assert (forecast.remaining, forecast.finish, forecast.fraction) == (None, None, 0)
    assert forecast.chance_by(timedelta(hours=1)) is None


def test_a_run_with_no_end_names_the_argument_that_would_tell_it(clock):
    eta = tracker(clock)
    steps(eta, clock, 5, 1)
    assert eta.forecast().remaining is None
    assert "max_epochs or max_steps" in eta.forecast().reason


def test_a_rule_with_no_cap_has_a_forecast(clock):
    eta = tracker(clock, stop=Patience(5))
    reports(eta, clock, learning_curve(10))
    forecast = eta.forecast()
    assert forecast.remaining.estimate == pytest.approx(60 * (forecast.stop.estimate - 10))


@pytest.mark.framework
def test_cost_is_in_samples_and_validation_counts_a_third(clock):
    from torch.utils.data import DataLoader

    eta = tracker(clock, max_epochs=10)
    loop(eta.train(DataLoader(range(1000), batch_size=64)), clock, 0.5)
    loop(eta.validate(DataLoader(range(300), batch_size=100)), clock, 1)
    eta.report(1.0)
    assert eta.forecast().cost == pytest.approx(10 * (1000 + 300 / 3))
    assert eta.forecast().fraction == pytest.approx(0.1)


def test_the_first_of_two_caps_ends_the_run(clock):
    eta = tracker(clock, max_epochs=10, max_steps=250)
    loop(eta.train(range(100)), clock, 1)
    assert eta.forecast().remaining.estimate == pytest.approx(150)


def test_checks_within_an_epoch(clock):
    eta = tracker(clock, max_epochs=4, validate_every=25)
    for _ in range(2):
        for batch in eta.train(range(100)):
            clock.pass_(1)
            eta.step()
            if batch % 25 == 24:
                loop(eta.validate(range(5)), clock, 2)
                eta.report(1.0)
    assert eta.forecast().stop.estimate == 16
    assert eta.forecast().remaining.estimate == pytest.approx(2 * 140)


def test_checks_every_few_epochs_are_learnt(clock):
    eta = tracker(clock, max_epochs=20)
    for epoch in range(1, 11):
        loop(eta.train(range(10)), clock, 1)
        if epoch % 5 == 0:
            reports(eta, clock, [1.0], seconds=30)
    assert eta.forecast().stop.estimate == 4
    assert eta.forecast().remaining.estimate == pytest.approx(160)


def test_checkpoints_between_epochs_are_counted(clock):
    eta = tracker(clock, max_epochs=10)
    for _ in range(4):
        loop(eta.train(range(10)), clock, 1)
        eta.report(1.0)
        clock.pass_(20)
    assert eta.forecast().remaining.estimate == pytest.approx(6 * 10 + 5 * 20)


def test_a_loop_that_leaves_its_loader_early_is_learnt(clock):
    eta = tracker(clock, max_epochs=10)
    for _ in range(2):
        for batch in eta.train(range(1000)):
            clock.pass_(1)
            if batch == 9:
                break
    assert eta.forecast().remaining.estimate == pytest.approx(80)


def test_start_epoch_counts_as_done(clock):
    eta = tracker(clock, max_epochs=10, start_epoch=6)
    loop(eta.train(range(10)), clock, 1)
    assert eta.forecast().remaining.estimate == pytest.approx(30)
    assert eta.forecast().fraction == pytest.approx(0.7)


@pytest.mark.framework
def test_a_resumed_run_stops_and_forecasts_as_an_unbroken_one(clock, tmp_path):
    import torch

    values, plan = learning_curve(150), {"max_epochs": 150, "stop": Patience(10)}
    unbroken, resumed = tracker(clock, **plan), tracker(clock, **plan)
    reports(unbroken, clock, values[:30])
    torch.save(json.loads(json.dumps(unbroken.state_dict())), tmp_path / "checkpoint")
    resumed.load_state_dict(torch.load(tmp_path / "checkpoint", weights_only=True))
    for value in values[30:]:
        assert resumed.forecast().stop == unbroken.forecast().stop
        resumed.report(value)
        unbroken.report(value)
        assert resumed.should_stop == unbroken.should_stop


@pytest.mark.parametrize("state", [{}, {"version": 99, "values": []}, None])
def test_a_foreign_state_is_refused(state):
    with pytest.raises(ValueError, match="traineta"):
        tracker().load_state_dict(state)


def test_a_wrapped_loader_gives_the_same_batches_and_length():
    eta = tracker(max_epochs=1)
    assert list(tqdm(eta.train("abc"), disable=True)) == ["a", "b", "c"]
    assert len(eta.validate("abc")) == 3
    assert list(eta.train(iter("abc"))) == ["a", "b", "c"]


@pytest.mark.framework
def test_a_wrapped_loader_has_the_loaders_attributes():
    from torch.utils.data import DataLoader

    loader = DataLoader(range(10), batch_size=4)
    wrapped = tracker().train(loader)
    assert (len(wrapped.dataset), wrapped.sampler, wrapped.batch_size) == (10, loader.sampler, 4)
    assert not hasattr(wrapped, "absent")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_carries_on_and_records_nothing_until_it_does(clock, clone):
    keywords = {"stop": Patience(2), "on_forecast": lambda _: None, "record": True}
    with tracker(clock, max_epochs=50, **keywords) as eta:
        for value in (2, 1, 1.5):
            loop(eta.train(range(5)), clock, 1)
            eta.report(value)
        twin = clone(eta)
        assert (twin.forecast().stop, twin.should_stop) == (eta.forecast().stop, False)
    assert len(journal_paths()) == 1
    twin.report(1.5)
    assert twin.should_stop
    twin.close()
    assert [run["done"] for run in answer("ls")["runs"]] == [3]


def test_a_forked_child_does_not_write_to_its_parents_journal():
    code = """
        import os, traineta
        with traineta.Tracker(max_epochs=9) as eta:
            eta.report(1)
            if os.fork() == 0:
                eta.report(2)
                raise SystemExit
            os.wait()
            eta.report(3)
    """
    assert python(code).stderr.count("finished") == 1
    assert [it.value for it in recorded_events() if isinstance(it, Checked)] == [1, 3]


@pytest.mark.parametrize(
    "variable", ["RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "JAX_PROCESS_ID"]
)
@pytest.mark.parametrize(("rank", "speaks"), [("0", True), ("3", False)])
def test_only_rank_zero_speaks(monkeypatch, capsys, variable, rank, speaks):
    monkeypatch.setenv(variable, rank)
    with Tracker(max_epochs=1) as eta:
        eta.report(1)
    assert (bool(capsys.readouterr().err), bool(journal_paths())) == (speaks, speaks)


def test_an_empty_loader_does_no_harm(clock):
    with tracker(clock, max_epochs=3, stop=Patience(2), display=True, record=True) as eta:
        for _ in range(3):
            assert list(eta.train([])) == list(eta.validate([])) == []
            eta.report(math.nan)
            eta.forecast()
    assert eta.forecast().fraction == 1


@pytest.mark.framework
def test_tensors_are_read_as_numbers():
    import torch

    eta = tracker(stop=Patience(1))
    eta.report(torch.tensor([2.0], requires_grad=True), lr=np.float32(0.5), train_loss=np.array(1))
    state = eta.state_dict()
    assert (state["values"], state["lrs"], state["train_losses"]) == ([2.0], [0.5], [1.0])


@pytest.mark.framework
def test_a_device_is_not_waited_for_where_no_rule_needs_the_value():
    import torch

    eta = tracker(max_epochs=2)
    with warnings.catch_warnings(record=True) as heard:
        eta.report(torch.zeros(1, device="meta"))  # reading this one would raise, and so warn
    assert eta.state_dict()["values"] == [None]
    assert heard == []


def test_what_is_no_number_is_missing_with_a_warning():
    eta = tracker(stop=Patience(1))
    with pytest.warns(RuntimeWarning, match="needs a number"):
        eta.report({"loss": 1.0})
    assert not eta.should_stop


@pytest.mark.parametrize(
    ("error", "outcome"), [(KeyError("secret"), "failed"), (KeyboardInterrupt(), "interrupted")]
)
def test_an_exception_passes_through_and_is_recorded(clock, error, outcome):
    def train():
        with tracker(clock, max_epochs=3, record=True) as eta:
            for _ in eta.train(range(5)):
                raise error

    with pytest.raises(type(error)):
        train()
    assert recorded_events()[-1] == Ended(0, outcome, type(error).__name__)


@pytest.mark.parametrize(
    ("then", "outcome"), [("eta.step()", "finished"), ("1 / 0", "failed"), ("pass", "abandoned")]
)
def test_a_tracker_that_nobody_closes_ends_with_the_process(then, outcome):
    done = python(f"import traineta; eta = traineta.Tracker(max_steps=2); eta.step(); {then}")
    assert "Warning" not in done.stderr
    assert recorded_events()[-1].outcome == outcome


def test_finish_and_chances_agree(clock):
    eta = tracker(clock, max_epochs=150, stop=Patience(10))
    reports(eta, clock, learning_curve(20))
    forecast = eta.forecast()
    assert forecast.finish - forecast.made_at == timedelta(seconds=forecast.remaining.estimate)
    late = timedelta(seconds=forecast.remaining.quantile(0.9))
    naive = (forecast.made_at + late).replace(tzinfo=None)
    assert forecast.chance_by(late) == pytest.approx(0.9, abs=0.01)
    assert forecast.chance_by(naive) == pytest.approx(0.9, abs=0.01)
    as_json = json.loads(json.dumps(forecast.to_dict(), allow_nan=False))
    assert as_json["remaining"]["high"] == forecast.remaining.quantile(0.9)
    assert abs(datetime.fromisoformat(as_json["finish"]) - forecast.finish) < timedelta(seconds=1)


def test_a_cap_of_never_does_not_overflow(clock):
    eta = tracker(clock, max_steps=10**15, display=True)
    steps(eta, clock, 10, 1)
    assert eta.forecast().finish.year > 3000
    eta.close()


def test_on_forecast_sees_every_check_and_the_end(clock):
    seen = []
    with tracker(clock, max_epochs=4, on_forecast=seen.append) as eta:
        reports(eta, clock, [1.0] * 3, seconds=0.001)
    assert [forecast.fraction for forecast in seen] == [0.25, 0.5, 0.75, 1]


def test_disabled_it_only_stops(monkeypatch, home, capsys):
    monkeypatch.setenv("TRAINETA_DISABLE", "1")
    with Tracker(max_epochs=9, stop=Patience(1), on_forecast=print) as eta:
        eta.report(1.0)
        eta.report(1.0)
        assert eta.should_stop
        assert eta.forecast().stop is None
    assert not home.exists()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("method", ["auto", "dong-luo"])
def test_global_random_state_is_left_alone(clock, method):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002

    before = states()
    with tracker(clock, max_epochs=99, stop=Patience(5), method=method, record=True) as eta:
        reports(eta, clock, learning_curve(10))
        eta.forecast()
    assert states() == before


def test_importing_loads_nothing_heavy():
    loaded = python("import sys, traineta; print(*sys.modules)").stdout.split()
    assert "traineta" in loaded
    assert not {"scipy", "sqlalchemy", "alembic", "rich", "typer", "torch"} & set(loaded)
