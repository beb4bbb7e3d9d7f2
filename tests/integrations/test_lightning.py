import copy
import pickle
from datetime import timedelta

import lightning.pytorch
import pytest
import pytorch_lightning
import torch
from hypothesis import given
from rig import (
    assert_named_the_stop,
    digits,
    min_deltas,
    modes,
    patiences,
    recorded_events,
    scalars,
    series,
    stop_check,
)
from torch.utils.data import DataLoader, TensorDataset

from traineta import Patience
from traineta.integrations.lightning import ETA

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

DATA = TensorDataset(*map(torch.tensor, digits()))
TRAINING = DataLoader(TensorDataset(*DATA[:200]), batch_size=20)
VALIDATION = DataLoader(TensorDataset(*DATA[200:]), batch_size=50)
EarlyStopping = lightning.pytorch.callbacks.EarlyStopping


def fit(callbacks, package=lightning.pytorch, checkpoint=None, fails_at=None, **keywords):
    """Gives the trainer, and how many validations there were."""
    validations = []

    class Net(package.LightningModule):
        def __init__(self):
            super().__init__()
            layers = torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10)
            self.layers = torch.nn.Sequential(*layers)

        def training_step(self, batch):
            if self.global_step == fails_at:
                raise KeyError
            return torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

        def validation_step(self, batch):
            self.log("val_loss", self.training_step(batch))

        def on_validation_end(self):
            if not self.trainer.sanity_checking:
                validations.append(self.global_step)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.03)

    torch.manual_seed(0)
    settings = {"max_epochs": 200, "logger": False, "enable_progress_bar": False}
    settings |= {"enable_checkpointing": False, "enable_model_summary": False, "accelerator": "cpu"}
    trainer = package.Trainer(callbacks=callbacks, **settings | keywords)
    trainer.fit(Net(), TRAINING, VALIDATION, ckpt_path=checkpoint)
    return trainer, len(validations)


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


def test_loggers_get_the_forecast_beside_the_bar(tmp_path):
    logger = lightning.pytorch.loggers.TensorBoardLogger(tmp_path)
    fit([ETA()], max_epochs=2, logger=logger, enable_progress_bar=True)
    assert {"eta_s", "eta_low_s", "eta_high_s", "eta_stop"} <= scalars(logger.log_dir)


def test_an_exception_is_recorded_and_the_callback_can_be_pickled():
    eta = pickle.loads(pickle.dumps(ETA()))
    with pytest.raises(KeyError):
        fit([eta], fails_at=13)
    assert (recorded_events()[-1].outcome, recorded_events()[-1].error) == ("failed", "KeyError")
    assert copy.copy(eta).forecast().reason == "Training has not begun."


@given(series, patiences, min_deltas, modes)
def test_the_anchor_rule_is_that_of_lightning(values, patience, min_delta, mode):
    stopper = EarlyStopping("val_loss", min_delta, patience, mode=mode)
    verdicts = (stopper._evaluate_stopping_criteria(torch.tensor(value))[0] for value in values)
    theirs = next((check for check, stops in enumerate(verdicts, start=1) if stops), None)
    assert stop_check(Patience(patience, min_delta, mode), values) == theirs
