"""The controlling terminal, which `traineta run` shares with its command's process group."""

import contextlib
import os
import termios
from collections.abc import Iterator

from traineta.views.footer import Tenant

_LOCAL_MODES = 3  # their place among a terminal's attributes


class ControllingTerminal:
    """Says which process group is in the foreground, and changes it. There may be no terminal.

    The caller must have SIGTTOU blocked.
    """

    def __init__(self) -> None:
        self.descriptor = -1
        with contextlib.suppress(OSError):
            self.descriptor = os.open(os.ctermid(), os.O_RDWR | os.O_NONBLOCK)

    @property
    def foreground(self) -> int | None:
        try:
            return os.tcgetpgrp(self.descriptor)
        except (OSError, ValueError):
            return None

    def hand_over(self, giver: int, taker: int) -> None:
        """Puts the group `taker` in the foreground, if the group `giver` is there."""
        if giver != taker and self.foreground == giver:
            with contextlib.suppress(OSError):
                os.tcsetpgrp(self.descriptor, taker)

    @contextlib.contextmanager
    def borrowed_from(self, group: int) -> Iterator[None]:
        """Only the foreground may read from a terminal."""
        lends = self.foreground == group
        self.hand_over(group, os.getpgrp())
        try:
            yield
        finally:
            if lends:
                self.hand_over(os.getpgrp(), group)


class CommandAsTenant(Tenant):
    """The command, as the footer that its monitor draws has to know it."""

    def __init__(self, groups: set[int]) -> None:
        self._groups = groups

    def has_group(self, group: int) -> bool:
        return group in self._groups

    def fills_the_screen(self, terminal: int) -> bool:
        """A pager or a curses program is known by reading single keys."""
        try:
            return not termios.tcgetattr(terminal)[_LOCAL_MODES] & termios.ICANON
        except termios.error:
            return False
