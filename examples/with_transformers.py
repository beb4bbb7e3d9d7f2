"""The Trainer of Transformers, on a tiny vision transformer. Nothing is downloaded."""

import tempfile

from sklearn.datasets import load_digits
from transformers import (
    EarlyStoppingCallback,
    Trainer,
    TrainingArguments,
    ViTConfig,
    ViTForImageClassification,
)

from traineta.integrations.transformers import ETA

digits = load_digits()
rows = [
    {"pixel_values": image[None].astype("float32") / 16, "labels": label}
    for image, label in zip(digits.images, digits.target, strict=True)
]
shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1}
pictures = {"image_size": 8, "patch_size": 4, "num_channels": 1, "num_labels": 10}
model = ViTForImageClassification(ViTConfig(num_attention_heads=2, **shape, **pictures))

with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(
        folder,
        num_train_epochs=100,
        learning_rate=3e-3,
        per_device_train_batch_size=32,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
    )
    stopper = EarlyStoppingCallback(5, 1e-3)
    data = {"train_dataset": rows[:1400], "eval_dataset": rows[1400:]}
    Trainer(model, arguments, callbacks=[stopper, ETA(stopper)], **data).train()
