"""Times the waits for data. On a GPU, a wait counts only while the device has nothing to do."""

from __future__ import annotations

import math
import sys
from collections import deque
from typing import Any

LOOK_GAP_S = 0.25  # between two looks for a device
DEVICE_KEPT_S = 10.0  # after which the device is chosen again
SHORT_STEP_S = 0.01  # beside which the device's events would cost too much
SHORT_STEPS_APART = 17  # a prime, so that each of a loader's workers has its turn
MOST_UNREAD = 64
FADE = 0.8  # of the earlier waits, at each that is read


class DataWait:
    """A stopwatch for the waits of one loop. It is given the readings of the host's clock."""

    def __init__(self) -> None:
        self._began = 0.0
        self._look_due = -math.inf
        self._queue: DeviceQueue | None = None

    def begin(self, now: float) -> None:
        """Notes that the loop has asked for a batch."""
        self._began = now
        if now >= self._look_due:
            self._look_for_device(now)
        if self._queue:
            self._queue.begin(now)

    def end(self, now: float) -> float:
        """The seconds lost since the last call. A device tells of a wait a few batches late."""
        if self._queue:
            return self._queue.end(now - self._began)
        return now - self._began

    def _look_for_device(self, now: float) -> None:
        """Finds the GPU on which PyTorch holds the most. An event would initialise another."""
        self._look_due = now + LOOK_GAP_S
        cuda: Any = sys.modules.get("torch.cuda")
        try:
            if not (cuda and cuda.is_initialized()):
                self._queue = None
                return
            held = [cuda.memory_reserved(device) for device in range(cuda.device_count())]
        except (AttributeError, RuntimeError):  # it is still being imported, or has failed
            return
        if not any(held):
            return
        self._look_due = now + DEVICE_KEPT_S
        device = held.index(max(held))
        if self._queue is None or self._queue.device != device:
            self._queue = DeviceQueue(cuda, device)


class DeviceQueue:
    """The idle time of a GPU during waits, from an event that is queued at either end of each.

    The first passes when the earlier work is done, and the second no sooner than the wait's end.
    They are read only once they have passed, so the host never waits for them.
    """

    def __init__(self, cuda: Any, device: int) -> None:
        self._cuda = cuda
        self.device = device
        self._first_event: Any = None  # of the wait that is under way
        self._unread: deque[tuple[Any, Any, float]] = deque()  # with the host's wait
        self._timed_at = -math.inf
        self._steps_apart = 1
        self._steps_left = 1
        self._idle_s = 0.0  # these two fade, and their ratio stands for the waits with no events
        self._waited_s = 0.0

    def begin(self, now: float) -> None:
        self._first_event = None
        self._steps_left -= 1
        if self._steps_left:
            return
        step_s = (now - self._timed_at) / self._steps_apart
        self._steps_apart = SHORT_STEPS_APART if step_s < SHORT_STEP_S else 1
        self._steps_left = self._steps_apart
        self._timed_at = now
        self._first_event = self._queued_event()

    def end(self, waited_s: float) -> float:
        """The idle seconds that have become known."""
        last_event = self._queued_event() if self._first_event else None
        if last_event is None:
            return waited_s * self._idle_share
        idle_s = self._read_passed_events()
        if len(self._unread) >= MOST_UNREAD:  # so the device is far behind, and not idle
            return idle_s
        self._unread.append((self._first_event, last_event, waited_s))
        return idle_s

    @property
    def _idle_share(self) -> float:
        return self._idle_s / self._waited_s if self._waited_s > 0 else 0.0

    def _queued_event(self) -> Any:
        """A new event on the device's stream; None while a graph is captured, or after a fault."""
        try:
            if self._cuda.is_current_stream_capturing():
                return None
            event = self._cuda.Event(enable_timing=True)
            event.record(self._cuda.current_stream(self.device))
        except RuntimeError:  # the script meets a device's fault by itself
            return None
        return event

    def _read_passed_events(self) -> float:
        total_s = 0.0
        try:
            while self._unread and self._unread[0][1].query():
                first_event, last_event, waited_s = self._unread.popleft()
                idle_s = min(first_event.elapsed_time(last_event) / 1000, waited_s)
                self._idle_s = FADE * self._idle_s + idle_s
                self._waited_s = FADE * self._waited_s + waited_s
                total_s += idle_s
        except RuntimeError:
            self._unread.clear()
        return total_s
