"""Plain numbers from what training code holds."""

from __future__ import annotations

from collections.abc import Sized
from typing import Any


def number(value: Any) -> float | None:
    """The float in a number, or in any framework's tensor of one element."""
    if value is None:
        return None
    return float(value.item() if hasattr(value, "item") else value)


def number_at_hand(value: Any) -> float | None:
    """Like `number`, but None for a tensor on an accelerator, which would have to be waited for."""
    return number(value) if is_at_hand(value) else None


def is_at_hand(value: Any) -> bool:
    """Whether a value is on the host."""
    return getattr(getattr(value, "device", None), "type", "cpu") == "cpu"


def length_of(batches: object) -> int | None:
    """The length of a loader or a collection, or None if it has none."""
    try:
        return len(batches) if isinstance(batches, Sized) else None
    except (TypeError, NotImplementedError, OverflowError):  # a loader over a stream
        return None


def batch_size_of(loader: object) -> float | None:
    """A loader's batch size, if it has one. Where the last batch is short, this is the mean."""
    size = getattr(loader, "batch_size", None)
    if not isinstance(size, int):
        return None
    samples = length_of(getattr(loader, "sampler", None))
    batches = length_of(loader)
    if not (samples and batches):
        return size
    return min(samples / batches, size)
