"""Runs a command in our place: its input, output, signals and exit status pass through.

The process that the user started does only this. All that forecasts, records or draws is in a
monitor process, which is sent a copy of the output, and may die or hang without the job noticing.
"""

import contextlib
import io
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import NoReturn

from traineta.portable.background import BackgroundWriter, start_thread
from traineta.portable.guard import Guard
from traineta.process.child import RELAYED, Child, Sentinel, handling, new_report_folder, with_hooks
from traineta.process.feed import ChildFeed, exit_frame, output_frame
from traineta.process.node_role import ROLE, NodeRole
from traineta.process.output import passing_channels

LONGEST_MONITOR_WAIT_S = 8.0  # after the job has ended


def run_relayed(
    launch: Sequence[str],
    role: NodeRole | None,
    monitor: Callable[[ChildFeed], None],
    guard: Guard,
    attaches: bool,
) -> int:
    """The command's exit status. It shares our input, terminal and process group."""
    try:
        channels = passing_channels()
    except OSError as error:
        guard.absorb(error, "read the command's output")
        run_bare(launch)
    folder = role.folder if role else _report_folder(guard)
    try:
        environment = ({ROLE: role.key} if role else {}) | (with_hooks() if attaches else {})
        child = Child(launch, folder, channels, environment)
        monitor_process = MonitorProcess(child, monitor, guard)
        child.relay_output(monitor_process.send_output)
        signals = SignalRelay(child)
        with handling(RELAYED, signals.relay), handling(["WINCH"], signals.resize):
            at, status = child.wait()
            signals.close()
            monitor_process.finish(at, status)
        return status
    finally:
        if folder and (role is None or role.leads):
            shutil.rmtree(folder, ignore_errors=True)


def run_bare(launch: Sequence[str]) -> NoReturn:
    """Becomes the command, with the signals that Python ignores heeded again."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(launch[0], list(launch))


def _report_folder(guard: Guard) -> Path | None:
    try:
        return new_report_folder()
    except OSError as error:
        guard.absorb(error, "make a folder for a Tracker in the command to report to")
        return None


class SignalRelay:
    """Sends a signal on to the child, unless it went to our whole group and so has reached it."""

    def __init__(self, child: Child) -> None:
        self._child = child
        self._sentinel: Sentinel | None = self._new_sentinel()

    def relay(self, number: int, _: FrameType | None) -> None:
        if self._sentinel and self._sentinel.was_signalled():
            self._sentinel = self._new_sentinel()
        else:
            self._child.process.send_signal(number)

    def resize(self, number: int, _: FrameType | None) -> None:
        for channel in self._child.channels:
            channel.resize()

    def close(self) -> None:
        sentinel, self._sentinel = self._sentinel, None
        if sentinel:
            sentinel.dismiss()

    def _new_sentinel(self) -> Sentinel | None:
        with contextlib.suppress(OSError):  # no process can be had, and the job needs none
            return Sentinel(self._child.process.pid)
        return None


class OwnLines(io.TextIOBase):
    """The monitor's standard error in a log. It ends the line that a progress bar has left open."""

    def __init__(self, feed: ChildFeed, channel: int) -> None:
        self._feed, self._channel = feed, channel

    def write(self, text: str) -> int:
        is_open = not self._feed.ends_a_line.get(self._channel, True)
        self._feed.ends_a_line[self._channel] = True
        os.write(2, (f"\n{text}" if is_open else text).encode(errors="replace"))
        return len(text)


class MonitorProcess:
    """The fork of this process that runs the monitor. Nothing here waits for it but `finish`."""

    def __init__(self, child: Child, monitor: Callable[[ChildFeed], None], guard: Guard) -> None:
        """It must be made before any thread is."""
        self._guard = guard
        self._writer: BackgroundWriter | None = None
        self._sending = threading.Lock()
        try:
            theirs, self._pipe = os.pipe()
            self._pid = os.fork()
        except OSError as error:
            guard.absorb(error, "start its monitor")
            return
        if self._pid == 0:
            self._become_monitor(child, theirs, monitor)
        os.close(theirs)
        self._writer = BackgroundWriter(self._write, lambda: os.close(self._pipe))

    def send_output(self, at: float, channel: int, chunk: bytes) -> None:
        if self._writer:
            with self._sending:
                self._writer.put(output_frame(at, channel, chunk))

    def finish(self, at: float, status: int) -> None:
        """Tells it of the exit, gives it some time for its last words, and then ends it."""
        if self._writer is None:
            return
        deadline = time.monotonic() + LONGEST_MONITOR_WAIT_S
        self._writer.wait(LONGEST_MONITOR_WAIT_S)
        self._writer.put(exit_frame(at, status))
        self._writer.close(timeout_s=0)
        while not (ended := os.waitpid(self._pid, os.WNOHANG))[0] and time.monotonic() < deadline:
            time.sleep(0.01)
        if not ended[0]:
            os.kill(self._pid, signal.SIGKILL)
            self._guard.warn("gave up on its monitor, which did not end; the job was not affected")
        elif ended[1]:
            self._guard.warn("lost its monitor, and so the forecast; the job was not affected")

    def _write(self, frame: bytes) -> None:
        while frame:
            frame = frame[os.write(self._pipe, frame) :]

    def _become_monitor(
        self, child: Child, pipe: int, monitor: Callable[[ChildFeed], None]
    ) -> NoReturn:
        """It holds nothing of the job's but standard error, and outlasts the job's signals."""
        try:
            for descriptor in (self._pipe, *(channel.source for channel in child.channels)):
                os.close(descriptor)
            nothing = os.open(os.devnull, os.O_RDWR)
            os.dup2(nothing, 0)
            os.dup2(nothing, 1)
            if not os.isatty(2):
                sys.stderr = OwnLines(child.feed, len(child.channels) - 1)
            with handling(RELAYED, signal.SIG_IGN):
                start_thread(lambda: child.feed.read_frames(os.fdopen(pipe, "rb")))
                monitor(child.feed)
        except Exception as error:
            self._guard.absorb(error, "follow the run")
        finally:
            with contextlib.suppress(Exception):
                sys.stderr.flush()
            os._exit(0)
