"""The process that the user starts with `traineta run`. It starts the command, and waits for it.

It stands between the command and the world as little as it can: only signals and the exit status
must pass through it. All that forecasts, records or draws is in the monitor's process.
"""

import functools
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence

from traineta.monitor.command.descriptors import close_all_but, reserve_standard_descriptors
from traineta.monitor.command.execution import UNUSABLE_PROGRAM, become, given_environment
from traineta.monitor.command.feed import ChildFeed, Output
from traineta.monitor.command.foreground import CommandAsTenant, ControllingTerminal
from traineta.monitor.command.monitor_process import MonitorProcess
from traineta.monitor.command.outputs import is_pipe, open_outputs
from traineta.monitor.command.plain_python import is_plain_python
from traineta.monitor.command.signals import SignalRelay
from traineta.monitor.command.surroundings import Surroundings
from traineta.monitor.node_role import NodeRole
from traineta.portable.background import start_thread
from traineta.portable.guard import Guard
from traineta.views.footer import Footer


class Waiter:
    """Runs one command with a monitor beside it."""

    def __init__(self, role: NodeRole | None, attaches: bool, guard: Guard) -> None:
        """From now on, signals wait until there is a command to pass them on to."""
        reserve_standard_descriptors()
        self._given_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self._given_child_handler = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._guard = guard
        self._terminal = ControllingTerminal()
        self._leads_group = os.getpgrp() == os.getpid()
        # The rest of a pipeline is in our group, which keeps the terminal until the command asks.
        self._gives_terminal = not (is_pipe(1) or is_pipe(2))
        self._surroundings = Surroundings(role, attaches, guard)
        self._mailbox = self._surroundings.mailbox

    def run(self, launch: Sequence[str], monitor: Callable[[ChildFeed], None]) -> int:
        """The command's exit status, which is negative for a signal."""
        try:
            return self._run(launch, monitor)
        finally:
            self._surroundings.clear_up()

    def _run(self, launch: Sequence[str], monitor: Callable[[ChildFeed], None]) -> int:
        environment = self._surroundings.environment()
        outputs = self._open_outputs(launch, environment)
        began = time.time()
        child = self._start(launch, environment, outputs)
        group = child if self._leads_group else os.getpgrp()
        feed = ChildFeed(child, os.getpid(), began, self._mailbox, outputs)
        relayed = {number: output.relay for number, output in enumerate(outputs) if output.relay}
        for_monitor = self._descriptors_of_monitor(outputs)
        for_us = {self._terminal.descriptor}
        for relay in relayed.values():
            for_us |= relay.descriptors
        close_all_but(for_monitor | for_us)
        signals = SignalRelay(child, group, self._terminal, self._gives_terminal)
        Footer.tenant = CommandAsTenant({os.getpgrp(), group})

        def work() -> None:
            start_thread(signals.mirror_stops)
            try:
                monitor(feed)
            finally:
                if feed.is_over.is_set():  # we may have been killed
                    self._surroundings.clear_up()

        monitor_process = MonitorProcess(feed, for_monitor, work, self._guard)
        for descriptor in for_monitor:
            os.close(descriptor)
        for number, relay in relayed.items():
            relay.group = group
            relay.start(functools.partial(monitor_process.send_output, number))
        status = signals.wait()
        ended_at = feed.age_s
        for relay in relayed.values():
            relay.drain()
        signals.close()
        monitor_process.finish(ended_at, status, signals.has_asked_to_end)
        return status

    def _open_outputs(self, launch: Sequence[str], environment: Mapping[str, str]) -> list[Output]:
        @functools.cache
        def hooks_tell_all() -> bool:
            has_wire = self._mailbox is not None and self._mailbox.wire is not None
            return has_wire and is_plain_python(launch, environment)

        return open_outputs(hooks_tell_all, self._terminal)

    def _descriptors_of_monitor(self, outputs: list[Output]) -> set[int]:
        descriptors = {output.reader.descriptor for output in outputs if output.reader}
        if self._mailbox and self._mailbox.wire is not None:
            descriptors.add(self._mailbox.wire.descriptor)
        return descriptors

    def _start(
        self, launch: Sequence[str], environment: Mapping[str, str], outputs: list[Output]
    ) -> int:
        """The command's process id, once it is in its process group."""
        has_begun, is_beginning = os.pipe()
        try:
            child = os.fork()
        except OSError as error:
            self._guard.absorb(error, "start a process beside the command")
            self._surroundings.clear_up()
            self._restore_signals()
            become(launch, given_environment())
        if child == 0:
            try:
                self._prepare_child(outputs)
                become(launch, environment)
            finally:
                os._exit(UNUSABLE_PROGRAM)
        os.close(is_beginning)
        os.read(has_begun, 1)  # its exec closes the pipe
        return child

    def _prepare_child(self, outputs: list[Output]) -> None:
        if self._leads_group:
            os.setpgid(0, 0)
        if self._leads_group and self._gives_terminal:
            self._terminal.hand_over(os.getppid(), os.getpid())
        for output in outputs:
            if output.relay:
                for descriptor in output.descriptors:
                    os.dup2(output.relay.inlet, descriptor)
        self._restore_signals()

    def _restore_signals(self) -> None:
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, self._given_child_handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._given_mask)
