"""Dong & Luo's speed: the work done in the last few seconds."""

from dataclasses import dataclass

import numpy as np

WINDOW_S = 10.0  # the paper's K
_MARKS_PER_WINDOW = 100


@dataclass(frozen=True)
class WindowedSpeed:
    """Work done since the start, read at just enough moments to span the window."""

    times: tuple[float, ...] = (0.0,)
    readings: tuple[float, ...] = (0.0,)

    def plus(self, at: float, work: float) -> "WindowedSpeed":
        """The record with `work` more done by the time `at`."""
        times = self.times
        readings = self.readings
        reading = readings[-1] + work
        if at < times[-1]:  # the clock was set back
            return WindowedSpeed((at,), (reading,))
        if len(times) > 1 and at - times[-2] < WINDOW_S / _MARKS_PER_WINDOW:
            times = times[:-1]
            readings = readings[:-1]
        while len(times) > 1 and times[1] <= at - WINDOW_S:
            times = times[1:]
            readings = readings[1:]
        return WindowedSpeed((*times, at), (*readings, reading))

    def speed(self) -> float | None:
        """Work a second, over the window that ends with the last work done."""
        since = max(self.times[-1] - WINDOW_S, self.times[0])
        work = self.readings[-1] - float(np.interp(since, self.times, self.readings))
        if work > 0 and self.times[-1] > since:
            return work / (self.times[-1] - since)
        return None
