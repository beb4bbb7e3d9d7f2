"""`traineta run` in a Windows Python, under Wine."""

import contextlib
import json
import os
import pty
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
import tiers
from rig import journal_paths, recorded_events, recorded_values, stops_by_check, wait_for

import traineta

# Wine loads the monitor slowly, and it has only so long to record a command that has ended.
pytestmark = [pytest.mark.slow, pytest.mark.timed]

CONTROL_C_EXIT = 0xC000013A
TEMPORARY = "temporary files"
TRAINING = """
    import argparse, time
    from tqdm import tqdm

    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=8)
    for epoch in range(1, parser.parse_args().epochs + 1):
        for batch in tqdm(range(10), leave=False):
            time.sleep(0.1)
        print(f"epoch {epoch} val_loss {1 / 2**epoch}")
"""
# A Linux process sees only the lowest byte of a status.
TELLS_THE_STATUS = """
    import signal, subprocess, sys

    signal.signal(signal.SIGINT, lambda *_: None)
    print("status", subprocess.call([sys.executable, *sys.argv[1:]]))
"""


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Windows:
    """Starts Windows programs in a folder whose path has spaces, as those of all its files do."""

    def __init__(self, wine_variables, python, folder, home):
        self.folder = folder / "my project"
        self.temporary = Path(wine_variables["WINEPREFIX"], "drive_c", TEMPORARY)
        self.folder.mkdir()
        (folder / "our code").symlink_to(Path(traineta.__file__).parents[1])
        self.python = windows_path(python)
        self._variables = os.environ | wine_variables
        self._variables.pop("TMPDIR", None)  # which Python would prefer to TEMP
        self._variables |= {
            "PYTHONPATH": windows_path(folder / "our code"),
            "TRAINETA_HOME": windows_path(home),
            "WINEPATH": windows_path(python.parent),
        }

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def start(self, *words, variables=None, **streams):
        environment = self._variables | (variables or {})
        return subprocess.Popen(["wine", *words], cwd=self.folder, env=environment, **streams)

    def call(self, *words, given="", variables=None):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(*words, variables=variables, **pipes) as process:
            process.stdin.write(given.encode())
            process.stdin.close()
            try:
                process.wait(timeout=120)
            finally:
                process.kill()
            output = _written_to(process.stdout)
            errors = _written_to(process.stderr)
        errors = re.sub(r"(?m)^wine: .*\n", "", errors)
        return subprocess.CompletedProcess(words, process.returncode, output, errors)

    def run(self, *words, **settings):
        return self.call(self.python, "-m", "traineta", "run", *words, **settings)

    @contextlib.contextmanager
    def console(self, *words):
        """Gives a function that types keys, and one that gives all that was shown."""
        keyboard, terminal = pty.openpty()
        os.set_blocking(keyboard, False)
        shown = bytearray()

        def screen():
            with contextlib.suppress(OSError):
                shown.extend(os.read(keyboard, 2**16))
            text = shown.decode(errors="replace").replace("\x1b[1C", " ")
            return re.sub(r"\x1b\[[\d;?]*\w", "", text)

        process = self.start(*words, preexec_fn=lambda: _take_terminal(terminal))
        try:
            yield (lambda keys: os.write(keyboard, keys)), screen
        finally:
            process.kill()
            process.wait()
            os.close(terminal)
            os.close(keyboard)


def _written_to(pipe):
    """What is in a pipe now. A service that Wine has started may still hold it open."""
    os.set_blocking(pipe.fileno(), False)
    return (pipe.read() or b"").decode("cp1252").replace("\r\n", "\n")


def _take_terminal(terminal):
    os.setsid()
    descriptor = os.open(os.ttyname(terminal), os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(descriptor, standard)


@pytest.fixture(scope="module")
def python():
    named = os.environ.get("PYTHON_WINDOWS", "")
    if not (shutil.which("wine") and Path(named).is_file()):
        tiers.missing("Wine, and a Windows Python named by PYTHON_WINDOWS")
    return Path(named).absolute()


@pytest.fixture(scope="module")
def wine_variables(python, tmp_path_factory):
    """Those of a Wine of our own, which stays up between the tests."""
    prefix = tmp_path_factory.mktemp("wine")
    variables = {
        "WINEPREFIX": str(prefix),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",  # no download, and no menus
        "LC_ALL": "C.UTF-8",
    }
    settings = {"env": os.environ | variables, "stdin": subprocess.DEVNULL, "timeout": 300}
    subprocess.run(["wineserver", "--persistent"], check=True, **settings)
    try:
        subprocess.run(["wine", "wineboot", "--init"], check=True, **settings)
        (prefix / "drive_c" / TEMPORARY).mkdir()
        setting = ["HKCU\\Environment", "/v", "TEMP", "/d", f"C:\\{TEMPORARY}", "/f"]
        subprocess.run(["wine", "reg", "add", *setting], check=True, **settings)
        yield variables
    finally:
        subprocess.run(["wineserver", "--kill"], **settings)
        shutil.rmtree(prefix, ignore_errors=True)


@pytest.fixture
def windows(wine_variables, python, tmp_path, home):
    return Windows(wine_variables, python, tmp_path, home)


def test_a_redirected_log_gets_the_output_and_whole_status_lines(windows):
    windows.write("my training.py", TRAINING)
    windows.write(
        "job.bat",
        '@python -m traineta run --json-file rows -- python -u "my training.py" > "my log" 2>&1',
    )
    assert windows.call("cmd", "/c", "job.bat").returncode == 0

    log = (windows.folder / "my log").read_bytes().decode("cp1252")
    assert re.findall(r"epoch (\d) val_loss", log) == list("12345678")
    own_lines = [line for line in log.split("\r\n") if "[traineta]" in line]
    assert all(line.startswith("[traineta]") for line in own_lines)
    assert any("left" in line for line in own_lines)
    assert "finished" in own_lines[-1]
    assert recorded_values() == [1 / 2**epoch for epoch in range(1, 9)]
    assert journal_paths()[-1].parent.name.startswith("my-project-my-training")
    rows = map(json.loads, (windows.folder / "rows").read_text().splitlines())
    midway = [row for row in rows if 0.3 <= (row["fraction"] or 0) <= 0.8]
    assert midway
    for row in midway:
        assert row["stop"]["estimate"] == 8  # argparse's default
        assert 0.6 < row["speed"] <= 1.05  # an epoch sleeps for a second
        assert row["remaining"]["estimate"] > 7 * (1 - row["fraction"])
    assert not list(windows.temporary.iterdir())


@pytest.mark.parametrize("status", [3, 0xC0000005])
def test_the_exit_status_is_the_commands(windows, status):
    windows.write("tell.py", TELLS_THE_STATUS)
    code = f"import ctypes; ctypes.windll.kernel32.ExitProcess({status})"
    done = windows.call("python", "tell.py", "-m", "traineta", "run", "--", "python", "-c", code)
    assert done.stdout == f"status {status}\n"


@pytest.mark.parametrize("variables", [{}, {"TRAINETA_DISABLE": "1"}], ids=["on", "disabled"])
def test_the_command_keeps_its_words_and_its_input(windows, variables):
    words = ["two words", 'a "quote"', "", "*", "C:\\a folder\\", "%PATH%", "é"]
    windows.write(
        "echo.py", "import json, sys; print(json.dumps([input(), *sys.argv[1:]])); exit(5)"
    )
    done = windows.run(
        "--quiet", "--", "python", "echo.py", *words, given="typed\n", variables=variables
    )
    assert done.returncode == 5
    assert "[traineta]" not in done.stderr
    assert json.loads(done.stdout) == ["typed", *words]


def test_a_batch_file_on_the_path_comes_before_our_own_python(windows):
    (windows.folder / "other environment").mkdir()
    windows.write("other environment/python.bat", "@echo other %*\n@exit /b 4\n")
    path = {"WINEPATH": windows_path(windows.folder / "other environment")}
    done = windows.run("--", "python", "train.py", variables=path)
    assert (done.returncode, done.stdout) == (4, "other train.py\n")


def test_a_missing_program_exits_127(windows):
    done = windows.run("--", "no-such-program")
    assert (done.returncode, done.stderr.count("\n")) == (127, 1)


@pytest.mark.parametrize(
    ("handling", "status", "outcome"),
    [("raise", CONTROL_C_EXIT, "interrupted"), ("exit(7)", 7, "failed")],
)
def test_ctrl_c_reaches_the_command_which_is_waited_for(windows, handling, status, outcome):
    windows.write("tell.py", TELLS_THE_STATUS)
    windows.write(
        "train.py",
        f"""
        import time
        try:
            for epoch in range(1, 1001):
                print(f"epoch {{epoch}}/1000 loss 0.5")
                time.sleep(0.5)
        except KeyboardInterrupt:
            time.sleep(1)
            print("checkpoint saved")
            {handling}
        """,
    )
    words = ["python", "tell.py", "-m", "traineta", "run", "--", "python", "train.py"]
    with windows.console(*words) as (press, screen):
        wait_for(lambda: "left" in screen())
        press(b"\x03")
        wait_for(lambda: re.search(r"status \d+\s*\n[^[]*$", screen()))
        assert f"status {status}" in screen().partition("checkpoint saved")[2]
    assert recorded_events()[-1].outcome == outcome


def test_many_processes_are_heard_and_their_text_is_not_stored(windows, home):
    windows.write(
        "train.py",
        """
        import os, pathlib, subprocess, sys, time

        for epoch in range(1, 13):
            code = f"print('hunter2'); print('epoch {epoch}/12 val_loss {1 / epoch:.3f}')"
            subprocess.run([sys.executable, "-c", code])
        temporary = pathlib.Path(os.environ["TRAINETA_MONITOR"]).parent
        assert temporary.name == "temporary files"
        for path in temporary.rglob("*"):
            assert path.is_dir() or b"hunter2" not in path.read_bytes()
        """,
    )
    done = windows.run("--", "python", "train.py")
    assert done.returncode == 0, done.stderr
    state, _ = stops_by_check(journal_paths()[0])
    assert state.checks.values == [round(1 / epoch, 3) for epoch in range(1, 13)]
    assert not any(b"hunter2" in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_full_pipe_neither_blocks_a_script_nor_tears_a_frame(windows):
    windows.write(
        "fill.py",
        """
        import collections, pathlib
        from traineta.hooks.system import Inlet
        from traineta.monitor.command.wire_end import WireEnd

        end = WireEnd(pathlib.Path("folder"))
        inlet = Inlet(end.path)
        sent = [b"%03d" % number * 1000 for number in range(1000)]
        frames = collections.deque(sent)
        received = []
        while frames:
            try:
                inlet.write(frames)
            except BlockingIOError:
                pass
            received.append(end.read())
        print(b"".join(received) == b"".join(sent), [len(piece) / 3000 for piece in received])
        """,
    )
    done = windows.call("python", "fill.py")
    # 349 frames fill its 1 MiB.
    assert done.stdout == "True [349.0, 349.0, 302.0]\n", done.stderr


def test_estimate_refuses_a_partial_run_and_uses_a_whole_one(windows):
    windows.write("train.py", TRAINING)
    job = ["--", "python", "train.py", "--epochs", "2"]
    refused = windows.call("python", "-m", "traineta", "estimate", "--yes", *job)
    assert refused.returncode == 2
    assert "run the job once with traineta run" in refused.stderr

    assert windows.run(*job).returncode == 0
    estimated = windows.call("python", "-m", "traineta", "estimate", "--json", *job)
    whole_s = json.loads(estimated.stdout)["seconds"]["estimate"]
    assert whole_s == pytest.approx(recorded_events()[-1].at, rel=0.1)
