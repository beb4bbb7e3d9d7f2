"""Signals, keys and job control reach a command under `traineta run` as they reach a bare one."""

import contextlib
import fcntl
import os
import select
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import psutil
import pyte
import pytest
import tiers
from rig import TRAINETA, wait_for

pytestmark = pytest.mark.slow

RUN = [*TRAINETA, "run", "--"]
PYTHON = f"{sys.executable} train.py"
# With a shell between, the output is relayed.
WAYS = {"own": PYTHON, "relayed": f"bash -c '{PYTHON}; exit'"}
WAITS = """
import time
try:
    print("ready", flush=True)
    for _ in range(600):  # Python misses a signal that comes just as a sleep begins
        time.sleep(0.1)
except KeyboardInterrupt:
    time.sleep(0.5)  # in which a second one would end it
    open("interrupted", "w")
"""
HANDLES = f"import signal; signal.signal(2, lambda *_: open('interrupted', 'w')){WAITS}"
ASKS = "print('ready', flush=True); print('got', input(), flush=True)"
TRAINS = """
import os, time
for epoch in range(1, 600):
    print(f"Epoch {epoch}/600 loss 0.5", flush=True)
    time.sleep(0.1)
"""


class Shell:
    """An interactive bash on a pseudo-terminal, read through a terminal emulator."""

    def __init__(self):
        self.screen = pyte.Screen(100, 24)
        self._stream = pyte.ByteStream(self.screen)
        self._master, slave = os.openpty()
        self.resize(100)
        self.process = subprocess.Popen(
            ["bash", "--norc", "--noprofile", "-i"],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "xterm", "PS1": "prompt> ", "HISTFILE": "", "LESS": ""},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.expect("prompt>")

    @property
    def text(self):
        while select.select([self._master], [], [], 0)[0]:
            self._stream.feed(os.read(self._master, 2**16))
        return "\n".join(self.screen.display)

    def run(self, script, command):
        Path("train.py").write_text(script)
        self.type(f"{shlex.join(RUN)} {command}\n")

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, text):
        deadline = time.monotonic() + 30
        while text not in self.text:
            assert time.monotonic() < deadline, self.text
            time.sleep(0.02)

    def resize(self, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

    def close(self):
        for process in psutil.process_iter():
            with contextlib.suppress(OSError, psutil.Error):
                if os.getsid(process.pid) == self.process.pid:
                    process.kill()
        self.process.wait()
        os.close(self._master)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shell():
    with contextlib.closing(Shell()) as shell:
        yield shell


def script_process(ancestor):
    processes = psutil.Process(ancestor).children(recursive=True)
    return next(process for process in processes if process.cmdline()[1:] == ["train.py"])


def is_stopped(process):
    return process.status() == psutil.STATUS_STOPPED


@pytest.mark.parametrize(
    ("script", "command"),
    [
        (WAITS, PYTHON),
        (WAITS, WAYS["relayed"]),
        (HANDLES, f"timeout 1h {PYTHON}"),  # which sends it to its child again
        (f"import os; os.setpgrp(){WAITS}", PYTHON),
        (f"import os; os.setpgrp(){WAITS}", f"{PYTHON} | cat"),
    ],
    ids=["plain", "relayed", "timeout", "setpgrp", "a pipeline"],
)
def test_ctrl_c_arrives(shell, script, command):
    shell.run(script, command)
    shell.expect("ready")
    shell.type("\x03")
    assert wait_for(Path("interrupted").exists, 20)


@pytest.mark.parametrize(
    "command",
    [WAYS["relayed"], f"timeout 1h {PYTHON}", f"{PYTHON} | cat", f"timeout 1h {PYTHON} | cat"],
    ids=["relayed", "timeout", "a pipeline", "timeout in a pipeline"],
)
def test_a_line_that_is_typed_arrives(shell, command):
    shell.run(ASKS, command)
    shell.expect("ready")
    shell.type("yes\n")
    shell.expect("got yes")
    shell.type("echo status $?\n")
    shell.expect("status 0")


@pytest.mark.parametrize("way", WAYS)
def test_a_pager_and_curses_get_their_keys(shell, way):
    if not shutil.which("less"):
        tiers.missing("less")
    script = """if True:
        import curses
        help(dict)
        key = curses.wrapper(lambda screen: (screen.addstr("in curses"), screen.getkey())[1])
        print("got", key, input("and now? "))
    """
    shell.run(script, WAYS[way])
    shell.expect("Help on class dict")
    shell.type("q")
    shell.expect("in curses")
    shell.type("k")
    shell.expect("and now?")
    shell.type("more\n")
    shell.expect("got k more")


def test_the_rest_of_a_pipeline_gets_the_terminal_back(shell):
    script = f"{ASKS}; import time; time.sleep(60)"
    reader = "(head -2; read -r line </dev/tty; echo then $line)"
    shell.run(script, f"{PYTHON} | {reader}")
    wait_for(
        lambda: any("head" in it.name() for it in psutil.Process(shell.process.pid).children(True))
    )
    shell.type("yes\n")
    shell.expect("got yes")
    shell.type("no\n")
    shell.expect("then no")


@pytest.mark.parametrize("way", WAYS)
def test_what_is_typed_ahead_is_left_for_the_shell(shell, way):
    shell.run("import time; print('ready'); time.sleep(1)", WAYS[way])
    shell.expect("ready")
    shell.type("echo $((6 * 7))th\n")
    shell.expect("42th")


@pytest.mark.parametrize("way", WAYS)
def test_a_resize_is_seen(shell, way):
    script = """if True:
        import os, signal, time
        def tell(*_):
            os.write(1, b"width %d\\n" % os.get_terminal_size().columns)
        signal.signal(signal.SIGWINCH, tell)
        tell()
        time.sleep(60)
    """
    shell.run(script, WAYS[way])
    shell.expect("width 100")
    shell.resize(77)
    shell.expect("width 77")


@pytest.mark.timed  # a print may meet the pipe that Ctrl-C has just broken, as it may bare
@pytest.mark.parametrize("command", [*WAYS.values(), f"{PYTHON} | cat"], ids=[*WAYS, "a pipeline"])
def test_ctrl_z_stops_it_and_frees_the_screen_until_it_is_back(shell, command):
    shell.run(TRAINS, command)
    shell.expect("ends about")
    training = script_process(shell.process.pid)
    shell.type("\x1a")
    shell.expect("Stopped")
    assert is_stopped(training)
    wait_for(lambda: "ends about" not in shell.text and shell.screen.margins in (None, (0, 23)), 10)
    shell.type("bg\n")
    wait_for(lambda: not is_stopped(training), 10)
    shell.type("fg\n")
    shell.expect("ends about")
    shell.type("\x03")
    shell.expect("interrupted")
    shell.type("echo status $?\n")
    shell.expect("status 130")


def test_a_job_in_the_background_stops_for_its_input(shell):
    shell.type("set -b\n")
    shell.run(ASKS, f"{PYTHON} &")
    shell.expect("Stopped")
    shell.type("fg\n")
    wait_for(lambda: not is_stopped(script_process(shell.process.pid)), 10)
    shell.type("yes\n")
    shell.expect("got yes")


@contextlib.contextmanager
def running(script, leads):
    """The process of `traineta run`, as a group's leader or behind one."""
    Path("train.py").write_text(script)
    command = [*TRAINETA, "run", "--quiet", "--", sys.executable, "train.py"]
    with subprocess.Popen(["sleep", "99"], preexec_fn=os.setpgrp) as leader:
        group = 0 if leads else leader.pid
        options = {"stdout": subprocess.PIPE, "preexec_fn": lambda: os.setpgid(0, group)}
        with subprocess.Popen(command, text=True, **options) as process:
            try:
                assert process.stdout.readline() == "ready\n"
                time.sleep(0.3)
                yield process
            finally:
                leader.kill()
                process.kill()


@pytest.mark.parametrize("leads", [True, False])
def test_each_signal_arrives_once_and_only_where_it_was_sent(leads):
    script = """if True:
        import os, signal, time
        who = "parent" if os.fork() else "worker"
        for number in (signal.SIGABRT, signal.SIGRTMIN, signal.SIGURG, signal.SIGPIPE, 1, 10, 15):
            signal.signal(number, lambda number, _: os.write(1, f"{who} {number}\\n".encode()))
        if who == "parent":
            time.sleep(0.2)
            print("ready", flush=True)
        time.sleep(20)
    """
    with running(script, leads) as process:
        group = os.getpgid(process.pid)
        for number in (signal.SIGABRT, signal.SIGRTMIN, signal.SIGURG, signal.SIGPIPE):
            process.send_signal(number)
            assert process.stdout.readline() == f"parent {number:d}\n"
        for number in (signal.SIGHUP, signal.SIGUSR1):
            os.killpg(group, number)
            lines = {process.stdout.readline(), process.stdout.readline()}
            assert lines == {f"parent {number:d}\n", f"worker {number:d}\n"}
        training = script_process(process.pid)
        everyone = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
        for member in everyone:  # as Slurm and systemd do
            member.terminate()
        time.sleep(0.5)
        os.killpg(group, signal.SIGKILL)
        assert sorted(process.stdout.readlines()) == ["parent 15\n", "worker 15\n"]
        wait_for(lambda: not training.is_running() or training.status() == "zombie", 10)


@pytest.mark.parametrize("leads", [True, False])
@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_stop_of_either_is_a_stop_of_both(leads, number):
    with running(WAITS, leads) as process:
        both = [psutil.Process(process.pid), script_process(process.pid)]
        for target in both:
            target.send_signal(number)
            wait_for(lambda: all(map(is_stopped, both)), 10)
            target.send_signal(signal.SIGCONT)
            wait_for(lambda: not any(map(is_stopped, both)), 10)
            time.sleep(0.6)
            assert not any(map(is_stopped, both))
