"""Trains small, real runs on one core, and writes them as a corpus (see docs/methods.md).

    python benchmarks/small_runs.py tests/forecast/fitting/runs.jsonl.gz --boosting 9 --networks 8

That is the test corpus, which no shipped model may be fitted on: for runs to fit on, pass another
--seed. Each run has its own data and settings, which follow from the seed and its number. No run
is stopped early, so that any rule can be tried on it.
"""

import argparse
import ast
import functools
import gzip
import json
import math
import sysconfig
from pathlib import Path

import numpy as np

from traineta.forecast.fitting.simulated import log_uniform

TASKS = ("regression", "binary", "multiclass")
SCHEDULES = ("plateau", "cosine", "plateau", "constant")
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
PACKAGES = ("asyncio", "email", "http", "logging", "multiprocessing", "tkinter", "unittest", "xml")
CLASSES = 4


def table(task, rows, random):
    """Training and validation data: a noisy sum of steps, waves and products of skewed columns."""
    columns = round(log_uniform(random, 5, 30))
    mixing = np.eye(columns) + random.normal(0, random.uniform(0, 0.3), (columns, columns))
    normal = random.normal(size=(rows, columns)) @ mixing
    kinds = random.integers(3, size=columns)
    inputs = np.choose(kinds, [normal, np.exp(normal / 2), np.rint(normal)])
    shapes = [np.sign, np.sin, np.tanh, np.abs, np.positive]
    signal = np.zeros((rows, CLASSES if task == "multiclass" else 1))
    decay = random.uniform(0.3, 1.2)
    for rank in range(1, round(log_uniform(random, 4, 80))):
        chosen = random.choice(columns, random.integers(1, 4))
        term = np.prod([random.choice(shapes)(inputs[:, it] - random.normal()) for it in chosen], 0)
        signal += (
            np.outer(term / (term.std() + 0.1), random.normal(size=len(signal.T))) / rank**decay
        )
    signal = (signal - signal.mean(0)) / signal.std(0)
    noise = random.standard_t(random.uniform(3, 20), signal.shape)
    signal += log_uniform(random, 0.03, 1.5) * noise
    targets = {
        "regression": signal[:, 0] * log_uniform(random, 0.03, 300),
        "binary": (signal[:, 0] > np.quantile(signal[:, 0], random.uniform(0.5, 0.9))).astype(int),
        "multiclass": signal.argmax(1),
    }[task]
    cut = round(rows * random.uniform(0.65, 0.85))
    return (inputs[:cut], targets[:cut]), (inputs[cut:], targets[cut:])


def xgboost_log(task, train, valid, rounds, rate, depth, share):
    import xgboost

    objective, metrics = {
        "regression": ("reg:squarederror", ["rmse", "mae"]),
        "binary": ("binary:logistic", ["logloss", "auc"]),
        "multiclass": ("multi:softprob", ["mlogloss", "merror"]),
    }[task]
    settings = {"objective": objective, "eval_metric": metrics, "eta": rate, "max_depth": depth}
    settings |= {"subsample": share, "colsample_bytree": share, "max_bin": 32, "nthread": 1}
    settings |= {"num_class": CLASSES} if task == "multiclass" else {}
    sets, log = [(xgboost.DMatrix(*train), "train"), (xgboost.DMatrix(*valid), "valid")], {}
    xgboost.train(settings, sets[0][0], rounds, evals=sets, evals_result=log, verbose_eval=False)
    return log["valid"], log["train"][metrics[0]]


def lightgbm_log(task, train, valid, rounds, rate, depth, share):
    import lightgbm

    metrics = {
        "regression": ["l2", "l1"],
        "binary": ["binary_logloss", "auc"],
        "multiclass": ["multi_logloss"],
    }[task]
    settings = {"objective": task, "metric": metrics, "learning_rate": rate, "max_bin": 63}
    settings |= {"num_leaves": 4 * depth, "colsample_bytree": share, "n_jobs": 1, "verbose": -1}
    settings |= {"num_class": CLASSES} if task == "multiclass" else {}
    sets, log = [lightgbm.Dataset(*train), lightgbm.Dataset(*valid)], {}
    recorder = lightgbm.record_evaluation(log)
    lightgbm.train(settings, sets[0], rounds, sets, ["train", "valid"], callbacks=[recorder])
    return log["valid"], log["train"][metrics[0]]


def catboost_log(task, train, valid, rounds, rate, depth, share):
    import catboost

    loss = {"regression": "RMSE", "binary": "Logloss", "multiclass": "MultiClass"}[task]
    settings = {"loss_function": loss, "iterations": rounds, "learning_rate": rate, "rsm": share}
    settings |= {"depth": min(depth, 6), "border_count": 32, "thread_count": 1}
    settings |= {"custom_metric": "AUC"} if task == "binary" else {}
    model = catboost.CatBoost(settings | {"allow_writing_files": False})
    log = model.fit(*train, eval_set=valid, verbose=False).get_evals_result()
    return log["validation"], log["learn"][loss]


LIBRARIES = {"xgboost": xgboost_log, "lightgbm": lightgbm_log, "catboost": catboost_log}


def boosting(number, random):
    library, task = list(LIBRARIES)[number % 3], TASKS[number // 3 % 3]
    train, valid = table(task, round(log_uniform(random, 600, 12_000)), random)
    rounds = int(random.choice([200, 500, 1000, 1000, 1500])) // (2 if task == "multiclass" else 1)
    rate, depth = log_uniform(random, 0.015, 0.25), int(random.integers(3, 8))
    share = float(random.choice([0.6, 0.8, 1]))
    metrics, losses = LIBRARIES[library](task, train, valid, rounds, rate, depth, share)
    length = "long" if rounds >= 750 else "short"
    return record(f"{library}-{task}-{length}", metrics, train_loss=losses)


def network(number, random):
    import torch
    from torch import nn

    task, schedule = TASKS[number % 3], SCHEDULES[number % 4]
    train, valid = table(task, round(log_uniform(random, 500, 4000)), random)
    width, is_regression = round(log_uniform(random, 16, 96)), task == "regression"
    model = nn.Sequential(
        *(nn.Linear(train[0].shape[1], width), nn.ReLU(), nn.Dropout(random.uniform(0, 0.4))),
        *(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1 if is_regression else CLASSES)),
    )

    def tensors(inputs, targets):
        if is_regression:
            targets = (targets[:, None] / train[1].std()).astype(np.float32)
        return torch.tensor(inputs).float(), torch.tensor(targets)

    optimiser = torch.optim.AdamW(model.parameters(), log_uniform(random, 4e-4, 2e-2), fused=True)
    epochs, batch = int(random.choice([30, 50, 100, 150])), int(random.choice([64, 128, 256]))
    data = tensors(*train), tensors(*valid)
    return record(
        f"mlp-{schedule}", **descend(model, optimiser, schedule, *data, epochs, batch, random)
    )


@functools.cache
def docstrings(package):
    """Real text that every machine has: the docstrings of a package of the standard library."""
    files = sorted(Path(sysconfig.get_path("stdlib"), package).rglob("*.py"))
    nodes = (node for file in files for node in ast.walk(ast.parse(file.read_bytes())))
    found = (
        ast.get_docstring(it) for it in nodes if isinstance(it, ast.FunctionDef | ast.ClassDef)
    )
    return sorted(set(filter(None, found)))


def fine_tuning(number, random):
    """The first two layers of a pretrained encoder learn which package a docstring is from."""
    import torch
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    packages = random.choice(PACKAGES, random.integers(3, 7), replace=False)
    examples = [(text, label) for label, it in enumerate(packages) for text in docstrings(it)]
    size = int(random.choice([48, 64, 96]))
    texts, labels = zip(*(examples[it] for it in random.permutation(len(examples))), strict=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    tokens = tokenizer(list(texts), max_length=16, padding=True, truncation=True)["input_ids"]
    tokens, labels = torch.tensor(tokens), torch.tensor(labels)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        ENCODER, num_labels=len(packages), num_hidden_layers=2
    )
    model.base_model.embeddings.requires_grad_(False)
    model.register_forward_pre_hook(lambda _, inputs: (inputs[0], inputs[0] != 0))
    model.register_forward_hook(lambda _, inputs, output: output.logits)
    optimiser = torch.optim.AdamW(model.parameters(), log_uniform(random, 1.5e-4, 1e-3), fused=True)
    schedule, epochs = ("linear", "cosine")[number % 2], int(random.choice([15, 20, 25]))
    data = (tokens[:size], labels[:size]), (tokens[-128:], labels[-128:])
    log = descend(model, optimiser, schedule, *data, epochs, 16, random)
    return record(f"minilm-{schedule}", **log)


def descend(model, optimiser, schedule, train, valid, epochs, batch, random):
    """Trains a network, and gives what it logged at each epoch."""
    import torch
    from torch.nn import functional
    from torch.optim.lr_scheduler import LambdaLR, ReduceLROnPlateau

    factors = {
        "constant": lambda epoch: 1,
        "linear": lambda epoch: 1 - epoch / epochs,
        "cosine": lambda epoch: (1 + math.cos(math.pi * epoch / epochs)) / 2,
    }
    if schedule == "plateau":
        factor, patience = random.choice([0.1, 0.2, 0.5]), int(random.choice([2, 3, 5, 10]))
        scheduler = ReduceLROnPlateau(optimiser, factor=factor, patience=patience, min_lr=1e-6)
    else:
        scheduler = LambdaLR(optimiser, factors[schedule])
    is_regression = train[1].is_floating_point()
    loss_of = functional.mse_loss if is_regression else functional.cross_entropy
    metrics, lrs, train_losses = {"loss": []} | ({} if is_regression else {"accuracy": []}), [], []
    for _ in range(epochs):
        model.train()
        losses = []
        for rows in torch.randperm(len(train[1])).split(batch):
            loss = loss_of(model(train[0][rows]), train[1][rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        with torch.no_grad():
            outputs = model.eval()(valid[0])
        metrics["loss"].append(loss_of(outputs, valid[1]).item())
        if not is_regression:
            metrics["accuracy"].append((outputs.argmax(1) == valid[1]).float().mean().item())
        lrs.append(optimiser.param_groups[0]["lr"])
        train_losses.append(np.mean(losses))
        scheduler.step(*metrics["loss"][-1:] if schedule == "plateau" else ())
    return {"metrics": metrics, "lr": lrs, "train_loss": train_losses}


def record(source, metrics, **columns):
    def rounded(series, digits):
        return {name: [float(f"{it:.{digits}g}") for it in series[name]] for name in series}

    return {
        "repo": f"own/{source}",
        "metrics": rounded(metrics, 7),
        "modes": {it: "max" if it.lower() in ("auc", "accuracy") else "min" for it in metrics},
        "max_points": len(columns["train_loss"]),
        **rounded(columns, 5),
    }


def main():
    import torch

    kinds = {"boosting": boosting, "networks": network, "fine-tunings": fine_tuning}
    parser = argparse.ArgumentParser()
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    for kind in kinds:
        parser.add_argument(f"--{kind}", dest=kind, type=int, default=0, help="how many runs")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with gzip.open(arguments.output, "wt") as output:
        for place, (kind, train) in enumerate(kinds.items()):
            for number in range(getattr(arguments, kind)):
                random = np.random.default_rng([arguments.seed, place, number])
                torch.manual_seed(random.integers(2**32))
                line = json.dumps(train(number, random), separators=(",", ":"))
                print(line, file=output, flush=True)


if __name__ == "__main__":
    main()
