"""A script must come out the same bare and under `traineta run`, wherever its output goes."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from awkward_scripts import EPOCHS, SCRIPTS
from rig import TRAINETA, other_python, processes_in, wait_for

pytestmark = pytest.mark.slow

RUN = [*TRAINETA, "run", "--quiet", "--"]
PLACES = ("file", "pipe", "terminal")


def outcome(folder, command, place):
    """The status, the output and the files of a command, whose two streams go to one place."""
    folder.mkdir()
    if place == "file":
        source = None
        inlet = os.open(folder / "output", os.O_WRONLY | os.O_CREAT)
    else:
        source, inlet = os.pipe() if place == "pipe" else os.openpty()
    streams = {"stdin": subprocess.DEVNULL, "stdout": inlet, "stderr": inlet}
    output = bytearray()
    with subprocess.Popen(command, cwd=folder, start_new_session=True, **streams) as process:
        os.close(inlet)
        with contextlib.suppress(OSError):  # as a terminal ends
            while source and (chunk := os.read(source, 2**16)):
                output += chunk
    if source:
        os.close(source)
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    return process.returncode, bytes(output), files


def assert_the_same(tmp_path, command, place):
    bare = outcome(tmp_path / "bare", command, place)
    assert outcome(tmp_path / "wrapped", [*RUN, *command], place) == bare
    return bare


@pytest.mark.parametrize("version", ["3.9", "3.14"])
@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script(tmp_path, name, place, version):
    script = tmp_path / "train.py"
    script.write_text(SCRIPTS[name])
    _, output, files = assert_the_same(tmp_path, [other_python(version), script], place)
    assert b"Traceback" not in output + files.get("output", b"")


@pytest.mark.parametrize("place", ["pipe", "terminal"])
@pytest.mark.parametrize(
    "name", ["a handled signal in a large print", "its environment and its streams"]
)
def test_a_script_behind_a_relay(tmp_path, name, place):
    command = ["sh", "-c", '"$0" -c "$1"; printf "a\\r\\nb\\r"', sys.executable, SCRIPTS[name]]
    assert assert_the_same(tmp_path, command, place)[0] == 0


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("launcher", [[], ["timeout", "-s", "INT", "1h", "env", "SEED=1"]])
def test_a_python_has_the_very_descriptors_that_it_was_given(tmp_path, place, launcher):
    code = "import os; print(all(os.path.samefile(f'/proc/self/fd/{n}', '/proc/self/fd/9')"
    code += " for n in (1, 2)))"
    command = ["sh", "-c", 'exec "$@" 9>&1', "sh", *RUN, *launcher, sys.executable, "-c", code]
    _, output, files = outcome(tmp_path / "wrapped", command, place)
    assert (output + files.get("output", b"")).strip() == b"True"


@pytest.mark.parametrize(
    "command", [[sys.executable, "-c", "print(1)"], ["sh", "-c", "echo 1 || exit 9"]]
)
def test_a_full_disk_is_the_commands_to_see(command):
    with Path("/dev/full").open("w") as full:
        bare = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
        wrapped = subprocess.run([*RUN, *command], stdout=full, stderr=subprocess.PIPE)
    assert (wrapped.returncode, wrapped.stderr) == (bare.returncode, bare.stderr)
    assert bare.returncode in (9, 120)


def test_the_c_locale_is_left_as_it_is(monkeypatch):
    for name in ("LC_ALL", "LC_CTYPE", "LANG"):
        monkeypatch.delenv(name, raising=False)
    assert subprocess.check_output([*RUN, "sh", "-c", "echo ${LC_CTYPE-unset}"]) == b"unset\n"


def test_a_parent_that_ignores_its_children_passes_that_on():
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    command = [sys.executable, "-c", "import signal, sys; sys.exit(3 + signal.getsignal(17))"]
    assert subprocess.run([*RUN, *command], preexec_fn=ignore).returncode == 3 + signal.SIG_IGN


@pytest.mark.parametrize("program", ["sh", "python"])
def test_what_the_command_closes_is_closed(program):
    """A reader sees the end of the output, and a writer that of the input, while it runs on."""
    command = ["sh", "-c", "exec <&- >&-; sleep 60"]
    if program == "python":
        command = [sys.executable, "-c", "import os, time; os.closerange(0, 2); time.sleep(60)"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([*RUN, *command], start_new_session=True, **pipes) as process:
        assert process.stdout.read() == b""
        time.sleep(0.2)
        with pytest.raises(BrokenPipeError):
            process.stdin.write(b"more")
        assert process.poll() is None
        os.killpg(process.pid, signal.SIGTERM)


def test_a_reader_that_has_gone_fails_the_very_next_write(tmp_path):
    command = ["sh", "-c", "echo one; read -r _; echo two; touch saved"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*RUN, *command], cwd=tmp_path, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        time.sleep(0.5)
    assert (process.returncode, (tmp_path / "saved").exists()) == (-signal.SIGPIPE, False)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_run_that_is_killed_leaves_no_folder_and_has_stored_no_text(tmp_path, monkeypatch, send):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    code = f"{EPOCHS}print('key=hunter2', flush=True); time.sleep(99)"
    command = [*RUN, sys.executable, "-c", code]
    options = {"stdout": subprocess.PIPE, "cwd": tmp_path, "start_new_session": True}
    with subprocess.Popen(command, **options) as process:
        while b"hunter2" not in process.stdout.readline():
            continue
        stored = [path.read_bytes() for path in temporary.rglob("*") if path.is_file()]
        assert any(temporary.iterdir())
        send(process.pid, signal.SIGKILL)
    wait_for(lambda: not processes_in(tmp_path))
    assert (list(temporary.iterdir()), b"hunter2" in b"".join(stored)) == ([], False)
