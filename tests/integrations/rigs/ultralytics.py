import csv
import random
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import torch
from integrations.rigs import Result, file_names
from PIL import Image

from traineta.integrations.ultralytics import ETA

NETWORK = "yolo11n.yaml"


def new_eta(**keywords):
    """It carries the callbacks that it has added, so that any model can be given them."""
    import ultralytics  # it reads the folder of its settings as it loads

    model = ultralytics.YOLO(NETWORK)
    eta = ETA(model, **keywords)
    eta.callbacks = model.callbacks
    return eta


def squares(folder):
    for kind in ("images", "labels"):
        (folder / kind).mkdir(exist_ok=True)
    for number, (x, y) in enumerate(np.random.default_rng(0).integers(0, 32, (16, 2))):
        image = Image.new("RGB", (64, 64))
        image.paste("white", (x, y, x + 32, y + 32))
        image.save(folder / f"images/{number}.png")
        (folder / f"labels/{number}.txt").write_text(f"0 {x / 64 + 0.25} {y / 64 + 0.25} 0.5 0.5")
    data = folder / "data.yaml"
    data.write_text(f"{{path: {folder}, train: images, val: images, names: [square]}}")
    return data


def seed_again(trainer):
    """The least version imports packages after seeding, and some of those draw numbers."""
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002


def fit(folder, eta, weights=NETWORK, hooks=None, **settings):
    """A detector learns, from scratch, to find a bright square."""
    import ultralytics

    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")  # or it would download one
    ultralytics.settings.update(raytune=False)  # its least version fails beside a recent Ray
    torch.manual_seed(0)
    model = ultralytics.YOLO(weights)
    model.callbacks = eta.callbacks if eta else model.callbacks
    model.add_callback("on_train_start", seed_again)
    for event, hook in (hooks or {}).items():
        model.add_callback(event, hook)
    usual = {"imgsz": 64, "batch": 8, "nbs": 8, "plots": False, "project": folder}
    model.train(data=squares(folder), **usual | settings)
    return model.trainer


def list_owners(trainer):
    functions = trainer.callbacks["on_train_batch_end"]
    trainer.owners = {type(getattr(it, "__self__", None)).__name__ for it in functions}


def run(eta, folder, cap, patience):
    hooks = {"on_train_epoch_end": list_owners}
    trainer = fit(folder, eta, hooks=hooks, epochs=cap, patience=patience or 0)
    with trainer.csv.open() as log:
        rows = [row | {"time": None} for row in csv.DictReader(log)]
    artefacts = {
        "owners of callbacks": sorted(trainer.owners - {"ETA"}),
        "files": file_names(trainer.wdir),
        "log": rows,
        "names traineta": b"traineta." in trainer.last.read_bytes(),
    }
    saved = torch.load(trainer.last, weights_only=False)["model"]
    return Result(len(rows), [it.numpy() for it in saved.state_dict().values()], artefacts)
