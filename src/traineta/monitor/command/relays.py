"""Stand-ins for a pipe or a terminal, which pass a command's output on and keep a copy to read."""

import contextlib
import fcntl
import math
import os
import select
import signal
import stat
import struct
import subprocess
import termios
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from traineta.monitor.command.foreground import ControllingTerminal
from traineta.portable.background import start_thread

CAPTURED_SIZE = (50, 200)  # rows and columns
TICK_S = 0.05  # between two looks at a terminal's size, modes and keys
READS_AFTER_EXIT = 300  # enough to empty a pipe or a terminal
_CHUNK = 2**16
_OUTPUT_MODES = 1  # their place among a terminal's attributes
_ADDS_RETURNS = termios.OPOST | termios.ONLCR


class Relay:
    """The command writes to `inlet`, and a thread passes that on to `outlet`, if there is one."""

    tick_s: float | None = None

    def __init__(self, source: int, inlet: int, outlet: int | None) -> None:
        self.inlet = inlet
        self.group = os.getpgrp()  # the command's
        self._source = source
        self._outlet = outlet
        self._exit_seen, self._exit_told = os.pipe()

    @property
    def descriptors(self) -> set[int]:
        """Those that it needs once the command has started."""
        own = {self._source, self._exit_seen, self._exit_told}
        return own if self._outlet is None else own | {self._outlet}

    def start(self, copy_to: Callable[[bytes], None]) -> None:
        """`copy_to` must never wait."""
        self._thread: threading.Thread = start_thread(lambda: self._run(copy_to))

    def drain(self) -> None:
        """Once the command has exited, waits until all that it wrote has been passed on."""
        os.write(self._exit_told, b".")
        self._thread.join()
        os.close(self._exit_told)
        os.close(self._exit_seen)

    def _run(self, copy_to: Callable[[bytes], None]) -> None:
        """When either side closes, so does the other, and each end learns of it as ever."""
        with contextlib.suppress(OSError):  # which is also how a terminal tells of its end
            self._pump(copy_to)
        self._tick()
        os.close(self._source)
        if self._outlet is not None:
            os.close(self._outlet)

    def _pump(self, copy_to: Callable[[bytes], None]) -> None:
        watched = [self._source, self._exit_seen]
        if self._outlet is not None and _is_write_end(self._outlet):
            watched.append(self._outlet)  # which turns readable when its reader has gone
        reads_after_exit = 0
        while True:
            ready = select.select(watched, [], [], self.tick_s)[0]
            if self._outlet in ready:
                return
            self._tick()
            if self._exit_seen in ready:
                reads_after_exit += 1
                if self._source not in ready or reads_after_exit > READS_AFTER_EXIT:
                    self._hand_over()
                    return
            if self._source in ready:
                chunk = self._read()
                if not chunk:
                    return
                copy_to(chunk)
                self._write(chunk)

    def _tick(self) -> None:
        """Keeps the inlet like the outlet."""

    def _read(self) -> bytes:
        return os.read(self._source, _CHUNK)

    def _write(self, chunk: bytes) -> None:
        while chunk and self._outlet is not None:
            try:
                chunk = chunk[os.write(self._outlet, chunk) :]
            except BlockingIOError:  # another process has made it non-blocking
                select.select([], [self._outlet], [])

    def _hand_over(self) -> None:
        """A process that the command has left behind may print for longer than we live."""
        if self._outlet is not None:
            self._successor = subprocess.Popen(
                ["/bin/sh", "-c", "trap '' HUP INT QUIT TERM; command -p cat"],
                stdin=self._source,
                stdout=self._outlet,
                stderr=subprocess.DEVNULL,
            )


class TerminalRelay(Relay):
    """A pseudo-terminal with the size and the modes of the real one.

    The command keeps the real one for its input and its job control. So keys are passed on only to
    a process that waits for them on its output, as `less` does, and those typed ahead stay.
    """

    tick_s = TICK_S

    def __init__(self, outlet: int, controlling: ControllingTerminal) -> None:
        super().__init__(*os.openpty(), outlet)
        self._real = outlet
        self._controlling = controlling
        self._inlet_name = os.ttyname(self.inlet)
        self._size = b""
        self._resize_due_at = math.inf
        self._copy_size()
        termios.tcsetattr(self.inlet, termios.TCSANOW, termios.tcgetattr(outlet))
        self._own_modes = termios.tcgetattr(self.inlet)
        self._real_modes = termios.tcgetattr(outlet)

    @property
    def _is_ours(self) -> bool:
        return self._controlling.foreground in (None, self.group, os.getpgrp())

    def _tick(self) -> None:
        with contextlib.suppress(OSError, termios.error):
            self._follow_resize()
            if self._is_ours:
                self._share_modes()
                self._pass_keys()

    def _follow_resize(self) -> None:
        """Repeats the real terminal's signal, which came too soon, once its handler is done."""
        if self._copy_size():
            self._resize_due_at = time.monotonic() + 2 * TICK_S
        elif time.monotonic() >= self._resize_due_at:
            self._resize_due_at = math.inf
            os.killpg(self.group, signal.SIGWINCH)

    def _copy_size(self) -> bool:
        """Whether it has changed."""
        earlier = self._size
        self._size = fcntl.ioctl(self._real, termios.TIOCGWINSZ, bytes(8))
        if self._size != earlier:
            fcntl.ioctl(self._source, termios.TIOCSWINSZ, self._size)
        return self._size != earlier

    def _share_modes(self) -> None:
        own_modes = termios.tcgetattr(self._source)
        real_modes = termios.tcgetattr(self._real)
        if own_modes != self._own_modes:
            self._own_modes = own_modes
            self._real_modes = _set_modes(self._real, own_modes)
        elif real_modes != self._real_modes:
            self._real_modes = real_modes
            self._own_modes = _set_modes(self._source, real_modes)

    def _pass_keys(self) -> None:
        if not (_is_readable(self._real) and self._has_reader()):
            return
        with self._controlling.borrowed_from(self.group), _opened(os.ttyname(self._real)) as real:
            keys = os.read(real, _CHUNK)
        os.write(self._source, keys)

    def _has_reader(self) -> bool:
        """Linux refuses a read of no bytes while another process waits in one."""
        with _opened(self._inlet_name) as inlet:
            try:
                os.read(inlet, 0)
            except BlockingIOError:
                return True
        return False

    def _read(self) -> bytes:
        """Both terminals put a return before each newline, so that of the first is taken out."""
        chunk = super()._read()
        with contextlib.suppress(OSError):
            while chunk.endswith(b"\r") and len(chunk) < _CHUNK and _is_readable(self._source):
                chunk += super()._read()
        if self._own_modes[_OUTPUT_MODES] & _ADDS_RETURNS == _ADDS_RETURNS:
            return chunk.replace(b"\r\n", b"\n")
        return chunk

    def _hand_over(self) -> None:
        self._own_modes[_OUTPUT_MODES] &= ~termios.OPOST
        with contextlib.suppress(termios.error):
            self._own_modes = _set_modes(self._source, self._own_modes)
        super()._hand_over()


def pipe_relay(outlet: int) -> Relay:
    source, inlet = os.pipe()
    os.set_blocking(inlet, os.get_blocking(outlet))
    return Relay(source, inlet, outlet)


def capture() -> Relay:
    """A terminal whose output is only read."""
    source, inlet = os.openpty()
    fcntl.ioctl(source, termios.TIOCSWINSZ, struct.pack("4H", *CAPTURED_SIZE, 0, 0))
    return Relay(source, inlet, None)


def _is_write_end(descriptor: int) -> bool:
    access = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE
    return stat.S_ISFIFO(os.fstat(descriptor).st_mode) and access == os.O_WRONLY


def _is_readable(descriptor: int) -> bool:
    return bool(select.select([descriptor], [], [], 0)[0])


def _set_modes(terminal: int, modes: list[Any]) -> list[Any]:
    """The modes as that terminal then has them."""
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    return termios.tcgetattr(terminal)


@contextlib.contextmanager
def _opened(terminal: str) -> Iterator[int]:
    descriptor = os.open(terminal, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
