"""What the hooks tell of a script goes to a listener: in this process, or in `traineta run`."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..observations import Observation, SettingsSeen
from ..ranks import is_rank_zero
from .seams import hide_our_frame

if TYPE_CHECKING:
    from ..adapters.base import Run
    from ..events import OfParts
    from ..guard import Guard
    from ..plan import Plan


class Listener:
    """Takes a framework's fits, and between them the bars, values and output of plain loops."""

    def __init__(self) -> None:
        self.fitting = threading.Lock()  # held through a fit, of which one is followed at a time
        self.is_writing = False

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> Run:
        """Where the events of a fit go."""
        raise NotImplementedError

    def observe(self, observation: Observation) -> None:
        raise NotImplementedError

    def observe_parts(self, event: OfParts) -> None:
        """Takes the news of a loop over parts, from any thread. Its times are POSIX seconds."""
        raise NotImplementedError

    def printed(self, text: str) -> None:
        """Takes what was just written to standard output or error. It must not raise."""
        raise NotImplementedError

    @property
    def follows_loops(self) -> bool:
        """Whether the calling thread's loop may be the training, and nothing else tells of it."""
        is_main = threading.current_thread() is threading.main_thread()
        return is_main and not (self.fitting.locked() or has_open_tracker()) and is_rank_zero()

    def tell_settings(self, settings: dict[str, float]) -> None:
        if is_rank_zero():
            self.observe(SettingsSeen(time.time(), settings))

    def tell_parts(self, event: OfParts) -> None:
        """A `Job` in the script tells of its parts by itself."""
        if is_rank_zero() and not has_open_job():
            self.observe_parts(event)

    def tee_output(self) -> None:
        """From now on, `printed` is told of each write. The streams stay the objects they were."""
        stream: Any
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "__dict__") and not isinstance(stream.write, _Tee):
                stream.write = _Tee(stream.write, self)


class _Tee:
    """Stands in for a stream's `write`. Of several around one another, the outermost tells."""

    def __init__(self, write: Callable[[str], object], listener: Listener) -> None:
        self._write, self._listener = write, listener

    def __call__(self, text: str) -> object:
        listener, is_outermost = self._listener, not self._listener.is_writing
        listener.is_writing = True
        try:
            written = self._write(text)
            if is_outermost:
                listener.printed(text)
            return written
        except BaseException as error:
            hide_our_frame(error)
            raise
        finally:
            if is_outermost:
                listener.is_writing = False


def has_open_job() -> bool:
    module = sys.modules.get("traineta.tracking.tracked_run")
    return any(it.is_explicit for it in getattr(module, "OPEN_JOBS", ()))


def has_open_tracker() -> bool:
    """Whether the script has a Tracker at work. One of an older traineta is taken to be."""
    module = sys.modules.get("traineta.tracker")
    return module is not None and bool(getattr(module, "any_is_open", lambda: True)())
