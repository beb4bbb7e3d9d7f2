"""What NVIDIA's management library tells of this machine's cards. It makes no CUDA context."""

import contextlib
import ctypes
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

WORKING_PERCENT = 10  # a process that keeps a card less busy only holds memory on it
WORKING_WINDOW_S = 2.0


def _has_driver() -> bool:
    try:
        ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return False
    return True


HAS_DRIVER = _has_driver()
if HAS_DRIVER:  # the module is slow to load
    import pynvml


@dataclass(frozen=True)
class Card:
    """A GPU, or a MIG slice of one."""

    name: str
    uuid: str
    speed: int = 0  # its cores times their clock, where those are known
    slices: tuple["Card", ...] = ()
    handle: Any = None


@dataclass(frozen=True)
class Usage:
    """A card's use at one moment. Its pids are the host's, even in a container."""

    card: Card
    busy: float | None  # the share of the last second or less; a slice tells none
    pids: frozenset[int]  # of the processes that have a CUDA context on it
    working_pids: frozenset[int] | None  # not every card tells


def cards() -> list[Card]:
    """The cards that this process may open, in the order of the bus."""
    if not HAS_DRIVER:
        return []
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError:
        return []
    handles = [_answer(pynvml.nvmlDeviceGetHandleByIndex, index) for index in range(count)]
    return [_card(handle, tuple(_slices(handle))) for handle in handles if handle]


def usage(card: Card) -> Usage:
    """The present use of one of the `cards`, or of a slice."""
    processes = _answer(pynvml.nvmlDeviceGetComputeRunningProcesses, card.handle)
    pids = frozenset(process.pid for process in processes or [])
    if not pids:
        return Usage(card, None, pids, None)
    rates = _answer(pynvml.nvmlDeviceGetUtilizationRates, card.handle)
    busy = rates.gpu / 100 if rates else None
    # This question is slow, and a lone process needs none.
    working_pids = _working_pids(card) if len(pids) > 1 else None
    return Usage(card, busy, pids, working_pids)


def _card(handle: Any, slices: tuple[Card, ...] = ()) -> Card:
    name = _answer(pynvml.nvmlDeviceGetName, handle) or "GPU"
    uuid = _answer(pynvml.nvmlDeviceGetUUID, handle) or ""
    cores = _answer(pynvml.nvmlDeviceGetNumGpuCores, handle) or 0
    megahertz = _answer(pynvml.nvmlDeviceGetMaxClockInfo, handle, pynvml.NVML_CLOCK_SM) or 0
    return Card(name, uuid, cores * megahertz, slices, handle)


def _slices(handle: Any) -> Iterator[Card]:
    for index in range(_answer(pynvml.nvmlDeviceGetMaxMigDeviceCount, handle) or 0):
        slice_handle = _answer(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, handle, index)
        if slice_handle:
            yield _card(slice_handle)


def _working_pids(card: Card) -> frozenset[int] | None:
    since_us = round((time.time() - WORKING_WINDOW_S) * 1e6)
    samples = _answer(pynvml.nvmlDeviceGetProcessUtilization, card.handle, since_us)
    if samples is None:
        return None
    return frozenset(sample.pid for sample in samples if sample.smUtil >= WORKING_PERCENT)


def _answer(question: Callable[..., Any], *arguments: object) -> Any:
    """NVML's answer, or None: what it supports and permits differs by card, driver and user."""
    with contextlib.suppress(pynvml.NVMLError):
        return question(*arguments)
    return None
