"""Lightning; `import pytorch_lightning` works the same."""

import lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

from traineta.integrations.lightning import ETA


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.layers(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("val_loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 3e-3)


images, labels = map(torch.tensor, load_digits(return_X_y=True))
training, held_out = random_split(TensorDataset(images.float() / 16, labels), [0.8, 0.2])

stopper = EarlyStopping("val_loss", patience=5, min_delta=1e-3)
trainer = lightning.Trainer(max_epochs=200, callbacks=[stopper, ETA()])
trainer.fit(Classifier(), DataLoader(training, 32, shuffle=True), DataLoader(held_out, 32))
