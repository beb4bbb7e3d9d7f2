import json

import safetensors.numpy
import torch
import transformers
from integrations.rigs import Result, file_names, without_figures
from rig import digits
from transformers import EarlyStoppingCallback, Trainer, TrainingArguments

from traineta.hooks.adapters.transformers import all_callbacks
from traineta.integrations.transformers import ETA

new_eta = ETA
ROWS = [{"image": image, "labels": label} for image, label in zip(*digits(), strict=True)]


class Net(torch.nn.Sequential):
    config = transformers.PretrainedConfig()  # for the model card

    def __init__(self):
        torch.manual_seed(0)
        super().__init__(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10))

    def forward(self, image, labels):
        return {"loss": torch.nn.functional.cross_entropy(super().forward(image), labels)}


def fit(folder, callbacks, checkpoint=None, evaluation=ROWS[200:], **keywords):
    settings = {"num_train_epochs": 200, "learning_rate": 0.03, "lr_scheduler_type": "constant"}
    settings |= {"per_device_train_batch_size": 20, "per_device_eval_batch_size": 50}
    settings |= {"eval_strategy": "epoch", "save_strategy": "no", "report_to": []}
    settings |= {"metric_for_best_model": "loss", "disable_tqdm": True, "use_cpu": True}
    settings |= keywords
    has_stopper = any(isinstance(it, EarlyStoppingCallback) for it in callbacks)
    if has_stopper and transformers.__version__.startswith("4."):  # its stopper insists on these
        settings |= {"load_best_model_at_end": True, "save_strategy": settings["eval_strategy"]}
        settings |= {"save_steps": settings.get("eval_steps", 1)}
    data = {"train_dataset": ROWS[:200], "eval_dataset": evaluation}
    trainer = Trainer(
        Net(), TrainingArguments(str(folder), **settings), callbacks=callbacks, **data
    )
    trainer.train(checkpoint and str(folder / checkpoint))
    return trainer


def checks_of(trainer, metric="eval_loss"):
    return len({log["step"] for log in trainer.state.log_history if metric in log} - {0})


def run(eta, folder, cap, patience):
    folder /= "model"  # the card is named after it
    callbacks = [it for it in (eta, patience and EarlyStoppingCallback(patience)) if it]
    listed = []

    class Lister(transformers.TrainerCallback):
        def on_epoch_end(self, *_, **__):
            listed[:] = [type(it).__name__ for it in all_callbacks() if it is not eta]

    callbacks.append(Lister())
    settings = {"save_strategy": "epoch", "eval_on_start": True, "logging_steps": 5}
    trainer = fit(folder, callbacks, num_train_epochs=cap, **settings)
    trainer.create_model_card()
    last = folder / f"checkpoint-{trainer.state.global_step}"
    state = json.loads((last / "trainer_state.json").read_text())
    logs = [
        {key: value for key, value in log.items() if not key.endswith(("runtime", "second"))}
        for log in map(without_figures, state["log_history"])
    ]
    artefacts = {
        "callbacks": listed,
        "files": file_names(folder),
        "card": (folder / "README.md").read_text(),
        "state": state | {"log_history": logs, "best_model_checkpoint": None},
        "checkpoint": safetensors.numpy.load_file(last / "model.safetensors"),
    }
    weights = [it.detach().numpy() for it in trainer.model.parameters()]
    return Result(checks_of(trainer), weights, artefacts)
