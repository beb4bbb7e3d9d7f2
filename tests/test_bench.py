"""The scoring of `make bench`, on runs whose answers can be worked out by hand."""

import importlib.util
import math
from pathlib import Path

import pytest

PATH = Path(__file__).parents[1] / "benchmarks" / "bench.py"
SPEC = importlib.util.spec_from_file_location("bench", PATH)
bench = importlib.util.module_from_spec(SPEC)
SPEC.loader.exec_module(bench)

FIT = bench.Training("a fit", "start", "end", r"loss (?P<value>\S+)", cap=100, patience=5)
FOLDS = FIT._replace(part_end_line="fold", parts=6, parts_per_turn=2)


def run_of(values, part_ends_s=(), forecasts=()):
    """A run with an epoch every two seconds."""
    progress = [bench.Progress(2 * done, done, value) for done, value in enumerate(values, 1)]
    return bench.Run(2 * len(values), progress, list(part_ends_s), list(forecasts))


def stopped_fit(forecasts=()):
    """It gains for 15 epochs and waits for 5, which takes 40 s."""
    return run_of([*range(15, 0, -1), *[9] * 5], forecasts=forecasts)


def six_folds():
    """Each gains for 3 epochs and waits for 5, which takes 16 s."""
    return run_of([3, 2, 1, 4, 4, 4, 4, 4] * 6, part_ends_s=range(16, 97, 16))


def test_a_recording_is_timed_from_the_first_line_to_the_last():
    lines = [(3, "importing"), (10, "start"), (12, "loss 0.5"), (14, "loss 0.4"), (15, "end")]
    rows = [(9, {"remaining": None}), (13, {"remaining": {"estimate": 4, "low": 1, "high": 9}})]
    assert bench.read_run(FIT, lines, rows) == (
        5,
        [(2, 1, 0.5), (4, 2, 0.4)],
        [],
        [(-1, None, None, None), (3, 4, 1, 9)],
    )


def test_a_recording_that_lacks_parts_is_refused():
    lines = [(0, "start"), (1, "loss 0.5"), (1, "fold"), (2, "end")]
    with pytest.raises(ValueError, match="1 parts, not 6"):
        bench.read_run(FOLDS, lines, [])


@pytest.mark.parametrize(
    ("forecaster", "now_s", "left_s"),
    [
        (bench.by_tqdm, 1, None),
        (bench.by_tqdm, 21, 179),
        (bench.by_cap, 1, None),
        (bench.by_cap, 21, 179),
        (bench.by_countdown, 21, 9),
        (bench.by_countdown, 35, 5),
        (bench.by_mean_part, 21, None),
    ],
)
def test_the_rivals_of_one_fit(forecaster, now_s, left_s):
    assert forecaster(FIT, stopped_fit().until(now_s)) == pytest.approx(left_s)


@pytest.mark.parametrize(
    ("forecaster", "now_s", "left_s"),
    [
        (bench.by_tqdm, 31, None),
        (bench.by_tqdm, 50, 46),
        (bench.by_cap, 20, 996),
        (bench.by_countdown, 10, 86),
        (bench.by_countdown, 17, 75),
        (bench.by_countdown, 26, 70),
        (bench.by_mean_part, 15, None),
        (bench.by_mean_part, 20, 76),
    ],
)
def test_the_rivals_of_folds(forecaster, now_s, left_s):
    assert forecaster(FOLDS, six_folds().until(now_s)) == pytest.approx(left_s)


def test_a_forecast_counts_down_until_the_next_and_is_not_seen_before_it_is_made():
    run = stopped_fit([bench.Shown(5, 30, 20, 40), bench.Shown(9), bench.Shown(20, 7, 6, 8)])
    estimates = [bench.by_traineta(FIT, run.until(now_s)) for now_s in (4, 8, 19, 39)]
    assert estimates == [None, 27, None, 0]


@pytest.mark.parametrize(("silent_moments", "error"), [(0, 0.2), (9, 0.2), (10, math.inf)])
def test_no_forecast_is_a_miss(silent_moments, error):
    times_s = range(2 + 2 * silent_moments, 40, 2)
    run = stopped_fit(bench.Shown(at_s, 1.2 * (40 - at_s), 0, 99) for at_s in times_s)
    share = 1 - silent_moments / 19
    assert bench.score(bench.by_traineta, FIT, [run]) == pytest.approx((error, share))
    assert bench.held_share([run]) == pytest.approx(share)


def test_a_row_names_the_best_rival():
    # An end that is 10 s late is 21% off at half time, and within a quarter while 40 s are left.
    # tqdm shows nothing for 32 s of the 96, and is right from then on.
    run = six_folds()._replace(forecasts=[bench.Shown(0, 106, 90, 120)])
    row = bench.table_row(FOLDS._replace(patience=None), [run])
    assert row == "| a fit | 21% (58%) | 0% (68%) | 0% (84%), mean part | 100% |"
