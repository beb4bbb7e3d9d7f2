"""`traineta run` on Windows: the command inherits everything, and is waited for.

The monitor is a thread of this process, and has the command's text from the hooks alone.
"""

import functools
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from typing import TextIO

from traineta.hooks.wire import destination
from traineta.monitor.command import execution
from traineta.monitor.command.feed import GAVE_UP, LONGEST_MONITOR_WAIT_S, ChildFeed, Output
from traineta.monitor.command.own_lines import OwnLines
from traineta.monitor.command.surroundings import Surroundings
from traineta.monitor.node_role import NodeRole
from traineta.portable.background import start_thread
from traineta.portable.guard import Guard

assert sys.platform == "win32"

STATUS_CONTROL_C_EXIT = 0xC000013A


class WindowsWaiter:
    """Runs one command with a monitor beside it."""

    def __init__(self, role: NodeRole | None, attaches: bool, guard: Guard) -> None:
        self._surroundings = Surroundings(role, attaches, guard)
        self._guard = guard

    def run(self, launch: Sequence[str], monitor: Callable[[ChildFeed], None]) -> int:
        """The command's exit status."""
        began = time.time()
        try:
            command = execution.start(launch, self._surroundings.environment())
        except OSError as error:
            self._surroundings.clear_up()
            execution.exit_unstarted(launch[0], error)
        outputs = [Output(destination(descriptor), [descriptor]) for descriptor in (1, 2)]
        feed = ChildFeed(command.pid, os.getpid(), began, self._surroundings.mailbox, outputs)
        following = start_thread(lambda: self._follow(feed, monitor))
        status = command.wait()
        feed.add_exit(feed.age_s, -signal.SIGINT if status == STATUS_CONTROL_C_EXIT else status)
        following.join(LONGEST_MONITOR_WAIT_S)
        if following.is_alive():
            self._guard.warn(GAVE_UP)
        self._surroundings.clear_up()
        return status

    def _follow(self, feed: ChildFeed, monitor: Callable[[ChildFeed], None]) -> None:
        try:
            if sys.stderr:
                sys.stderr = OwnLines(feed, functools.partial(_write_at_once, sys.stderr))
            feed.listen()
            monitor(feed)
        except Exception as error:
            self._guard.absorb(error, "follow the run")


def _write_at_once(stream: TextIO, text: str) -> None:
    """Goes through Python's stream, which knows a console's encoding and a file's line ends."""
    stream.write(text)
    stream.flush()
