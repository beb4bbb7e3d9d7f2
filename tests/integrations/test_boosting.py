import pickle

import lightgbm
import pytest
import xgboost
from hypothesis import given, settings
from rig import digits, journal_paths, min_deltas, modes, patiences, recorded_events, series

from traineta.core import events
from traineta.integrations import lightgbm as for_lightgbm
from traineta.integrations import xgboost as for_xgboost

IMAGES, LABELS = digits(600)
TRAINING, HELD_OUT = (IMAGES[:300], LABELS[:300] % 2), (IMAGES[300:], LABELS[300:] % 2)
QUIET = {"objective": "binary", "verbose": -1, "num_threads": 1}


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


def xgboost_rounds(callbacks, rounds=2000, **keywords):
    training, held_out = xgboost.DMatrix(*TRAINING), xgboost.DMatrix(*HELD_OUT)
    parameters = {"objective": "binary:logistic", "eval_metric": ["auc", "logloss"], "nthread": 1}
    keywords |= {"evals": [(training, "train"), (held_out, "held")], "verbose_eval": False}
    model = xgboost.train(parameters, training, rounds, callbacks=callbacks, **keywords)
    return model.num_boosted_rounds()


def lightgbm_rounds(callbacks, rounds=2000, feval=None, **parameters):
    training, scores = lightgbm.Dataset(*TRAINING), {}
    callbacks = [*callbacks, lightgbm.record_evaluation(scores)]
    sets = [training, lightgbm.Dataset(*HELD_OUT)]
    lightgbm.train(QUIET | parameters, training, rounds, sets, feval=feval, callbacks=callbacks)
    return len(next(iter(scores["valid_1"].values())))


@pytest.mark.parametrize(
    "rule", [{}, {"metric_name": "auc"}, {"data_name": "train", "min_delta": 0.01}]
)
@pytest.mark.parametrize("order", [1, -1])
def test_xgboost_stops_where_it_is_forecast_to(options, forecasts, rule, order):
    callbacks = [xgboost.callback.EarlyStopping(rounds=6, **rule), for_xgboost.ETA(**options)]
    assert_stopped_at(forecasts, xgboost_rounds(callbacks[::order]))


def test_xgboost_through_scikit_learn_and_a_pickle(options, forecasts):
    eta = for_xgboost.ETA(**options)
    model = xgboost.XGBClassifier(n_estimators=900, early_stopping_rounds=5, callbacks=[eta])
    model.fit(*TRAINING, eval_set=[HELD_OUT], verbose=False)
    assert_stopped_at(forecasts, model.best_iteration + 6)
    assert max(forecast.stop.quantile(1) for forecast in forecasts) <= 900

    model = xgboost.XGBClassifier(n_estimators=7, callbacks=[for_xgboost.ETA(display=False)])
    copy = pickle.loads(pickle.dumps(model.fit(*TRAINING)))
    assert copy.fit(*TRAINING).callbacks[0].forecast().stop.estimate == 7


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


def test_lightgbm_through_scikit_learn_and_cross_validation(options, forecasts):
    callbacks = [lightgbm.early_stopping(5, verbose=False), for_lightgbm.ETA(**options)]
    model = lightgbm.LGBMClassifier(n_estimators=900, verbose=-1)
    model.fit(*TRAINING, eval_set=[HELD_OUT], callbacks=callbacks)
    assert_stopped_at(forecasts, model.best_iteration_ + 5)
    forecasts.clear()
    scores = lightgbm.cv(QUIET, lightgbm.Dataset(*TRAINING), 900, callbacks=callbacks)
    assert_stopped_at(forecasts, len(scores["valid binary_logloss-mean"]) + 5)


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
    assert sum(len(events.values_in(event)) for event in recorded_events()) == 3000
    assert journal_paths()[0].read_text().count("\n") < 100
