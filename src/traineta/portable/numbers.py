"""Plain numbers from what training code holds."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any


def number(value: Any) -> float | None:
    """From a number, or from any framework's tensor of one element."""
    if value is None:
        return None
    return float(value.item() if hasattr(value, "item") else value)


def number_at_hand(value: Any) -> float | None:
    """None for a tensor on an accelerator, since reading it would wait for the device."""
    device = getattr(getattr(value, "device", None), "type", "cpu")
    return number(value) if device == "cpu" else None


def length_of(batches: object) -> int | None:
    try:
        return len(batches) if isinstance(batches, Sized) else None
    except (TypeError, NotImplementedError, OverflowError):  # a loader over a stream
        return None


def batch_size_of(loader: object) -> float | None:
    """The mean, where the last batch is short."""
    size = getattr(loader, "batch_size", None)
    if not isinstance(size, int):
        return None
    samples, batches = length_of(getattr(loader, "sampler", None)), length_of(loader)
    return min(samples / batches, size) if samples and batches else size
