"""Awkward commands and faults, each run bare and under `traineta run`, must come out the same."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import psutil
import pytest
import tiers
from rig import TRAINETA, answer, wait_for

from traineta.monitor.command.feed import LONGEST_MONITOR_WAIT_S

pytestmark = pytest.mark.slow

PYTHON = sys.executable
TRAINING = """
for epoch in 1 2 3 4 5 6; do echo "Epoch $epoch/6 val_loss=0.$epoch"; sleep 0.3; done
head -c 9000000 /dev/zero; echo warned >&2; echo weights >saved; exit 3
"""
COMMANDS = {
    "every byte, and no last newline": [PYTHON, "-c", "import os; os.write(1, bytes(range(256)))"],
    "a flood": ["sh", "-c", "seq 1500000; seq 3 >&2"],
    "one endless line": ["sh", "-c", "head -c 30000000 /dev/zero | tr '\\0' 7"],
    "its input": ["cat"],
    "a helper that outlives it": ["sh", "-c", "(sleep 2; echo up; touch saved) & echo done"],
    "closed output": ["sh", "-c", "exec >&- 2>&-; sleep 0.3; touch saved"],
    "a status": ["sh", "-c", "exit 200"],
    "a fatal signal": ["sh", "-c", "echo last; kill -USR2 $$"],
    "its signals and descriptors": [
        "sh",
        "-c",
        "grep -E 'SigIgn|SigBlk' /proc/self/status; ls /proc/self/fd",
    ],
    "words like our flags": ["echo", "--help", "--quiet", "--", "$HOME", "a b"],
    "epochs that make no sense": [
        "printf",
        "Epoch %s val_loss=nan\\n",
        "9/0",
        "1e999",
        "-1",
        "0/0",
    ],
}


def outcome(folder, command, during=None, **keywords):
    """The status, both streams and the files that a command leaves, once nothing of it is left."""
    folder.mkdir()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, **streams | keywords) as process:
        if during:
            during(process)
        output, errors = process.communicate(b"typed", timeout=100)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return process.returncode, output, errors, files


def wrapped(command, *flags):
    return [*TRAINETA, "run", "--quiet", *map(str, flags), "--", *command]


def without_warnings(result):
    """And how many of them there were."""
    status, output, errors, files = result
    lines = errors.splitlines(keepends=True)
    ours = [at for at, line in enumerate(lines) if b"RuntimeWarning: traineta" in line]
    kept = [line for at, line in enumerate(lines) if at not in ours and at - 1 not in ours]
    return (status, output, b"".join(kept), files), len(ours)


@pytest.mark.timed  # after a flood, the monitor has to end within its seconds
@pytest.mark.parametrize("name", COMMANDS)
def test_an_awkward_command(tmp_path, name):
    bare = outcome(tmp_path / "bare", COMMANDS[name])
    assert outcome(tmp_path / "wrapped", wrapped(COMMANDS[name])) == bare


@pytest.fixture(scope="module")
def bare_training(tmp_path_factory):
    return outcome(tmp_path_factory.mktemp("training") / "bare", ["sh", "-c", TRAINING])


def monitor_of(process):
    ours = psutil.Process(process.pid)
    forks = wait_for(lambda: [it for it in ours.children() if it.num_threads() > 1])
    return forks[0]


@pytest.mark.timed
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSEGV, signal.SIGSTOP])
def test_a_monitor_that_is_killed_crashes_or_hangs(tmp_path, bare_training, blow):
    struck, began = [], time.monotonic()

    def strike(process):
        struck.append(monitor_of(process))
        struck[0].send_signal(blow)

    result = outcome(tmp_path / "wrapped", wrapped(["sh", "-c", TRAINING]), strike)
    result[3].pop("core", None)
    assert without_warnings(result) == (bare_training, 1)
    assert time.monotonic() - began < LONGEST_MONITOR_WAIT_S + 15
    wait_for(lambda: not struck[0].is_running() or struck[0].status() == psutil.STATUS_ZOMBIE, 10)


def test_a_json_file_on_a_full_disk(tmp_path, bare_training):
    command = wrapped(["sh", "-c", TRAINING], "--json-file", "/dev/full")
    assert without_warnings(outcome(tmp_path / "wrapped", command)) == (bare_training, 1)


def test_a_bug_in_the_monitor(tmp_path, bare_training):
    code = "import sys; sys.modules['numpy'] = None; import traineta.__main__"
    command = [PYTHON, "-c", code, *wrapped(["sh", "-c", TRAINING])[len(TRAINETA) :]]
    assert without_warnings(outcome(tmp_path / "wrapped", command)) == (bare_training, 1)


def test_no_temporary_folder(tmp_path, bare_training):
    code = "import tempfile; tempfile.tempdir = '/proc'; import traineta.__main__"
    command = [PYTHON, "-c", code, *wrapped(["sh", "-c", TRAINING])[len(TRAINETA) :]]
    assert without_warnings(outcome(tmp_path / "wrapped", command)) == (bare_training, 1)


@pytest.mark.timed
def test_a_locked_database_delays_neither_the_start_nor_the_end(tmp_path, home, bare_training):
    answer("ls")
    with closing(sqlite3.connect(home / "history.sqlite")) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        began = time.monotonic()
        assert outcome(tmp_path / "wrapped", wrapped(["sh", "-c", TRAINING])) == bare_training
    assert time.monotonic() - began < 15  # the lock is waited for for 20 s


def test_with_no_standard_output(tmp_path):
    command = wrapped(["sh", "-c", "touch saved; exit 4"])
    status, _, _, files = outcome(tmp_path / "wrapped", command, preexec_fn=lambda: os.close(1))
    assert (status, files) == (4, {"saved": b""})


def test_variables_before_the_command_are_its_own_and_stay_secret(tmp_path, home):
    command = [*TRAINETA, "run", "--", "TOKEN=hunter2", "sh", "-c", "echo $TOKEN >saved"]
    status, _, errors, files = outcome(tmp_path / "wrapped", command)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert (status, files, b"hunter2" in errors + stored) == (0, {"saved": b"hunter2\n"}, False)


@pytest.fixture
def small_disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder]).returncode:
        tiers.missing("the right to mount a small disk")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.server
def test_a_log_on_a_full_disk_fails_the_write(tmp_path, small_disk):
    (small_disk / "ballast").write_bytes(bytes(2**16))
    command = wrapped(["sh", "-c", "echo one || exit 7"])
    with (small_disk / "log").open("w") as log:
        assert outcome(tmp_path / "wrapped", command, stdout=log)[0] == 7
