"""The start of the user's command, with all that it would have been given without us."""

import contextlib
import errno
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

# The statuses with which a shell exits.
MISSING_PROGRAM = 127
UNUSABLE_PROGRAM = 126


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


def become(launch: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process with the command, or exits as a shell does where it cannot."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(launch[0], list(launch), environment)
    except OSError as error:
        with contextlib.suppress(OSError):
            print(f"traineta: {launch[0]} cannot be run ({error.strerror})", file=sys.stderr)
        os._exit(MISSING_PROGRAM if error.errno == errno.ENOENT else UNUSABLE_PROGRAM)
