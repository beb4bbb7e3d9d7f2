"""The start of the user's command, with all that it would have had without us, and its end."""

import contextlib
import errno
import os
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from traineta.errors import TrainetaError

# The statuses with which a shell exits.
MISSING_PROGRAM = 127
UNUSABLE_PROGRAM = 126


class MissingProgramError(TrainetaError):
    """The command names no program."""


def require_program(name: str) -> None:
    if not shutil.which(name):
        raise MissingProgramError(f"{name} is not a command that can be run here; check PATH")


def given_environment() -> dict[str, str]:
    """Our environment, without the LC_CTYPE that Python sets for itself in the C locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):
        entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
        given = [entry for entry in entries if entry.startswith("LC_CTYPE=")]
        if given:
            environment["LC_CTYPE"] = given[0].removeprefix("LC_CTYPE=")
        else:
            environment.pop("LC_CTYPE", None)
    return environment


def exit_unstarted(program: str, error: OSError) -> NoReturn:
    """Says why the program did not start, and exits as a shell does."""
    with contextlib.suppress(OSError):
        print(f"traineta: {program} cannot be run ({error.strerror})", file=sys.stderr)
    os._exit(MISSING_PROGRAM if error.errno == errno.ENOENT else UNUSABLE_PROGRAM)


if sys.platform == "win32":
    import _winapi
    import subprocess

    def start(launch: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
        """Starts the command with our console and handles. From now on, Ctrl-C is for it alone."""
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, signal.SIG_IGN)  # which a child does not inherit
        # Windows would look beside our own Python before it looks on PATH, and for no batch file.
        program = shutil.which(launch[0]) or launch[0]
        return subprocess.Popen([program, *launch[1:]], env=environment, close_fds=False)

    def become(launch: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
        """Runs the command and exits as it does, since Windows cannot replace a process."""
        try:
            command = start(launch, environment)
        except OSError as error:
            exit_unstarted(launch[0], error)
        exit_as(command.wait())

    def exit_as(status: int) -> NoReturn:
        """Exits with all 32 bits of the command's status, which `sys.exit` would not."""
        # An exit unloads libraries, and may hang on a lock that one of our threads has held.
        _winapi.TerminateProcess(_winapi.GetCurrentProcess(), status)
        raise SystemExit(status)  # which is never reached

else:
    import resource

    def become(launch: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
        """Replaces this process with the command, or exits as a shell does where it cannot."""
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(launch[0], list(launch), environment)
        except OSError as error:
            exit_unstarted(launch[0], error)

    def exit_as(status: int) -> NoReturn:
        """Exits with the command's status. If a signal has killed that, it dies of it too."""
        if status < 0:
            signal_number = -status
            # Our core dump would overwrite the command's.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with contextlib.suppress(OSError):
                signal.signal(signal_number, signal.SIG_DFL)
            signal.raise_signal(signal_number)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal_number])
        sys.exit(status)
