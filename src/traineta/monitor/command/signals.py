"""Signals and job control, between the process that the user started and the command's own.

A command that would have led its process group still leads one, since `timeout`, `setpgrp` and
`killpg` rely on that. Its group and ours then act as one: what is sent to ours is sent on to it,
the terminal goes to whichever needs it, and when it stops, so do we.
"""

import contextlib
import mmap
import os
import queue
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from traineta.monitor.command import witness
from traineta.monitor.command.foreground import ControllingTerminal
from traineta.portable.background import start_thread

ROUND_S = 0.25
BROADCAST_S = 0.02  # a signal for all processes, as Slurm's, reaches them one by one
SETTLING_S = 0.1  # in which a child's last output and modes reach the terminal, as it stops
LONGEST_ANSWER_S = 2.0
FOR_THE_TERMINAL = {signal.SIGTTIN, signal.SIGTTOU}
STOPS = {signal.SIGTSTP, *FOR_THE_TERMINAL}
ENDINGS = {signal.SIGTERM, signal.SIGINT}


class Witness:
    """A process of `witness.py` in a process group. One that fails has seen nothing."""

    def __init__(self, group: int, victims: list[int]) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._earlier: set[int] = set()
        # No path of ours is among its words, or `pkill -f traineta` would seem meant for all.
        program = Path(witness.__file__)
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            self.process = subprocess.Popen(
                [Path(sys.executable).resolve(), "-I", "-S", program.name, *map(str, victims)],
                cwd=program.parent,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                preexec_fn=lambda: os.setpgid(0, group),
            )

    @property
    def is_stopped(self) -> bool:
        return self.process is not None and _is_stopped(self.process.pid)

    def seen(self, ours: list[int]) -> set[int]:
        """The signals that it has had lately. `ours` are those that we have had in this round.

        One that it reports just before our own copy arrives is remembered for a round.
        """
        news = self._ask()
        seen = news | self._earlier
        self._earlier = news - set(ours)
        return seen

    def forget(self, number: int) -> None:
        """Passes over a signal that we have just sent to its group."""
        self._earlier = (self._earlier | self._ask()) - {number}

    def dismiss(self) -> None:
        if self.process:
            self.process.kill()
            self.process.communicate()

    def _ask(self) -> set[int]:
        process = self.process
        if not (process and process.stdin and process.stdout) or self.is_stopped:
            return set()
        with contextlib.suppress(OSError):
            process.stdin.write(b"?")
            if select.select([process.stdout], [], [], LONGEST_ANSWER_S)[0]:
                return {int(word) for word in process.stdout.read(4096).split()}
        return set()


class SignalRelay:
    """Stands for a child until it exits. It is made before any thread, with all signals blocked."""

    def __init__(
        self, child: int, group: int, terminal: ControllingTerminal, wants_terminal: bool
    ) -> None:
        """`group` is the child's, and `wants_terminal` whether it is to have the foreground."""
        self.has_asked_to_end = False
        self._waiter = os.getpid()
        self._child = child
        self._our_group = os.getpgrp()
        self._its_group = group
        self._terminal = terminal
        self._wants_terminal = wants_terminal
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._follows_a_stop = mmap.mmap(-1, 1)  # a flag that the monitor's process sees too
        victims = [child]
        self._its_witness = None
        if group != self._our_group:
            self._its_witness = Witness(group, [child, -group])
            if self._its_witness.process:
                victims.insert(0, self._its_witness.process.pid)
        self._our_witness = Witness(self._our_group, victims)

    def wait(self) -> int:
        """The child's exit status, which is negative for a signal."""
        start_thread(self._collect)
        while True:
            pid, status = os.waitpid(self._child, os.WNOHANG | os.WUNTRACED)
            if pid and not os.WIFSTOPPED(status):
                return os.waitstatus_to_exitcode(status)
            if pid and not self._gives_terminal_for(os.WSTOPSIG(status)):
                time.sleep(SETTLING_S)
                self._relay(self._next_signals(0))  # a SIGCONT may be among them
                if _is_stopped(self._child):
                    self._stop(os.WSTOPSIG(status))
            self._relay(self._next_signals(ROUND_S))

    def close(self) -> None:
        self._terminal.hand_over(self._its_group, self._our_group)
        self._our_witness.dismiss()
        if self._its_witness:
            self._its_witness.dismiss()

    def mirror_stops(self) -> None:
        """Keeps us and the child in one state. The monitor runs this, as it never stops.

        SIGSTOP to us stops the child too. If the child goes on by itself, so do we.
        """
        was_apart = False
        while True:
            time.sleep(ROUND_S)
            is_apart = not _is_stopped(self._child) and _is_stopped(self._waiter)
            if is_apart and was_apart and self._follows_a_stop[0]:
                _send(self._waiter, signal.SIGCONT)
            elif is_apart and was_apart:
                is_for_group = self._its_witness and self._our_witness.is_stopped
                _send(-self._its_group if is_for_group else self._child, signal.SIGSTOP)
            was_apart = is_apart

    def _collect(self) -> None:
        while True:
            self._signals.put(signal.sigwait(signal.valid_signals()))

    def _next_signals(self, timeout_s: float) -> list[int]:
        try:
            numbers = [self._signals.get(timeout=timeout_s)]
        except queue.Empty:
            return []
        if numbers != [signal.SIGCHLD]:
            time.sleep(BROADCAST_S)
        while not self._signals.empty():
            numbers.append(self._signals.get())
        return [number for number in numbers if number != signal.SIGCHLD]

    def _relay(self, numbers: list[int]) -> None:
        """Sends each signal where it would have gone, unless it has been there."""
        in_our_group = self._our_witness.seen(numbers)
        in_its_group = in_our_group
        if self._its_witness:
            in_its_group = self._its_witness.seen(numbers)
            for number in in_its_group & FOR_THE_TERMINAL:  # from a process behind a launcher
                self._gives_terminal_for(number)
                self._its_witness.forget(number)
        self.has_asked_to_end |= bool(ENDINGS & {*numbers, *in_its_group})
        if self._wants_terminal:
            self._terminal.hand_over(self._our_group, self._its_group)
        for number in numbers:
            if number in in_its_group:
                continue
            if number not in in_our_group:
                _send(self._child, number)
            elif not self._takes_terminal_for(number):
                self._send_to_its_group(number)

    def _gives_terminal_for(self, number: int) -> bool:
        """Whether the child's group was stopped only because ours has the terminal."""
        is_ours = self._terminal.foreground in (self._our_group, self._its_group)
        if not (number in FOR_THE_TERMINAL and self._its_witness and is_ours):
            return False
        self._wants_terminal = True
        self._terminal.hand_over(self._our_group, self._its_group)
        self._send_to_its_group(signal.SIGCONT)
        return True

    def _takes_terminal_for(self, number: int) -> bool:
        """The same for our own group, in which a pipeline's pager is."""
        if number not in FOR_THE_TERMINAL or self._terminal.foreground != self._its_group:
            return False
        self._wants_terminal = False
        self._terminal.hand_over(self._its_group, self._our_group)
        _send(-self._our_group, signal.SIGCONT)
        return True

    def _send_to_its_group(self, number: int) -> None:
        _send(-self._its_group, number)
        if self._its_witness:
            self._its_witness.forget(number)

    def _stop(self, number: int) -> None:
        """Stops as the child has, so that our parent sees it, and lets the child go on after."""
        if number in STOPS and self._its_witness and self._terminal.foreground == self._its_group:
            _send(-self._our_group, number)  # as the terminal would have, to a whole pipeline
            time.sleep(BROADCAST_S)
        self._follows_a_stop[0] = True
        signal.raise_signal(number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        signal.pthread_sigmask(signal.SIG_BLOCK, [number])
        self._follows_a_stop[0] = False
        # A group that no shell controls does not stop, and so no SIGCONT may come.
        others = set(self._next_signals(BROADCAST_S)) - STOPS - {signal.SIGCONT}
        self._relay(list(others))
        if self._its_witness:
            self._send_to_its_group(signal.SIGCONT)
        elif _is_stopped(self._child):
            _send(self._child, signal.SIGCONT)


def _send(target: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(target, number)


def _is_stopped(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False
