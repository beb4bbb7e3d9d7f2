from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from rig import (
    assert_named_the_stop,
    digits,
    min_deltas,
    modes,
    patiences,
    scalars,
    series,
    stop_check,
)
from transformers import (
    EarlyStoppingCallback,
    Trainer,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from traineta import Patience
from traineta.integrations.transformers import ETA

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = [{"image": image, "labels": label} for image, label in zip(*digits(), strict=True)]


class Net(torch.nn.Sequential):
    def __init__(self):
        torch.manual_seed(0)
        super().__init__(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10))

    def forward(self, image, labels):
        return {"loss": torch.nn.functional.cross_entropy(super().forward(image), labels)}


@pytest.fixture
def train(tmp_path):
    def train(callbacks, checkpoint=None, evaluation=ROWS[200:], **keywords):
        settings = {"num_train_epochs": 200, "learning_rate": 0.03, "lr_scheduler_type": "constant"}
        settings |= {"per_device_train_batch_size": 20, "per_device_eval_batch_size": 50}
        settings |= {"eval_strategy": "epoch", "save_strategy": "no", "report_to": []}
        settings |= {"metric_for_best_model": "loss", "disable_tqdm": True, "use_cpu": True}
        arguments = TrainingArguments(tmp_path, **settings | keywords)
        data = {"train_dataset": ROWS[:200], "eval_dataset": evaluation}
        trainer = Trainer(Net(), arguments, callbacks=callbacks, **data)
        trainer.train(checkpoint and str(tmp_path / checkpoint))
        return trainer

    return train


def restored_checks(trainer, metric="eval_loss"):
    return len({log["step"] for log in trainer.state.log_history if metric in log} - {0})


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"eval_strategy": "steps", "eval_steps": 7, "gradient_accumulation_steps": 3},
        {"eval_on_start": True},
    ],
    ids=str,
)
def test_it_names_the_stoppers_stop(train, settings):
    stopper, seen = EarlyStoppingCallback(3, 0.01), []
    trainer = train([ETA(stopper, on_forecast=seen.append), stopper], **settings)
    assert trainer.state.global_step < trainer.state.max_steps
    assert_named_the_stop(seen, restored_checks(trainer))


def test_several_evaluation_sets_make_one_check(train):
    seen, sets = [], {"a": ROWS[200:250], "b": ROWS[250:], "c": ROWS[:50]}
    callbacks = [EarlyStoppingCallback(2), ETA(on_forecast=seen.append)]
    trainer = train(callbacks, evaluation=sets, metric_for_best_model="b_loss")
    assert_named_the_stop(seen, restored_checks(trainer, "eval_b_loss"))


@pytest.mark.parametrize("restores", [True, False])
@pytest.mark.parametrize("strategy", ["epoch", "steps"])
def test_it_names_the_stop_after_a_resume(train, restores, strategy):
    settings = {"eval_strategy": strategy, "save_strategy": strategy}
    settings |= {"eval_steps": 7, "save_steps": 7}
    whole = train([EarlyStoppingCallback(4, 0.05)], **settings).state.global_step
    step = whole - 2 * (7 if strategy == "steps" else 10)
    stopper, seen = EarlyStoppingCallback(4, 0.05), []
    settings["restore_callback_states_from_checkpoint"] = restores
    callbacks = [stopper, ETA(stopper, on_forecast=seen.append)]
    trainer = train(callbacks, f"checkpoint-{step}", **settings)
    assert (trainer.state.global_step == whole) == restores
    assert_named_the_stop(seen, restored_checks(trainer))


@pytest.mark.parametrize("settings", [{}, {"eval_strategy": "steps", "eval_steps": 7}], ids=str)
def test_with_no_stopper_the_plan_is_known_from_the_first_step(train, settings):
    seen = []
    trainer = train([ETA(on_forecast=seen.append)], max_steps=25, **settings)
    assert {forecast.stop.estimate for forecast in seen} == {restored_checks(trainer)}


def test_loggers_get_the_forecast_and_metrics_stay_as_they_were(train, tmp_path):
    trainer = train([ETA()], num_train_epochs=2, report_to=["tensorboard"], disable_tqdm=False)
    [events] = tmp_path.rglob("events.*")
    assert {"train/eta_s", "train/eta_high_s"} <= scalars(events)
    assert any("eta_s" in log for log in trainer.state.log_history)
    assert not any(key.startswith("eta") for key in trainer.evaluate())


@given(series, patiences, min_deltas, modes)
def test_the_ratchet_rule_is_that_of_transformers(values, patience, min_delta, mode):
    arguments = SimpleNamespace(
        metric_for_best_model="loss", greater_is_better=mode == "max", save_strategy="no"
    )
    trainer = SimpleNamespace(args=arguments, state=TrainerState())
    stopper, control, theirs = EarlyStoppingCallback(patience, min_delta), TrainerControl(), None
    for check, value in enumerate(values, start=1):
        stopper.on_evaluate(arguments, trainer.state, control, {"eval_loss": value})
        Trainer._determine_best_metric(trainer, {"eval_loss": value}, None)
        theirs = theirs or (check if control.should_training_stop else None)
    assert stop_check(Patience(patience, min_delta, mode, "ratchet"), values) == theirs
