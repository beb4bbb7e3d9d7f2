"""The process in which the monitor of `traineta run` works. The job never notices its fate."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from traineta.monitor.command.descriptors import close_all_but
from traineta.monitor.command.feed import (
    GAVE_UP,
    LONGEST_MONITOR_WAIT_S,
    ChildFeed,
    exit_frame,
    output_frame,
)
from traineta.monitor.command.own_lines import OwnLines
from traineta.monitor.command.succession import Succession
from traineta.portable.background import BackgroundWriter, start_thread
from traineta.portable.guard import Guard

# Slurm and `pkill` send these to every process, and the monitor has yet to record the job's end.
_OUTLASTED = ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "ALRM", "XCPU", "TSTP", "TTIN", "TTOU")


class MonitorProcess:
    """A fork of this process, in a process group of its own. Only `finish` waits for it."""

    def __init__(
        self, feed: ChildFeed, needed: set[int], monitor: Callable[[], None], guard: Guard
    ) -> None:
        """It must be made before any thread is. It keeps the `needed` descriptors alone."""
        self._feed = feed
        self._guard = guard
        self._writer: BackgroundWriter | None = None
        self._sending = threading.Lock()
        try:
            theirs, self._pipe = os.pipe()
            self._succession = Succession()
            self._pid = os.fork()
        except OSError as error:
            guard.absorb(error, "start its monitor")
            return
        if self._pid == 0:
            self._become_monitor(theirs, needed, monitor)
        os.close(theirs)
        self._succession.watch()
        self._writer = BackgroundWriter(self._write, lambda: os.close(self._pipe))

    def send_output(self, number: int, content: bytes) -> None:
        if self._writer:
            with self._sending:
                self._writer.put(output_frame(self._feed.age_s, number, content))

    def finish(self, at: float, status: int, was_asked: bool) -> None:
        """Tells it of the exit, gives it some time for its last words, and then ends it."""
        if self._writer is None:
            return
        deadline = time.monotonic() + LONGEST_MONITOR_WAIT_S
        self._writer.wait(LONGEST_MONITOR_WAIT_S)
        self._writer.put(exit_frame(at, status, was_asked))
        self._writer.close(timeout_s=0)
        while not (ended := os.waitpid(self._pid, os.WNOHANG))[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        if not ended[0]:
            os.kill(self._pid, signal.SIGKILL)
            self._guard.warn(GAVE_UP)
        elif ended[1]:
            self._guard.warn("lost its monitor, and so the forecast; the job was not affected")
        self._succession.finish(at, status)

    def _write(self, frame: bytes) -> None:
        while frame:
            frame = frame[os.write(self._pipe, frame) :]

    def _become_monitor(self, pipe: int, needed: set[int], monitor: Callable[[], None]) -> NoReturn:
        try:
            os.setpgid(0, 0)
            close_all_but(needed | {pipe, self._succession.monitors_end})
            self._feed.succession = self._succession
            for name in _OUTLASTED:
                signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])
            if not os.isatty(2):
                sys.stderr = OwnLines(self._feed, _write_to_the_log)
            self._feed.listen()
            start_thread(lambda: self._feed.read_frames(os.fdopen(pipe, "rb")))
            monitor()
            self._succession.dismiss()
        except Exception as error:
            self._guard.absorb(error, "follow the run")
        finally:
            with contextlib.suppress(Exception):
                sys.stderr.flush()
            os._exit(0)


def _write_to_the_log(text: str) -> None:
    os.write(2, text.encode(errors="replace"))
