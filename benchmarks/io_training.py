"""The job of the storage benchmarks: a CNN learns from raw images in files, without traineta."""

import argparse
import os
import time
from pathlib import Path

import torch
from torch import nn
from tqdm import tqdm

SIDE, IMAGES_PER_FILE = 128, 5


class Images(torch.utils.data.Dataset):
    def __init__(self, folder, is_cached):
        self.files, self.is_cached = sorted(folder.glob("*.bin")), is_cached

    def __len__(self):
        return len(self.files)

    def __getitem__(self, index):
        with self.files[index].open("rb") as file:
            pixels = torch.frombuffer(bytearray(file.read()), dtype=torch.uint8)
            if not self.is_cached:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        images = pixels.view(IMAGES_PER_FILE, 3, SIDE, SIDE)[..., ::8, ::8] / 255
        return images, images.mean((2, 3)).argmax(1)  # the strongest colour


def network(depth):
    layers = [nn.Conv2d(3, 16, 3, padding=1)]
    for _ in range(depth):
        layers += [nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3, padding=1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 3))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", type=Path)
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--depth", type=int)
    parser.add_argument("--cache", choices=["on", "off"])
    parser.add_argument("--prints", choices=["begin", "end", "bar"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    model, images = network(arguments.depth), Images(arguments.data, arguments.cache == "on")
    rank, ranks = (
        int(os.environ.get(f"SLURM_{it}", n)) for n, it in enumerate(("PROCID", "NTASKS"))
    )
    if ranks > 1:
        store = Path(f"store-{os.environ['SLURM_JOB_ID']}").absolute().as_uri()
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=ranks)
        model = nn.parallel.DistributedDataParallel(model)
    share = torch.utils.data.DistributedSampler(images, ranks, rank)
    loader = torch.utils.data.DataLoader(
        images, 4, sampler=share, num_workers=1, prefetch_factor=8, persistent_workers=True
    )
    updates = torch.optim.SGD(model.parameters(), lr=0.01)
    for epoch in range(1, arguments.epochs + 1):
        began = time.monotonic()
        share.set_epoch(epoch)
        if arguments.prints == "begin":
            print(f"Epoch {epoch}/{arguments.epochs}")
        for inputs, labels in tqdm(loader, f"Epoch {epoch}", disable=arguments.prints != "bar"):
            updates.zero_grad()
            loss = nn.functional.cross_entropy(model(inputs.flatten(0, 1)), labels.flatten())
            loss.backward()
            updates.step()
        if arguments.prints == "end" and rank == 0:
            print(f"epoch {epoch}: loss {loss.item():.3f}")
        if epoch == 1:  # for the paper's baseline
            Path(os.environ["FIRST_EPOCH_FILE"]).write_text(str(time.monotonic() - began))


if __name__ == "__main__":
    main()
