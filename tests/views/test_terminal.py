"""A real process on a real pseudo-terminal, read through a terminal emulator."""

import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pyte
import pytest

TRAINING = """
import sys, time, traineta, tqdm
with traineta.Tracker(max_epochs=int(sys.argv[1]), name="[red]net") as eta:
    for epoch in range(int(sys.argv[1])):
        for batch in tqdm.tqdm(eta.train(range(5)), leave=False):
            time.sleep(0.01)
        print("own line", epoch)
"""


class Window:
    def __init__(self, epochs, columns=90):
        self.screen = pyte.HistoryScreen(columns, 12, history=10_000)
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 12, columns, 0, 0))
        environment = os.environ | {"TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8"}
        command = [sys.executable, "-c", TRAINING, str(epochs)]
        self.process = subprocess.Popen(command, stdout=slave, stderr=slave, env=environment)
        os.close(slave)

    def read_until(self, text=None):
        """With no text, until no process holds the terminal."""
        deadline = time.monotonic() + 60
        while text is None or text not in "\n".join(self.screen.display):
            assert time.monotonic() < deadline, self.screen.display
            try:
                if select.select([self._master], [], [], 1)[0]:
                    self._stream.feed(os.read(self._master, 65536))
            except OSError:
                assert text is None, self.screen.display
                os.close(self._master)
                self.process.wait()
                return

    def is_restored(self):
        whole = self.screen.margins in (None, (0, 11))
        return whole and "ends about" not in "".join(self.screen.display)

    def all_lines(self):
        past = ["".join(row[x].data for x in range(90)) for row in self.screen.history.top]
        return [line.strip() for line in past + self.screen.display if line.strip()]


def test_the_forecast_stays_below_the_programs_own_output():
    window = Window(40)
    window.read_until("own line 20")
    window.read_until("left")
    assert window.screen.display[-2].startswith("[red]net ")
    assert window.screen.display[-1].startswith("ends about")
    window.read_until()
    *own, closing, _ = window.all_lines()
    assert own == [f"own line {epoch}" for epoch in range(40)]
    assert closing.startswith("[red]net: finished in")
    assert window.is_restored()


@pytest.mark.parametrize("blow", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_terminal_is_restored_however_the_run_dies(blow):
    window = Window(10_000, columns=40)
    window.read_until("ends about")
    assert not window.is_restored()
    window.process.send_signal(blow)
    window.read_until()
    assert window.is_restored()
