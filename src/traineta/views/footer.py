"""Rows pinned to the foot of a terminal, while all other output scrolls above them.

A scroll region does this without taking over standard output, so that a framework's own progress
bar, `print` and child processes all work as they did.
"""

import os
import subprocess
from typing import ClassVar

SAVE, RESTORE = "\x1b7", "\x1b8"
WHOLE_SCREEN = f"{SAVE}\x1b[r{RESTORE}"
RELEASE = f"{WHOLE_SCREEN}\x1b[J"


class Tenant:
    """The program on whose terminal a footer is drawn. This one is our own process."""

    def is_foreground(self, terminal: int) -> bool:
        """A job sent to the background must not paint over the shell.

        A launcher such as torchrun leaves its workers with no controlling terminal to ask.
        """
        try:
            return self.has_group(os.tcgetpgrp(terminal))
        except OSError:
            return True

    def has_group(self, group: int) -> bool:
        return group == os.getpgrp()

    def fills_the_screen(self, terminal: int) -> bool:
        return False


class Footer:
    """The rows at the foot of one terminal."""

    tenant: ClassVar[Tenant] = Tenant()  # a monitor puts its command here
    _holder: ClassVar["Footer | None"] = None  # a terminal has one foot; the newest run takes it

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._layout: tuple[os.terminal_size, int] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None
        Footer._holder = self

    @property
    def size(self) -> os.terminal_size:
        return os.get_terminal_size(self._descriptor)

    def draw(self, rows: list[str]) -> None:
        size, Footer._holder = self.size, Footer._holder or self
        if Footer._holder is not self:
            self._layout = None
            return
        if size.lines < len(rows) + 4 or not self.tenant.is_foreground(self._descriptor):
            self._withdraw(RELEASE)
            return
        if self.tenant.fills_the_screen(self._descriptor):
            self._withdraw(WHOLE_SCREEN)
            return
        top = size.lines - len(rows)
        room = ""
        if self._layout != (size, len(rows)):
            room = RELEASE + "\x1bD" * len(rows) + f"\x1b[{len(rows)}A"
            self._layout = (size, len(rows))
            self._watchdog = self._watchdog or self._start_watchdog()
        painted = "".join(f"\x1b[{top + 1 + i};1H\x1b[2K{row}" for i, row in enumerate(rows))
        self._write(f"{room}{SAVE}\x1b[1;{top}r{painted}{RESTORE}")

    def close(self) -> None:
        if self._watchdog:
            self._watchdog.kill()
            self._watchdog.communicate()
        if Footer._holder is self:
            Footer._holder = None
            if self._watchdog and self.tenant.is_foreground(self._descriptor):
                self._write(RELEASE)
            else:
                self._withdraw(RELEASE)
        self._watchdog = None

    def _withdraw(self, codes: str) -> None:
        if self._layout:
            self._layout = None
            self._write(codes)

    def _start_watchdog(self) -> "subprocess.Popen[bytes]":
        """Releases the terminal when this process is killed, which closes the pipe."""
        return subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; printf %s "$0"', RELEASE],
            stdin=subprocess.PIPE,
            stdout=self._descriptor,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _write(self, text: str) -> None:
        os.write(self._descriptor, text.encode())
