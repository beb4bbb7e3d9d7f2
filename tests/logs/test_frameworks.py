"""Each log is written by the real framework."""

import contextlib

import pytest
import torch
from rig import digits, gist, watched

pytestmark = pytest.mark.framework


IMAGES, LABELS = digits()
TRAINING, HELD_OUT = (IMAGES[:200], LABELS[:200] % 2), (IMAGES[200:], LABELS[200:] % 2)


@contextlib.contextmanager
def printing_to(path):
    with path.open("w") as file, contextlib.redirect_stdout(file):
        print("Loading modules: cuda/12.1\nhost: node17")
        yield


@pytest.mark.parametrize("verbose", [1, 2])
def test_keras_csv_console_and_tensorboard(tmp_path, verbose):
    import keras

    model = keras.Sequential([keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.1), "binary_crossentropy", metrics=["accuracy"])
    callbacks = [
        keras.callbacks.EarlyStopping(patience=2, min_delta=0.05, verbose=1),
        keras.callbacks.CSVLogger(tmp_path / "log.csv"),
        keras.callbacks.TensorBoard(tmp_path / "board"),
    ]
    with printing_to(tmp_path / "slurm-123.out"):
        settings = {"epochs": 90, "verbose": verbose, "callbacks": callbacks}
        losses = model.fit(*TRAINING, validation_data=HELD_OUT, **settings).history["val_loss"]
    last = pytest.approx(losses[-1], abs=1e-4)
    assert gist(tmp_path / "log.csv") == (len(losses), "val_loss", last)
    assert gist(tmp_path / "board") == (len(losses), "validation/epoch_loss", last)
    assert gist(tmp_path / "slurm-123.out") == (len(losses), "val_loss", last)
    facts = watched(tmp_path / "slurm-123.out")
    assert (facts["max_checks"], facts["state"]) == (90, "finished")


def test_lightning_csv_and_tensorboard_with_a_later_validation(tmp_path):
    import lightning
    from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(64, 2)

        def logged(self, name, batch):
            self.log(
                name, loss := torch.nn.functional.cross_entropy(self.layer(batch[0]), batch[1])
            )
            return loss

        def training_step(self, batch):
            return self.logged("train_loss", batch)

        def validation_step(self, batch):
            self.logged("val_loss", batch)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    loaders = [
        torch.utils.data.DataLoader([*zip(*it, strict=True)], 20) for it in (TRAINING, HELD_OUT)
    ]
    loggers = [CSVLogger(tmp_path / "csv"), TensorBoardLogger(tmp_path / "board")]
    trainer = lightning.Trainer(
        max_epochs=4, logger=loggers, log_every_n_steps=3, enable_checkpointing=False
    )
    trainer.fit(model := Model(), *loaders)
    last = pytest.approx(trainer.callback_metrics["val_loss"].item())
    trainer.validate(model, loaders[0])
    assert gist(tmp_path / "csv") == gist(tmp_path / "board") == (4, "val_loss", last)


def test_transformers_checkpoints_state_the_rule(tmp_path):
    import transformers

    class Model(torch.nn.Linear):
        def forward(self, pixels, labels):
            return {"loss": torch.nn.functional.cross_entropy(super().forward(pixels), labels)}

    class Peek(transformers.TrainerCallback):
        def on_save(self, *_, **__):
            seen.append(watched(tmp_path))

    rows = [{"pixels": pixels, "labels": label} for pixels, label in zip(*TRAINING, strict=True)]
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=1000, eval_strategy="steps", eval_steps=10, save_steps=10,
        learning_rate=0.1, load_best_model_at_end=True, save_total_limit=2,
    )  # fmt: skip
    seen, callbacks = [], [transformers.EarlyStoppingCallback(3, 0.02), Peek()]
    data = {"train_dataset": rows[:150], "eval_dataset": rows[150:]}
    trainer = transformers.Trainer(Model(64, 2), arguments, callbacks=callbacks, **data)
    trainer.train()
    checks = trainer.state.global_step // 10
    assert [facts["checks"] for facts in seen] == list(range(1, checks + 1))
    assert [facts["state"] for facts in seen] == ["running"] * (checks - 1) + ["finished"]
    assert {(it["metric"], it["patience"], it["max_checks"]) for it in seen} == {
        ("eval_loss", 3, 100)
    }


def test_xgboost_console(tmp_path):
    import xgboost

    model = xgboost.XGBClassifier(n_estimators=30, eval_metric=["logloss", "auc"])
    with printing_to(tmp_path / "job.out"):
        scores = model.fit(*TRAINING, eval_set=[TRAINING, HELD_OUT]).evals_result()["validation_1"]
    last = pytest.approx(scores["auc"][-1], abs=1e-5)
    assert gist(tmp_path / "job.out") == (30, "validation_1-auc", last)
    assert watched(tmp_path / "job.out")["mode"] == "max"


def test_lightgbm_console(tmp_path):
    import lightgbm

    callbacks = [lightgbm.early_stopping(7), lightgbm.log_evaluation()]
    training = lightgbm.Dataset(*TRAINING)
    sets, scores = [training, lightgbm.Dataset(*HELD_OUT)], {}
    callbacks.append(lightgbm.record_evaluation(scores))
    with printing_to(tmp_path / "job.out"):
        lightgbm.train({"objective": "binary"}, training, 5000, sets, callbacks=callbacks)
    facts = watched(tmp_path / "job.out")
    assert facts["checks"] == len(scores["valid_1"]["binary_logloss"])
    assert (facts["metric"], facts["patience"]) == ("valid_1's binary_logloss", 7)
    assert facts["state"] == "finished"


def test_catboost_info(tmp_path):
    import catboost

    folder = str(tmp_path / "catboost_info")
    model = catboost.CatBoostClassifier(25, eval_metric="AUC", train_dir=folder, verbose=False)
    scores = model.fit(*TRAINING, eval_set=HELD_OUT).evals_result_["validation"]["AUC"]
    assert gist(tmp_path) == (25, "AUC", pytest.approx(scores[-1]))
    facts = watched(tmp_path)
    assert (facts["mode"], facts["max_checks"], facts["state"]) == ("max", 25, "finished")


def test_a_killed_job_has_failed(tmp_path):
    (tmp_path / "slurm-1.out").write_text(
        "Epoch 1/9\n5/5 - 30s - loss: 0.5000 - val_loss: 0.6000\nEpoch 2/9\n"
        "slurmstepd: error: *** JOB 1 ON n1 CANCELLED AT 10:00:00 DUE TO TIME LIMIT ***\n"
    )
    facts = watched(tmp_path)
    assert (facts["state"], facts["remaining"]) == ("failed", None)


@pytest.mark.parametrize(
    ("settings", "columns", "fitness"),
    [
        ("opt.yaml", "metrics/mAP_0.5,metrics/mAP_0.5:0.95", 0.1 * 0.8 + 0.9 * 0.4),
        ("args.yaml", "metrics/mAP50(B),metrics/mAP50-95(B)", 0.1 * 0.8 + 0.9 * 0.4),
        ("args.yaml", "metrics/accuracy_top1,metrics/accuracy_top5", 0.6),
    ],
)
def test_the_fitness_of_older_yolos(tmp_path, settings, columns, fitness):
    (tmp_path / settings).write_text("epochs: 300\nimgsz: 640\npatience: 50\n")
    (tmp_path / "results.csv").write_text(f"   epoch,   {columns}\n   0,  0.8,  0.4\n")
    facts = watched(tmp_path)
    assert (facts["last"], facts["patience"]) == (pytest.approx(fitness), 50)
    assert "fitness is" in facts["assumptions"][-1]


def test_catboost_that_logs_every_hundredth_round_runs_until_its_last(tmp_path):
    import catboost

    settings = {"depth": 1, "metric_period": 100, "train_dir": str(tmp_path), "verbose": False}
    catboost.CatBoostClassifier(300, thread_count=1, **settings).fit(*TRAINING, eval_set=HELD_OUT)
    assert watched(tmp_path)["state"] == "finished"
    log = tmp_path / "catboost_training.json"
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:-2]))
    facts = watched(tmp_path)
    assert (facts["state"], facts["checks"], facts["max_checks"]) == ("running", 3, 4)
