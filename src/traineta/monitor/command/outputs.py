"""A command's standard output and error, and the way in which the text of each is had."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Callable
from pathlib import Path

from traineta.hooks.wire import destination
from traineta.monitor.command.feed import Output
from traineta.monitor.command.foreground import ControllingTerminal
from traineta.monitor.command.relays import Relay, TerminalRelay, pipe_relay
from traineta.monitor.command.side_reader import SideReader


def open_outputs(hooks_tell_all: Callable[[], bool], terminal: ControllingTerminal) -> list[Output]:
    """The command's outputs. Two streams that lead to one place stay one, to keep their order."""
    outputs: dict[str, Output] = {}
    for descriptor in (1, 2):
        if os.get_inheritable(descriptor):  # else the command is to find it closed
            place = destination(descriptor)
            outputs.setdefault(place, Output(place, [])).descriptors.append(descriptor)
    for output in outputs.values():
        descriptor = output.descriptors[0]
        status = os.fstat(descriptor)
        with contextlib.suppress(OSError):  # the command needs neither
            if stat.S_ISREG(status.st_mode):
                output.reader = SideReader(descriptor)
            elif _can_be_relayed(descriptor) and not hooks_tell_all():
                output.relay = _relay_for(os.dup(descriptor), terminal)
                output.destination = destination(output.relay.inlet)
    return list(outputs.values())


def is_pipe(descriptor: int) -> bool:
    return stat.S_ISFIFO(os.fstat(descriptor).st_mode)


def _can_be_relayed(descriptor: int) -> bool:
    """Whether its only error is that its reader has gone, which a relay can pass back."""
    status = os.fstat(descriptor)
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        return False
    if is_pipe(descriptor) or stat.S_ISSOCK(status.st_mode) or os.isatty(descriptor):
        return True
    return os.path.samestat(status, Path(os.devnull).stat())


def _relay_for(outlet: int, terminal: ControllingTerminal) -> Relay:
    return TerminalRelay(outlet, terminal) if os.isatty(outlet) else pipe_relay(outlet)
