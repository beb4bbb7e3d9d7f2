import os
import signal
import sys
from datetime import timedelta

import lightning.pytorch
import pytest
import pytorch_lightning
import torch
from hypothesis import given
from integrations.rigs.lightning import fit, logged_rows
from rig import (
    assert_named_the_stop,
    min_deltas,
    modes,
    patiences,
    recorded_events,
    recorded_values,
    scalars,
    series,
    stop_check,
)

from traineta import Patience
from traineta.integrations.lightning import ETA

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning"),
    pytest.mark.framework,
]

EarlyStopping = lightning.pytorch.callbacks.EarlyStopping


@pytest.mark.parametrize("package", [lightning.pytorch, pytorch_lightning])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"val_check_interval": 3},
        {"check_val_every_n_epoch": 2},
        {"val_check_interval": 7, "check_val_every_n_epoch": None},
        {"min_epochs": 25},
    ],
    ids=str,
)
def test_it_names_the_stoppers_stop(package, settings):
    seen = []
    stopper = package.callbacks.EarlyStopping("val_loss", min_delta=0.01, patience=3)
    trainer, checks = fit([ETA(on_forecast=seen.append), stopper], package, **settings)
    assert trainer.current_epoch < 200
    assert_named_the_stop(seen, checks)


@pytest.mark.parametrize(
    "settings",
    [
        {"max_epochs": 3},
        {"max_epochs": 3, "val_check_interval": 0.3},
        {"max_epochs": -1, "max_steps": 12, "accumulate_grad_batches": 3},
        {"max_epochs": 4, "limit_train_batches": 5, "check_val_every_n_epoch": 2},
    ],
    ids=str,
)
def test_with_no_stopper_the_plan_is_known_from_the_first_step(settings):
    seen = []
    _, checks = fit([ETA(on_forecast=seen.append)], **settings)
    assert {forecast.stop.estimate for forecast in seen} == {checks}
    assert seen[-2].fraction > 0.95


@pytest.mark.parametrize("saved_with_eta", [True, False])
@pytest.mark.parametrize("saving", [{}, {"every_n_train_steps": 43}], ids=["epoch", "mid-epoch"])
def test_it_names_the_stop_after_a_resume(tmp_path, saved_with_eta, saving):
    saver, seen = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, **saving), []
    first = [EarlyStopping("val_loss", 0.05, 4), saver, *[ETA()] * saved_with_eta]
    fit(first, max_epochs=5, enable_checkpointing=True)
    second = [EarlyStopping("val_loss", 0.05, 4), ETA(on_forecast=seen.append)]
    trainer, _ = fit(second, checkpoint=saver.best_model_path)
    assert seen[0].fraction > 0.02
    assert_named_the_stop(seen, trainer.current_epoch)


def test_max_time_caps_the_forecast():
    seen = []
    fit([ETA(on_forecast=seen.append)], max_epochs=10**6, max_time=timedelta(seconds=1))
    assert all(forecast.remaining.quantile(1) <= 1 for forecast in seen)
    assert "time is up" in seen[0].reason


def test_min_epochs_outlast_max_time():
    seen = []
    trainer, _ = fit([ETA(on_forecast=seen.append)], min_epochs=5, max_time=timedelta(0))
    assert trainer.current_epoch == 5
    left = [forecast.remaining.estimate for forecast in seen]
    assert left[len(left) // 2] > left[-2] == 0


def test_loggers_get_the_forecast_beside_the_bar(tmp_path):
    logger = lightning.pytorch.loggers.TensorBoardLogger(tmp_path)
    fit([ETA()], max_epochs=2, logger=logger, enable_progress_bar=True)
    assert {"eta_s", "eta_low_s", "eta_high_s", "eta_stop"} <= scalars(logger.log_dir)


@pytest.mark.parametrize("settings", [{}, {"val_check_interval": 4}], ids=str)
def test_the_figures_are_logged_at_lightnings_own_step(tmp_path, settings):
    logger = lightning.pytorch.loggers.CSVLogger(tmp_path)
    callbacks = [ETA(), EarlyStopping("val_loss", patience=9)]
    fit(callbacks, max_epochs=3, accumulate_grad_batches=3, logger=logger, **settings)
    rows = logged_rows(logger)
    steps = [int(row["step"]) for row in rows]
    assert steps == sorted(steps)
    theirs, ours = ({row["step"] for row in rows if key in row} for key in ("val_loss", "eta_stop"))
    assert theirs <= ours


def test_a_metric_that_is_logged_at_the_epochs_end_is_not_late(tmp_path):
    curve, seen = [5.0, 4.0, 3.0, 2.0, 3.0, 3.0, 3.0], []
    saver = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path)
    fit(
        [ETA(on_forecast=seen.append), EarlyStopping("score", patience=3), saver],
        at_epoch_end=lambda module: module.log("score", curve[module.current_epoch]),
        enable_checkpointing=True,
    )
    assert recorded_values() == curve
    assert torch.load(saver.best_model_path)["callbacks"]["ETA"]["values"] == curve
    assert_named_the_stop(seen, 7)


@pytest.mark.parametrize(
    ("end", "outcome", "error"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGTERM), "interrupted", "SIGTERMException"),
        (sys.exit, "interrupted", "SystemExit"),
        (lambda: {}["key"], "failed", "KeyError"),
    ],
)
def test_a_run_that_is_cut_short_has_not_finished(end, outcome, error):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises((SystemExit, KeyError)):
        fit(
            [ETA(), EarlyStopping("val_loss", patience=50)],
            at_epoch_end=lambda module: module.current_epoch == 2 and end(),
        )
    signal.signal(signal.SIGTERM, handler)
    assert (recorded_events()[-1].outcome, recorded_events()[-1].error) == (outcome, error)


@given(series, patiences, min_deltas, modes)
def test_the_anchor_rule_is_that_of_lightning(values, patience, min_delta, mode):
    stopper = EarlyStopping("val_loss", min_delta, patience, mode=mode)
    verdicts = (stopper._evaluate_stopping_criteria(torch.tensor(value))[0] for value in values)
    theirs = next((check for check, stops in enumerate(verdicts, start=1) if stops), None)
    assert stop_check(Patience(patience, min_delta, mode), values) == theirs


def test_the_reason_names_a_threshold_that_may_end_the_run_sooner():
    seen = []
    fit([ETA(on_forecast=seen.append), EarlyStopping("val_loss", stopping_threshold=0.8)])
    assert "Its stopping_threshold may end it sooner" in seen[-2].reason
