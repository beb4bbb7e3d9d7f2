import io
import math
import zipfile

import numpy as np
import pytest
from hypothesis import given, strategies
from rig import learning_curve, modes, reports, stop_check, tracker

from traineta import Patience
from traineta.forecast import model

kinds = strategies.sampled_from(["anchor", "ratchet", "window"])


def stop_after(values, rule=None, cap=300, **keywords):
    eta = tracker(max_epochs=cap, stop=rule or Patience(10), **keywords)
    for value in values:
        eta.report(value)
    return eta.forecast().stop


@pytest.mark.filterwarnings("error")
@given(
    strategies.lists(strategies.none() | strategies.floats(), max_size=40),
    strategies.integers(1, 300),
    strategies.sampled_from([0, 1e-3, 1e300]),
    modes,
    kinds,
    strategies.sampled_from([50, 1000, 10**6]),
)
def test_any_curve_has_a_forecast_from_the_floor_to_the_cap(
    values, patience, delta, mode, kind, cap
):
    rule = Patience(patience, delta, mode, kind)
    values = values[: stop_check(rule, values)]
    earliest = min(stop_check(rule, values + [math.nan] * (patience + 1)), cap)
    stop = stop_after(values, rule, cap)
    assert earliest <= stop.quantile(0) <= stop.estimate <= stop.quantile(1) <= cap


@pytest.mark.parametrize("scale", [1e-9, 1e9, -1])
def test_scale_does_not_matter_and_direction_little(scale):
    values = np.array(learning_curve(25))
    plain = stop_after(values, Patience(10, 1e-3))
    scaled = stop_after(
        values * scale, Patience(10, 1e-3 * abs(scale), "min" if scale > 0 else "max")
    )
    assert scaled.estimate == pytest.approx(plain.estimate, rel=0.01 if scale > 0 else 0.3)


def test_a_falling_curve_outlasts_a_flat_one_and_a_rising_one_stops():
    noise = np.random.default_rng(0).normal(0, 0.002, 40)
    falling, flat = np.linspace(1, 0.5, 40) + noise, np.maximum(np.linspace(1, -1, 40), 0.5) + noise
    assert (
        stop_after(falling, Patience(30)).estimate > 1.5 * stop_after(flat, Patience(30)).estimate
    )
    assert stop_after(np.exp(np.arange(6.0))).quantile(0.75) == 11


def test_it_gives_the_same_answer_every_time():
    assert stop_after(learning_curve(20)) == stop_after(learning_curve(20))


@pytest.mark.parametrize("keyword", ["lr", "train_loss"])
def test_it_reads_the_rate_and_the_training_loss(keyword):
    eta = tracker(max_epochs=300, stop=Patience(10))
    for check, value in enumerate(learning_curve(20)):
        eta.report(value, **{keyword: 0.7**check})
    assert eta.forecast().stop != stop_after(learning_curve(20))


def test_its_range_holds_on_curves_that_it_was_not_fitted_on(clock):
    held, widths = [], []
    for seed in range(40):
        values, rule = learning_curve(300, seed, best_at=20 + 2 * seed), Patience(10)
        truth, eta = stop_check(rule, values), tracker(clock, max_epochs=300, stop=rule)
        for value in values[:truth]:
            stop = eta.forecast().stop
            held.append(stop.quantile(0.1) <= truth <= stop.quantile(0.9))
            widths.append(stop.quantile(0.9) / stop.quantile(0.1))
            reports(eta, clock, [value])
    assert np.mean(held) > 0.75
    assert np.median(widths) < 4


def resaved(path, **changes):
    with np.load(model.SHIPPED) as arrays:
        np.savez(path, **{**arrays, **changes})


def bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("hazard_0.npy", bytes(model.LARGEST_BYTES + 1))


def one_array(path):
    np.save(content := io.BytesIO(), [1.0])
    path.write_bytes(content.getvalue())


def test_a_saved_model_forecasts_as_before(tmp_path):
    model.save(model.shipped(), tmp_path / "copy")
    assert stop_after([3, 2, 1], method=tmp_path / "copy") == stop_after([3, 2, 1])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: resaved(path, traineta_model=model.VERSION + 1), "newer"),
        (lambda path: resaved(path, hazard_0=np.zeros((5, 3, 96))), "damaged"),
        (lambda path: resaved(path, spread=np.full((2, 7), np.nan)), "finite"),
        (lambda path: resaved(path, spread=np.array([print], object)), "damaged"),
        (lambda path: np.savez(path, weights=[1.0]), "no traineta model"),
        (lambda path: path.write_bytes(model.SHIPPED.read_bytes()[:9999]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (one_array, "damaged"),
        (bomb, "64 MB"),
    ],
)
def test_a_bad_model_is_refused_at_construction(tmp_path, write, cause):
    write(tmp_path / "model.npz")
    with pytest.raises(ValueError, match=rf"model\.npz.*{cause}"):
        tracker(method=str(tmp_path / "model.npz"))


@pytest.mark.parametrize("keyword", ["lr", "train_loss"])
@pytest.mark.parametrize("at", [0, 20, 29])
def test_an_infinite_rate_or_training_loss_counts_as_nan_does(keyword, at):
    def stop_with(odd_one):
        eta = tracker(max_epochs=300, stop=Patience(10))
        for check, value in enumerate(learning_curve(30)):
            eta.report(value, **{keyword: odd_one if check == at else 0.95**check})
        return eta.forecast().stop

    assert stop_with(math.inf) == stop_with(-math.inf) == stop_with(math.nan)
