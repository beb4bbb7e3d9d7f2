"""A small real training in each framework, with and without traineta.

    python benchmarks/frameworks.py [FRAMEWORK ...] [--pairs 2]

It takes about four minutes. Runs take turns in one warm process. A machine's noise is larger than
the cost, so the time within traineta's own calls is given too. Each recorded run reads and writes
the history.
"""

import argparse
import contextlib
import functools
import io
import os
import tempfile
import time
from statistics import median

os.environ["KERAS_BACKEND"] = "torch"

import keras
import lightgbm
import lightning
import numpy as np
import torch
import transformers
import xgboost
from sklearn.datasets import load_digits
from torch import nn

import traineta
from traineta.history import earlier_runs
from traineta.integrations import keras as for_keras
from traineta.integrations import lightgbm as for_lightgbm
from traineta.integrations import lightning as for_lightning
from traineta.integrations import transformers as for_transformers
from traineta.integrations import xgboost as for_xgboost
from traineta.session.sinks.journal import JournalSink

FRAMEWORKS = ("pytorch", "keras", "lightning", "transformers", "xgboost", "lightgbm")
EPOCHS, BATCH, ROUNDS, PATIENCE = 6, 32, 20_000, 50
IMAGES, LABELS = load_digits(return_X_y=True)
IMAGES = np.tile(IMAGES / 16, (2, 1)).astype("float32")
LABELS = np.tile(LABELS, 2)
ROWS = list(zip(torch.tensor(IMAGES), torch.tensor(LABELS), strict=True))
inside_s = 0.0


def timed(function, clock=time.perf_counter):
    @functools.wraps(function)
    def call(*arguments, **keywords):
        global inside_s
        began = clock()
        try:
            return function(*arguments, **keywords)
        finally:
            inside_s += clock() - began

    return call


def with_timed_hooks(kind):
    ours = {
        name for it in kind.__mro__ if it.__module__.startswith("traineta") for name in vars(it)
    }
    hooks = [name for name in ours if name.startswith(("on_", "before_", "after_", "__call"))]
    return type(kind.__name__, (kind,), {it: timed(getattr(kind, it)) for it in hooks})


def callbacks(kind, is_tracked):
    return [with_timed_hooks(kind)()] if is_tracked else []


class Network(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(64, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.Linear(1024, 10))

    def forward(self, pixels, labels):
        return {"loss": nn.functional.cross_entropy(super().forward(pixels), labels)}


def loaders():
    return [torch.utils.data.DataLoader(rows, BATCH) for rows in (ROWS, ROWS[:500])]


def with_pytorch(is_tracked):
    model, (training, held_out) = Network(), loaders()
    updates = torch.optim.Adam(model.parameters())
    eta = is_tracked and timed(traineta.Tracker)(
        max_epochs=EPOCHS, stop=traineta.Patience(PATIENCE)
    )
    for _ in range(EPOCHS):
        for batch in training:
            updates.zero_grad()
            model(*batch)["loss"].backward()
            updates.step()
            eta and timed(eta.step)()
        loss = sum(model(*batch)["loss"].item() for batch in held_out)
        eta and timed(eta.report)(loss)
    eta and timed(eta.close)()


def with_keras(is_tracked):
    layers = (
        keras.layers.Dense(1024, "relu"),
        keras.layers.Dense(1024),
        keras.layers.Dense(10, "softmax"),
    )
    model = keras.Sequential(list(layers))
    model.compile("adam", "sparse_categorical_crossentropy")
    all_of_them = [
        keras.callbacks.EarlyStopping(patience=PATIENCE),
        *callbacks(for_keras.ETA, is_tracked),
    ]
    model.fit(IMAGES, LABELS, BATCH, EPOCHS // 2, 0, all_of_them, validation_split=0.1)


def with_lightning(is_tracked):
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = Network()

        def training_step(self, batch):
            return self.network(*batch)["loss"]

        def validation_step(self, batch):
            self.log("loss", self.training_step(batch))

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    stopper = lightning.pytorch.callbacks.EarlyStopping("loss", patience=PATIENCE)
    all_of_them = [stopper, *callbacks(for_lightning.ETA, is_tracked)]
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=EPOCHS, callbacks=all_of_them, **quiet).fit(Model(), *loaders())


def with_transformers(is_tracked):
    rows = [{"pixels": pixels, "labels": label} for pixels, label in ROWS]
    plan = {"num_train_epochs": EPOCHS, "eval_strategy": "epoch", "save_strategy": "no"}
    arguments = transformers.TrainingArguments(".", per_device_train_batch_size=BATCH, **plan)
    data = {"train_dataset": rows, "eval_dataset": rows[:500]}
    all_of_them = callbacks(for_transformers.ETA, is_tracked)
    transformers.Trainer(Network(), arguments, callbacks=all_of_them, **data).train()


def with_xgboost(is_tracked):
    data, settings = xgboost.DMatrix(IMAGES, LABELS), {"max_depth": 2, "eta": 1e-3, "nthread": 1}
    rule = {"evals": [(data, "held")], "early_stopping_rounds": PATIENCE, "verbose_eval": False}
    xgboost.train(
        settings, data, ROUNDS // 4, callbacks=callbacks(for_xgboost.ETA, is_tracked), **rule
    )


def with_lightgbm(is_tracked):
    settings = {"num_leaves": 4, "learning_rate": 1e-3, "num_threads": 1, "verbose": -1}
    training, held_out = lightgbm.Dataset(IMAGES, LABELS), lightgbm.Dataset(IMAGES, LABELS)
    all_of_them = [lightgbm.early_stopping(PATIENCE), *callbacks(for_lightgbm.ETA, is_tracked)]
    lightgbm.train(settings, training, ROUNDS, held_out, callbacks=all_of_them)


def seconds_of(train, is_tracked):
    global inside_s
    inside_s, began = 0.0, time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        train(is_tracked)
    return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("frameworks", nargs="*", default=FRAMEWORKS)
    parser.add_argument("--pairs", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    # Their threads hold the GIL.
    JournalSink._write = timed(JournalSink._write, time.thread_time)
    earlier_runs.read_summaries = timed(earlier_runs.read_summaries, time.thread_time)
    print(f"{'':14}{'alone':>8}{'slower by':>11}{'(least, most)':>18}{'within traineta':>17}")
    for name in arguments.frameworks:
        train, rows = globals()[f"with_{name}"], []
        seconds_of(train, True)
        for _ in range(arguments.pairs):
            alone_s = seconds_of(train, False)
            rows.append((alone_s, seconds_of(train, True) / alone_s - 1, inside_s / alone_s))
        alone, slower, inside = zip(*rows, strict=True)
        spread, share = f"({min(slower):+.1%}, {max(slower):+.1%})", median(inside)
        print(f"{name:14}{median(alone):6.1f} s{median(slower):+11.1%}{spread:>18}{share:17.2%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRAINETA_HOME"] = home
        os.chdir(home)
        main()
