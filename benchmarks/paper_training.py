"""The training runs of Dong & Luo's experiment, at a size that one core can train.

As in the paper: batches of 128, a learning rate of 0.001, 150 epochs, the validation error rate
checked about twice an epoch, and the window rule with patience 39 and min_delta 0.00207.
Smaller than the paper: scikit-learn's 8x8 digits, each in five positions, and small networks.
"""

import itertools
import math
import subprocess
import sys

import torch
from sklearn.datasets import load_digits
from torch import nn

import traineta

EPOCHS, BATCH, VALIDATE_EVERY = 150, 128, 27
RULE = traineta.Patience(39, min_delta=0.00207, kind="window")
RIVAL_JOINS_AT_CHECK = 25

OPTIMISERS = {
    "Adam": torch.optim.Adam,
    "RMSprop": torch.optim.RMSprop,
    "SGD": torch.optim.SGD,
    "AdaGrad": torch.optim.Adagrad,
}
SCHEDULES = {
    "fixed": lambda epoch: 1e-3,
    "exponential": lambda epoch: 1e-3 * math.exp(-0.05 * epoch),
    "step": lambda epoch: 1e-3 if epoch < 64 else 1e-4 if epoch < 115 else 1e-5,
}


def cnn():
    def block(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3), nn.BatchNorm2d(outputs), nn.ReLU()

    layers = *block(1, 8), *block(8, 16), nn.Flatten(), nn.Dropout(0.3), nn.Linear(256, 10)
    return nn.Sequential(nn.Unflatten(1, (1, 8)), *layers)


class Gru(nn.Module):
    """Reads an image row by row."""

    def __init__(self):
        super().__init__()
        self.rows, self.classes = nn.GRU(8, 32, batch_first=True), nn.Linear(32, 10)

    def forward(self, images):
        return self.classes(self.rows(images)[1][0])


NETWORKS = {"CNN": cnn, "GRU": Gru}


def digits():
    data = load_digits()
    images, labels = torch.tensor(data.images).float(), torch.tensor(data.target)
    images = (images - images.mean()) / images.std()
    shifts = (0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)
    return [
        (torch.cat([images[part].roll(by, (1, 2)) for by in shifts]), labels[part].repeat(5))
        for part in torch.randperm(len(images)).split(1400)
    ]


def train(network, optimiser, schedule, seed, name, rival=False):
    """Leaves a journal under `name`. A rival is a busy process on the same core."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    (images, labels), (held_images, held_labels) = digits()
    model = NETWORKS[network]()
    updates, rate = OPTIMISERS[optimiser](model.parameters(), lr=1e-3), SCHEDULES[schedule]
    per_epoch = math.ceil(len(images) / BATCH)
    checked_steps = range(VALIDATE_EVERY, EPOCHS * per_epoch + 1, VALIDATE_EVERY)
    steps, losses, rivals = itertools.count(1), [], []
    tracker = traineta.Tracker(
        max_epochs=EPOCHS,
        validate_every=VALIDATE_EVERY,
        samples_per_step=BATCH,
        stop=RULE,
        lr_plan=[rate((step - 1) // per_epoch) for step in checked_steps],
        name=name,
        display=False,
    )

    @torch.no_grad()
    def error_rate():
        model.eval()
        parts = tracker.validate(torch.arange(len(held_images)).split(BATCH))
        wrong = sum((model(held_images[i]).argmax(1) != held_labels[i]).sum() for i in parts)
        model.train()
        return wrong / len(held_images)

    try:
        with tracker:
            for epoch in range(EPOCHS):
                updates.param_groups[0]["lr"] = rate(epoch)
                for batch in tracker.train(torch.randperm(len(images)).split(BATCH)):
                    updates.zero_grad()
                    loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
                    loss.backward()
                    updates.step()
                    losses.append(loss.item())
                    check, since = divmod(next(steps), VALIDATE_EVERY)
                    if since:
                        continue
                    train_loss = sum(losses[-VALIDATE_EVERY:]) / VALIDATE_EVERY
                    tracker.report(error_rate(), lr=rate(epoch), train_loss=train_loss)
                    if tracker.should_stop:
                        return
                    if rival and check == RIVAL_JOINS_AT_CHECK:
                        rivals.append(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
    finally:
        for process in rivals:
            process.kill()
            process.wait()
