"""A small residual network learns which of 16 tiles of two photographs a patch is from."""

import os

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.datasets import load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

SEED = int(os.environ.get("SEED", 0))
EPOCHS = 100
PATIENCE = 10
BATCH_SIZE = 64
LEARNING_RATE = 3e-3

torch.manual_seed(SEED)
rng = np.random.RandomState(SEED)


tiles = [
    tile
    for photo in load_sample_images().images
    for band in np.array_split(photo, 2)
    for tile in np.array_split(band, 4, axis=1)
]


def make_dataset(per_tile):
    patches = np.concatenate(
        [extract_patches_2d(t, (16, 16), max_patches=per_tile, random_state=rng) for t in tiles]
    )
    images = torch.tensor(patches).permute(0, 3, 1, 2) / 127.5 - 1
    return TensorDataset(images, torch.arange(len(tiles)).repeat_interleave(per_tile))


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)
        self.norm = nn.GroupNorm(4, width)

    def forward(self, x):
        return F.relu(x + self.conv2(F.relu(self.norm(self.conv1(x)))))


train_loader = DataLoader(make_dataset(100), batch_size=BATCH_SIZE, shuffle=True)
val_loader = DataLoader(make_dataset(40), batch_size=256)
model = nn.Sequential(
    nn.Conv2d(3, 16, 4, stride=2, padding=1),
    Block(16),
    Block(16),
    nn.AvgPool2d(2),
    nn.Flatten(),
    nn.Linear(16 * 4 * 4, len(tiles)),
)
optimizer = torch.optim.Adam(model.parameters(), lr=LEARNING_RATE)

print(f"Training on {len(train_loader.dataset)} patches")
best_loss = float("inf")
bad_epochs = 0
for epoch in range(1, EPOCHS + 1):
    model.train()
    train_loss = 0.0
    for images, labels in train_loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        train_loss += loss.item() / len(train_loader)

    model.eval()
    val_loss = 0.0
    with torch.no_grad():
        for images, labels in val_loader:
            val_loss += F.cross_entropy(model(images), labels, reduction="sum").item()
    val_loss /= len(val_loader.dataset)
    print(f"Epoch {epoch}: train loss {train_loss:.4f}, val loss {val_loss:.4f}")

    if val_loss < best_loss:
        best_loss = val_loss
        bad_epochs = 0
    else:
        bad_epochs += 1
        if bad_epochs >= PATIENCE:
            print("Early stopping")
            break

print(f"Best val loss: {best_loss:.4f}")
