"""Starts `monitor/stand_in.py` if the monitor's process goes before its work is done."""

import contextlib
import json
import os
import subprocess
import sys

from traineta.portable.background import start_thread

LONGEST_WAIT_S = 5.0  # for a stand-in to record the end
_DONE = b"done\n"
# Without this, a file of the user's in the working folder could take the place of a module.
_PROGRAM = "import sys; del sys.path[0]; from traineta.monitor.stand_in import main; main()"


class Succession:
    """A pipe from the monitor to the waiter, whose end tells of the monitor's. Made before both."""

    def __init__(self) -> None:
        self._waiters_end, self.monitors_end = os.pipe()
        self._stand_in: subprocess.Popen[bytes] | None = None

    def hand_over(self, line: bytes) -> None:
        """In the monitor: leaves the line that a stand-in would begin with."""
        with contextlib.suppress(OSError):  # the waiter may have been killed
            os.write(self.monitors_end, line)

    def dismiss(self) -> None:
        """In the monitor: says that no stand-in is needed."""
        self.hand_over(_DONE)

    def watch(self) -> None:
        """In the waiter: from now on, a thread waits for the monitor to go."""
        os.close(self.monitors_end)
        self._thread = start_thread(self._start_if_lost)

    def finish(self, at: float, status: int) -> None:
        """In the waiter, once the monitor has gone: tells any stand-in of the command's exit."""
        self._thread.join(LONGEST_WAIT_S)
        if self._stand_in:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                self._stand_in.communicate(json.dumps([at, status]).encode(), LONGEST_WAIT_S)

    def _start_if_lost(self) -> None:
        with os.fdopen(self._waiters_end, "rb") as pipe:
            line = pipe.readline()
            if line in (b"", _DONE) or pipe.readline() == _DONE:
                return
        with contextlib.suppress(OSError):
            self._stand_in = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            assert self._stand_in.stdin
            self._stand_in.stdin.write(line)
