"""Ultralytics YOLO, learning to classify digits from scratch. Nothing is downloaded."""

import tempfile
from pathlib import Path

from PIL import Image
from sklearn.datasets import load_digits
from ultralytics import YOLO

from traineta.integrations.ultralytics import ETA

digits = load_digits()
with tempfile.TemporaryDirectory() as data:
    for number, (image, label) in enumerate(zip(digits.images[:600], digits.target, strict=False)):
        folder = Path(data, "val" if number % 4 == 0 else "train", str(label))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray((image * 15).astype("uint8")).resize((32, 32)).save(
            folder / f"{number}.png"
        )

    model = YOLO("yolo11n-cls.yaml")
    ETA(model)
    model.train(data=data, epochs=100, patience=5, imgsz=32, batch=64, plots=False, project=data)
