"""The program that tells which signals have reached a process group, by being a member of it.

It starts with all signals blocked, and answers each byte of its input with a line of the numbers
that have come since. Its input ends only if `traineta run` is killed, and it then kills the
processes and groups that its arguments name. It needs only the standard library.
"""

import contextlib
import os
import signal
import sys
import time

GROUP_DELAY_S = 0.2  # in which another witness may kill this one, and so spare the group


def main(victims: list[int]) -> None:
    with contextlib.suppress(OSError):
        while os.read(0, 1):
            numbers = [str(int(signal.sigwait([number]))) for number in signal.sigpending()]
            os.write(1, f"{' '.join(numbers)}\n".encode())
    for victim in victims:
        if victim < 0:
            time.sleep(GROUP_DELAY_S)
        with contextlib.suppress(OSError):
            os.kill(victim, signal.SIGKILL)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]])
