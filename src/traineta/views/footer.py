"""Rows pinned to the foot of a terminal, while all other output scrolls above them.

A scroll region does this without taking over standard output, so that a framework's own progress
bar, `print` and child processes all work as they did.
"""

import os
import subprocess
from typing import ClassVar

SAVE_CURSOR = "\x1b7"
RESTORE_CURSOR = "\x1b8"
CURSOR_DOWN = "\x1bD"  # which scrolls at the last row
ERASE_ROW = "\x1b[2K"
ERASE_BELOW = "\x1b[J"
WHOLE_SCREEN = f"{SAVE_CURSOR}\x1b[r{RESTORE_CURSOR}"  # which ends the scroll region
RELEASE = f"{WHOLE_SCREEN}{ERASE_BELOW}"
LEAST_SCROLLING_ROWS = 4


class Tenant:
    """The program on whose terminal a footer is drawn. This one is our own process."""

    def is_foreground(self, terminal: int) -> bool:
        """Whether it has the terminal. A job in the background must not paint over the shell.

        A launcher such as torchrun leaves its workers with no controlling terminal to ask.
        """
        try:
            return self.has_group(os.tcgetpgrp(terminal))
        except OSError:
            return True

    def has_group(self, group: int) -> bool:
        """Whether that process group is the program's."""
        return group == os.getpgrp()

    def fills_the_screen(self, terminal: int) -> bool:
        """Whether the program draws on the whole screen, as an editor does."""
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
        """Paints the rows, or withdraws them while the terminal has no place for them."""
        size = self.size
        if Footer._holder is None:
            Footer._holder = self
        if Footer._holder is not self:
            self._layout = None
            return
        top = size.lines - len(rows)
        if top < LEAST_SCROLLING_ROWS or not self.tenant.is_foreground(self._descriptor):
            self._withdraw(RELEASE)
            return
        if self.tenant.fills_the_screen(self._descriptor):
            self._withdraw(WHOLE_SCREEN)
            return

        codes = ""
        if self._layout != (size, len(rows)):
            # Moving down and up again scrolls the output out of the rows' way.
            codes = RELEASE + CURSOR_DOWN * len(rows) + f"\x1b[{len(rows)}A"
            self._layout = (size, len(rows))
            if self._watchdog is None:
                self._watchdog = self._start_watchdog()
        scroll_region = f"\x1b[1;{top}r"
        codes += SAVE_CURSOR + scroll_region
        for number, row in enumerate(rows, start=top + 1):
            codes += f"\x1b[{number};1H{ERASE_ROW}{row}"
        self._write(codes + RESTORE_CURSOR)

    def close(self) -> None:
        """Erases the rows, and lets the whole screen scroll again."""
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
        """Starts a shell that releases the terminal if this process is killed, closing its pipe."""
        return subprocess.Popen(
            ["/bin/sh", "-c", 'read -r _; printf %s "$0"', RELEASE],
            stdin=subprocess.PIPE,
            stdout=self._descriptor,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _write(self, text: str) -> None:
        os.write(self._descriptor, text.encode())
