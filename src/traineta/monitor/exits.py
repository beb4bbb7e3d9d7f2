"""What a command's exit status says of its end."""

import signal

from traineta.portable.events import Outcome

SHELLS_OFFSET = 128  # a shell exits with this plus the signal that has ended its command
# The system sends these, or the process can do nothing about them. Any other asks it to end.
_FATAL_NAMES = ("SIGKILL", "SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL", "SIGFPE", "SIGXCPU")
_FATAL = {int(getattr(signal, name)): name for name in _FATAL_NAMES if hasattr(signal, name)}


def describe_exit(status: int) -> str:
    return f"exit status {status}" if status >= 0 else f"signal {-status}"


def outcome_of_exit(status: int) -> tuple[Outcome, str | None]:
    """The outcome and its cause, for a status that is negative for a signal."""
    if status == 0:
        return "finished", None
    signal_number = -status if status < 0 else status - SHELLS_OFFSET
    if signal_number in _FATAL:
        return "died", f"{describe_exit(status)}, {_FATAL[signal_number]}"
    if status < 0:
        return "interrupted", describe_exit(status)
    return "failed", describe_exit(status)
