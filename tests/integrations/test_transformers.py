import functools
from types import SimpleNamespace

import pytest
from hypothesis import given
from integrations.rigs.transformers import ROWS, checks_of, fit
from rig import (
    assert_named_the_stop,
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
    TrainerCallback,
    TrainerControl,
    TrainerState,
)

from traineta import Patience
from traineta.integrations.transformers import ETA

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.framework]


@pytest.fixture
def train(tmp_path):
    return functools.partial(fit, tmp_path)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"eval_strategy": "steps", "eval_steps": 7, "gradient_accumulation_steps": 3},
        {"eval_on_start": True},
        {"eval_strategy": "steps", "eval_steps": 7, "eval_delay": 50},
        {"eval_delay": 4},
    ],
    ids=str,
)
def test_it_names_the_stoppers_stop(train, settings):
    stopper, seen = EarlyStoppingCallback(3, 0.01), []
    trainer = train([ETA(stopper, on_forecast=seen.append), stopper], **settings)
    assert trainer.state.global_step < trainer.state.max_steps
    assert_named_the_stop(seen, checks_of(trainer))


def test_several_evaluation_sets_make_one_check(train):
    seen, sets = [], {"a": ROWS[200:250], "b": ROWS[250:], "c": ROWS[:50]}
    callbacks = [EarlyStoppingCallback(2), ETA(on_forecast=seen.append)]
    trainer = train(callbacks, evaluation=sets, metric_for_best_model="b_loss")
    assert_named_the_stop(seen, checks_of(trainer, "eval_b_loss"))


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
    assert_named_the_stop(seen, checks_of(trainer))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"eval_delay": 1.5},
        {"eval_strategy": "steps", "eval_steps": 7},  # only Transformers 5 evaluates at the cap
        {"eval_strategy": "steps", "eval_steps": 7, "eval_delay": 14},
    ],
    ids=str,
)
def test_with_no_stopper_the_plan_is_known_from_the_first_step(train, settings):
    seen = []
    trainer = train([ETA(on_forecast=seen.append)], max_steps=25, **settings)
    assert {forecast.stop.estimate for forecast in seen} == {checks_of(trainer)}


@pytest.mark.parametrize(
    "settings",
    [{"eval_strategy": "steps", "eval_steps": 10, "eval_delay": 150}, {"eval_delay": 15}],
)
def test_the_steps_before_the_first_evaluation_count(train, settings):
    fractions = {}

    class Asking(ETA):
        def on_step_begin(self, args, state, control, **parts):
            super().on_step_begin(args, state, control, **parts)
            if state.global_step in (15, 145):
                fractions[state.global_step] = self.forecast().fraction

    train([Asking(), EarlyStoppingCallback(3)], **settings)
    assert 0.02 < fractions[15] <= 15 / 180  # it cannot stop before step 180
    assert 0.2 < fractions[145] <= 145 / 180


def test_loggers_get_the_forecast_and_metrics_stay_as_they_were(train, tmp_path):
    trainer = train([ETA()], num_train_epochs=2, report_to=["tensorboard"], disable_tqdm=False)
    [events] = tmp_path.rglob("events.*")
    assert {"train/eta_s", "train/eta_high_s"} <= scalars(events)
    assert any("eta_s" in log for log in trainer.state.log_history)
    assert not any("eta_s" in log and "eval_loss" in log for log in trainer.state.log_history)
    assert not any(key.startswith("eta") for key in trainer.evaluate())


@given(series, patiences, min_deltas, modes)
def test_the_ratchet_rule_is_that_of_transformers(values, patience, min_delta, mode):
    arguments = SimpleNamespace(
        metric_for_best_model="loss", greater_is_better=mode == "max", save_strategy="no"
    )
    trainer = SimpleNamespace(
        args=arguments, state=TrainerState(), _get_output_dir=lambda trial: ""
    )
    stopper, control, theirs = EarlyStoppingCallback(patience, min_delta), TrainerControl(), None
    for check, value in enumerate(values, start=1):
        stopper.on_evaluate(arguments, trainer.state, control, {"eval_loss": value})
        Trainer._determine_best_metric(trainer, {"eval_loss": value}, None)
        theirs = theirs or (check if control.should_training_stop else None)
    assert stop_check(Patience(patience, min_delta, mode, "ratchet"), values) == theirs


def test_the_ceiling_of_trls_asynchronous_grpo_is_no_cap(train):
    """That trainer needs a vLLM server, so a callback of the same name stands in for its own."""

    class _EpochStopCallback(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_training_stop = state.global_step == 25

    seen = []
    train([ETA(on_forecast=seen.append), _EpochStopCallback()], max_steps=800)
    assert {forecast.remaining for forecast in seen[:-1]} == {None}
    assert "max_steps" in seen[-2].reason
