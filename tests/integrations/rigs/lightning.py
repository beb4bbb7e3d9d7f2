import csv
from pathlib import Path

import lightning.pytorch
import torch
from integrations.rigs import Result, file_names, without_figures
from rig import digits
from torch.utils.data import DataLoader, TensorDataset

from traineta.integrations.lightning import ETA

new_eta = ETA
DATA = TensorDataset(*map(torch.tensor, digits()))
TRAINING = DataLoader(TensorDataset(*DATA[:200]), batch_size=20, shuffle=True)
VALIDATION = DataLoader(TensorDataset(*DATA[200:]), batch_size=50)


def fit(callbacks, package=lightning.pytorch, checkpoint=None, at_epoch_end=id, **keywords):
    """Gives the trainer, and how many validations there were."""
    validations = []

    class Net(package.LightningModule):
        def __init__(self):
            super().__init__()
            layers = torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10)
            self.layers = torch.nn.Sequential(*layers)

        def training_step(self, batch):
            return torch.nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

        def validation_step(self, batch):
            self.log("val_loss", self.training_step(batch))

        def on_validation_end(self):
            if not self.trainer.sanity_checking:
                validations.append(self.global_step)

        def on_train_epoch_end(self):
            at_epoch_end(self)

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.03)

    torch.manual_seed(0)
    settings = {"max_epochs": 200, "logger": False, "enable_progress_bar": False}
    settings |= {"enable_checkpointing": False, "enable_model_summary": False, "accelerator": "cpu"}
    trainer = package.Trainer(callbacks=callbacks, **settings | keywords)
    trainer.fit(Net(), TRAINING, VALIDATION, ckpt_path=checkpoint)
    return trainer, len(validations)


def logged_rows(logger):
    with Path(logger.log_dir, "metrics.csv").open() as log:
        return [{key: cell for key, cell in row.items() if cell} for row in csv.DictReader(log)]


def run(eta, folder, cap, patience):
    stopper = patience and lightning.pytorch.callbacks.EarlyStopping("val_loss", patience=patience)
    logger = lightning.pytorch.loggers.CSVLogger(folder)
    callbacks = [it for it in (eta, stopper) if it]
    listed = []

    def list_callbacks(module):
        listed[:] = [type(it).__name__ for it in module.trainer.callbacks if it is not eta]

    settings = {"max_epochs": cap, "logger": logger, "enable_checkpointing": True}
    trainer, checks = fit(callbacks, at_epoch_end=list_callbacks, **settings)
    # This refuses any class but PyTorch's own, so the checkpoint needs no traineta.
    saved = torch.load(trainer.checkpoint_callback.best_model_path, weights_only=True)
    rows = map(without_figures, logged_rows(logger))
    artefacts = {
        "callbacks": listed,
        "files": file_names(folder),
        "log": [row for row in rows if set(row) != {"step"}],
        "metrics": {key: value.item() for key, value in trainer.callback_metrics.items()},
        "checkpoint": {key: it.numpy() for key, it in saved["state_dict"].items()},
        "parts": (list(saved), saved["loops"], [key for key in saved["callbacks"] if key != "ETA"]),
    }
    return Result(checks, [it.detach().numpy() for it in trainer.model.parameters()], artefacts)
