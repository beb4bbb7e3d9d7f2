"""The hook in PyTorch's `DataLoader`, which gives its length and its position as it is iterated."""

from __future__ import annotations

from _weakref import ref

from ..thread import THREAD
from .variables import UnreadableError, attribute

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..seams import Hook

MOST_LOADERS = 50

_passes: dict[int, tuple[ref[Any], ref[Any], int | None]] = {}  # a loader, its iterator, its length


def hook_loaders(module: Any, hook: Hook) -> None:
    def iterated(iterator: Any, /, loader: Any) -> None:
        if len(_passes) >= MOST_LOADERS:
            _passes.clear()
        # Its sampler asks the data set for that length too. One with no sampler may have none.
        is_sized = loader._dataset_kind == module._DatasetKind.Map
        try:
            length = len(loader) if is_sized else None
        except (TypeError, NotImplementedError):
            length = None
        _passes[id(loader)] = ref(loader), ref(iterator), length
        THREAD.resume()  # its workers were forked

    hook.after(module.DataLoader, "__iter__", iterated)


def length_of(loader: Any) -> int | None:
    return _pass_of(loader)[1]


def done_by(loader: Any) -> int | None:
    """How many batches of its present pass the loop has finished with."""
    iterator = _pass_of(loader)[0]
    return None if iterator is None else max(int(attribute(iterator, "_num_yielded")) - 1, 0)


def _pass_of(loader: Any) -> tuple[Any, int | None]:
    found = _passes.get(id(loader))
    if found and found[0]() is loader:
        return found[1](), found[2]
    try:
        return _pass_of(attribute(loader, "base_dataloader"))  # as Accelerate wraps one
    except UnreadableError:
        return None, None
