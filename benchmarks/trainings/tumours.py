"""Cross-validates a transformer over the columns of the breast cancer table, from three seeds."""

import os

import numpy as np
import torch
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import StandardScaler
from torch import nn

FIRST_SEED = 10 * int(os.environ.get("SEED", 0))
CONFIG = {"seeds": 3, "folds": 3, "max_epochs": 100, "patience": 7, "batch_size": 32, "lr": 1e-3}


class ColumnTransformer(nn.Module):
    def __init__(self, columns, width=16):
        super().__init__()
        self.scale = nn.Parameter(torch.randn(columns, width))
        self.shift = nn.Parameter(torch.randn(columns, width))
        self.encoder = nn.TransformerEncoderLayer(width, 2, 2 * width, 0.0, batch_first=True)
        self.head = nn.Linear(width, 1)

    def forward(self, x):
        tokens = x.unsqueeze(-1) * self.scale + self.shift
        return self.head(self.encoder(tokens).mean(1)).squeeze(-1)


class EarlyStopping:
    def __init__(self, patience):
        self.patience = patience
        self.best = None
        self.counter = 0
        self.early_stop = False

    def __call__(self, loss):
        if self.best is None or loss < self.best:
            self.best = loss
            self.counter = 0
        else:
            self.counter += 1
            self.early_stop = self.counter >= self.patience


def run_fold(x_train, y_train, x_valid, y_valid):
    model = ColumnTransformer(x_train.shape[1])
    optimizer = torch.optim.AdamW(model.parameters(), lr=CONFIG["lr"])
    criterion = nn.BCEWithLogitsLoss()
    stopper = EarlyStopping(CONFIG["patience"])
    for epoch in range(CONFIG["max_epochs"]):
        model.train()
        for rows in torch.randperm(len(x_train)).split(CONFIG["batch_size"]):
            optimizer.zero_grad()
            criterion(model(x_train[rows]), y_train[rows]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            logits = model(x_valid)
        valid_loss = criterion(logits, y_valid).item()
        print(f"  epoch {epoch + 1:03d} | valid_loss {valid_loss:.5f}")
        stopper(valid_loss)
        if stopper.early_stop:
            break
    return roc_auc_score(y_valid, logits)


def main():
    x, y = load_breast_cancer(return_X_y=True)
    labels = torch.tensor(y).float()
    print(f"Data: {x.shape[0]} rows, {x.shape[1]} columns")
    scores = []
    for seed in range(FIRST_SEED, FIRST_SEED + CONFIG["seeds"]):
        torch.manual_seed(seed)
        splitter = StratifiedKFold(CONFIG["folds"], shuffle=True, random_state=seed)
        for fold, (train, valid) in enumerate(splitter.split(x, y)):
            scaled = torch.tensor(StandardScaler().fit(x[train]).transform(x)).float()
            auc = run_fold(scaled[train], labels[train], scaled[valid], labels[valid])
            print(f"seed {seed} fold {fold} AUC {auc:.4f}")
            scores.append(auc)
    print(f"CV AUC {np.mean(scores):.4f} +/- {np.std(scores):.4f}")


if __name__ == "__main__":
    main()
