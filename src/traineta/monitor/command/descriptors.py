"""Descriptors that are the command's, and that no process of ours may hold open beside it."""

import contextlib
import os
from pathlib import Path


def reserve_standard_descriptors() -> None:
    """Fills those that are closed, so that no file of ours lands there. An exec closes them."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        continue
    os.close(descriptor)


def open_descriptors() -> set[int]:
    """The descriptors that are open, beyond the standard three."""
    descriptors = set()
    with contextlib.suppress(OSError):
        for entry in list(Path("/dev/fd").iterdir()):
            if int(entry.name) > 2 and entry.exists():  # the listing's own has gone again
                descriptors.add(int(entry.name))
    return descriptors


def close_all_but(needed: set[int]) -> None:
    """Closes all other descriptors. Standard error stays, for what traineta has to say."""
    for descriptor in open_descriptors() - needed:
        os.close(descriptor)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
