import logging
import pickle
import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import sklearn.base
import xgboost
from hypothesis import given, settings
from integrations.rigs.lightgbm import QUIET, lightgbm_rounds
from integrations.rigs.xgboost import HELD_OUT, TRAINING, xgboost_rounds
from rig import (
    journal_paths,
    min_deltas,
    modes,
    patiences,
    python,
    recorded_events,
    recorded_values,
    series,
)

from traineta import TrainetaError
from traineta.integrations import lightgbm as for_lightgbm
from traineta.integrations import xgboost as for_xgboost

pytestmark = pytest.mark.framework


@pytest.fixture
def forecasts():
    return []


@pytest.fixture
def options(forecasts, clock):
    """Time passes at each look at the clock, so that every round is passed on by itself."""
    return {
        "on_forecast": forecasts.append,
        "clock": lambda: clock.pass_(9) or clock(),
        "display": False,
    }


def assert_stopped_at(forecasts, rounds):
    assert all(forecast.stop.quantile(0) <= rounds for forecast in forecasts)
    assert forecasts[-2].stop.quantile(0) == forecasts[-2].stop.quantile(1) == rounds
    assert (forecasts[-1].stop.estimate, forecasts[-1].fraction) == (rounds, 1)


@pytest.mark.parametrize(
    "rule", [{}, {"metric_name": "auc"}, {"data_name": "train", "min_delta": 0.01}]
)
@pytest.mark.parametrize("order", [1, -1])
def test_xgboost_stops_where_it_is_forecast_to(options, forecasts, rule, order):
    callbacks = [xgboost.callback.EarlyStopping(rounds=6, **rule), for_xgboost.ETA(**options)]
    assert_stopped_at(forecasts, xgboost_rounds(callbacks[::order]))


def test_a_pickled_model_loads_with_traineta_and_without(tmp_path):
    stopper = xgboost.callback.EarlyStopping(rounds=50)
    eta = for_xgboost.ETA(stopper, display=False, lr_plan=[0.1], clock=time.monotonic)
    model = xgboost.XGBClassifier(n_estimators=7, callbacks=[stopper, eta])
    data = {"X": TRAINING[0], "y": TRAINING[1], "eval_set": [HELD_OUT], "verbose": False}
    (tmp_path / "model").write_bytes(saved := pickle.dumps((model.fit(**data), data)))
    for twin in (pickle.loads(saved)[0], sklearn.base.clone(model)):
        assert twin.fit(**data).callbacks[1].forecast().stop.estimate == 7
    code = """
        import pickle, sys
        sys.modules["traineta"] = None
        model, data = pickle.load(open("model", "rb"))
        print(model.predict(data["X"]).sum(), model.fit(**data).get_booster().num_boosted_rounds())
    """
    done = python(code, cwd=tmp_path)
    assert done.stdout == f"{model.predict(data['X']).sum()} 7\n", done.stderr


def test_a_clone_follows_its_own_stopper(options, forecasts):
    stopper = xgboost.callback.EarlyStopping(rounds=4)
    eta = for_xgboost.ETA(stopper, **options | {"on_forecast": lambda it: forecasts.append(it)})
    model = xgboost.XGBClassifier(n_estimators=900, eval_metric="auc", callbacks=[stopper, eta])
    model = sklearn.base.clone(model).fit(*TRAINING, eval_set=[HELD_OUT], verbose=False)
    assert_stopped_at(forecasts, model.best_iteration + 5)


def test_xgboost_reads_the_counter_of_a_stopper_that_was_used_before(options, forecasts):
    stopper = xgboost.callback.EarlyStopping(rounds=6)
    xgboost_rounds([stopper], 8)
    assert_stopped_at(forecasts, xgboost_rounds([stopper, for_xgboost.ETA(**options)]))


def test_a_private_attribute_that_is_gone_costs_only_what_it_told(caplog, options, forecasts):
    class Stopper(xgboost.callback.EarlyStopping):
        def after_iteration(self, model, epoch, evals_log):
            self.current_rounds = epoch
            return epoch == self.rounds

    stopper = Stopper(rounds=3, maximize=False)
    del stopper._min_delta
    with caplog.at_level(logging.DEBUG, "traineta"):
        assert_stopped_at(forecasts, xgboost_rounds([stopper, for_xgboost.ETA(**options)]))
    assert "found no _min_delta" in caplog.text


BOTH = pytest.mark.parametrize(
    ("module", "rounds_of", "stopper_of"),
    [
        (for_xgboost, xgboost_rounds, lambda it: xgboost.callback.EarlyStopping(rounds=it)),
        (for_lightgbm, lightgbm_rounds, lambda it: lightgbm.early_stopping(it, verbose=False)),
    ],
    ids=["xgboost", "lightgbm"],
)


@BOTH
def test_the_cap_may_be_a_numpy_number_or_be_given(
    options, forecasts, module, rounds_of, stopper_of
):
    assert rounds_of([module.ETA(**options)], np.int64(30)) == 30
    assert {forecast.stop.estimate for forecast in forecasts} == {30}
    forecasts.clear()
    rounds_of([module.ETA(max_rounds=12, **options), stopper_of(50)], 13)
    assert forecasts[0].stop.estimate == 12
    with pytest.raises(TrainetaError, match="max_rounds"):
        module.ETA(max_rounds=0)


@BOTH
def test_the_given_stopper_is_followed_and_another_may_end_the_run(
    options, forecasts, module, rounds_of, stopper_of
):
    given = stopper_of(40)
    rounds = rounds_of([stopper_of(3), given, module.ETA(given, **options)])
    assert forecasts[1].stop.quantile(0) > 40
    assert (recorded_events()[-1].outcome, forecasts[-1].stop.estimate) == ("finished", rounds)


def test_xgboost_cross_validation(options, forecasts):
    eta, data = for_xgboost.ETA(**options), xgboost.DMatrix(*TRAINING)
    scores = xgboost.cv({}, data, 900, early_stopping_rounds=4, callbacks=[eta], as_pandas=False)
    assert_stopped_at(forecasts, len(scores["test-rmse-mean"]) + 4)


@pytest.mark.parametrize(
    ("rule", "parameters"),
    [
        ({}, {}),
        ({}, {"metric": ["binary_logloss", "binary_error"]}),
        ({"first_metric_only": True}, {"metric": ["auc", "binary_error"]}),
        ({"min_delta": [0.0, 0.02]}, {"metric": ["auc", "binary_logloss"]}),
        (None, {"early_stopping_rounds": 4}),
    ],
)
def test_lightgbm_stops_where_it_is_forecast_to(options, forecasts, rule, parameters):
    stoppers = [] if rule is None else [lightgbm.early_stopping(6, verbose=False, **rule)]
    rounds = lightgbm_rounds([for_lightgbm.ETA(**options), *stoppers], **parameters)
    assert_stopped_at(forecasts, rounds)


@pytest.mark.filterwarnings("ignore:.*dart")
def test_dart_never_stops_early(options, forecasts):
    callbacks = [for_lightgbm.ETA(**options), lightgbm.early_stopping(1, min_delta=9.0)]
    assert lightgbm_rounds(callbacks, 12, boosting="dart") == 12
    assert {forecast.stop.quantile(0) for forecast in forecasts} == {12}


@pytest.mark.parametrize("first_metric_only", [False, True])
def test_lightgbm_cross_validation(options, forecasts, first_metric_only):
    stopper = lightgbm.early_stopping(5, first_metric_only, verbose=False)
    keywords = {"callbacks": [stopper, for_lightgbm.ETA(**options)], "eval_train_metric": True}
    scores = lightgbm.cv(QUIET, lightgbm.Dataset(*TRAINING), 900, **keywords)
    held_out = scores["valid binary_logloss-mean"]
    assert_stopped_at(forecasts, len(held_out) + 5)
    values = recorded_values()
    assert values[:-5] == held_out


@settings(max_examples=40)
@given(series, patiences, min_deltas, modes)
def test_the_end_is_known_on_any_series(values, patience, min_delta, mode):
    """A forecast that is certain at the real stopper's last round has applied the same rule."""
    for framework in ("xgboost", "lightgbm"):
        forecasts, is_max, doubled = [], mode == "max", iter([it for it in values for _ in "ab"])
        options = {"on_forecast": forecasts.append, "display": False, "record": False}
        if framework == "xgboost":
            stopper = xgboost.callback.EarlyStopping(
                rounds=patience, maximize=is_max, min_delta=min_delta
            )
            callbacks = [stopper, for_xgboost.ETA(**options)]
            metric = lambda *_, scores=doubled: ("given", next(scores))  # noqa: E731
            rounds = xgboost_rounds(callbacks, len(values), custom_metric=metric)
        else:
            stopper = lightgbm.early_stopping(patience, verbose=False, min_delta=float(min_delta))
            callbacks = [stopper, for_lightgbm.ETA(**options)]
            metric = lambda *_, scores=doubled, up=is_max: ("given", next(scores), up)  # noqa: E731
            rounds = lightgbm_rounds(callbacks, len(values), metric, metric="None")
        assert_stopped_at(forecasts, rounds)


def test_fast_rounds_are_all_recorded_in_few_lines():
    lightgbm_rounds([for_lightgbm.ETA(display=False)], 3000, num_leaves=2)
    assert len(recorded_values()) == 3000
    assert journal_paths()[0].read_text().count("\n") < 100


@BOTH
def test_a_fast_round_makes_few_calls_of_ours(clock, module, rounds_of, stopper_of):
    """Calls are counted, since times would differ from machine to machine."""
    folder, calls = str(Path(module.__file__).parents[1]), []

    def count(frame, event, _):
        if event == "call" and frame.f_code.co_filename.startswith(folder):
            calls.append(None)

    def calls_in(rounds):
        calls.clear()
        eta = module.ETA(clock=clock, display=False, record=False)
        sys.setprofile(count)
        try:
            assert rounds_of([eta], rounds) == rounds
        finally:
            sys.setprofile(None)
        return len(calls)

    calls_in(3)  # the first run loads what the others share
    assert (calls_in(400) - calls_in(100)) / 300 < 3.5  # the hooks, and the clock's guard
