import numpy as np
import pytest

from traineta import Patience
from traineta.forecast.fitting.cases import Case, draw_moments
from traineta.forecast.fitting.corpus import CorpusRun, MetricSeries
from traineta.forecast.fitting.descent import Hyperparameters, TrainingRows, fit_ensemble
from traineta.forecast.stopping.hazard import HazardBins


def test_a_known_hazard_is_recovered_from_censored_runs():
    random, count = np.random.default_rng(0), 20_000
    group = random.integers(2, size=(count, 1))
    stops = random.exponential(np.where(group, 1 / 0.2, 1 / 0.8))
    ends, bins = random.uniform(0, 4, (count, 1)), np.arange(3)
    observed = (ends - bins).clip(0, 1)
    is_seen = stops < ends
    outcomes = np.where(is_seen & (bins == stops // 1), -observed, observed)
    outcomes[is_seen & (bins > stops)] = 0
    table = TrainingRows(*(array.astype(np.float32) for array in (group, outcomes, 0 * group)))
    ensemble = fit_ensemble(table, Hyperparameters((8,), 2, 1500, dropout=0, input_noise=0), random)
    hazards = np.logaddexp(0, ensemble(np.array([[0.0], [1.0]])))
    assert hazards == pytest.approx(np.array([[0.8] * 3, [0.2] * 3]), rel=0.15)


def moments(values):
    nothing, series = (
        np.full(len(values), np.nan),
        MetricSeries("loss", "min", np.array(values, float)),
    )
    case = Case(
        CorpusRun("a", 0, (series,), None, nothing, nothing, nothing), series, Patience(5), None
    )
    return draw_moments(case, np.random.default_rng(0))


def test_an_outcome_marks_the_bin_that_gives_the_stop_back():
    for moment in moments([abs(check - 55) for check in range(1, 100)]):
        logits = np.where(moment.outcome < 0, 30.0, -30.0)
        early, late = HazardBins.for_curve(moment.curve).stops_at(
            np.array([1e-9, 1 - 1e-13]), logits
        )
        assert early <= 60 <= late < 1.4 * early


def test_a_log_that_ends_before_its_stop_is_kept_with_no_stop():
    outcomes = [moment.outcome for moment in moments(range(100, 0, -1))]
    assert len(outcomes) >= 5
    assert all(outcome[0] == 1 and outcome.min() == 0 for outcome in outcomes)
