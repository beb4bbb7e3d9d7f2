import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rig import TRAINETA, answer, journal_paths, processes_in, refusal, traineta, wait_for

from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.forecast.state import events
from traineta.history import journal

pytestmark = pytest.mark.slow


JOB = "--", sys.executable, "train.py"


def forecasts():
    return [json.loads(line) for line in Path("forecasts").read_text().splitlines()]


@pytest.mark.timed
def test_the_forecast_holds_and_the_run_joins_the_history(script):
    began = time.monotonic()
    done = traineta("run", "--json-file", "forecasts", *JOB, "--data", "./small")
    assert done.stdout == "".join(f"epoch {n}/12 loss 0.5\n" for n in range(1, 13))
    assert "finished in" in done.stderr
    assert forecasts()[-1]["fraction"] == 1

    *statuses, last = replay(*journal.read(journal_paths()[-1]), method_named("auto"))
    halfway = statuses[len(statuses) // 2]
    finish_s = halfway.elapsed_s + halfway.forecast.remaining.estimate
    assert finish_s == pytest.approx(last.elapsed_s, 0.1)

    found = answer("estimate", *JOB, "--data", "./small")
    assert found["basis"] == "history"
    assert found["seconds"]["estimate"] == pytest.approx(last.elapsed_s)
    assert 4.8 < last.elapsed_s < time.monotonic() - began


@pytest.mark.timed
def test_a_silent_job_is_forecast_from_its_last_run(script):
    script("time.sleep(4)")
    for _ in range(2):
        traineta("run", "--json-file", "forecasts", *JOB)
    assert 0.5 < next(it["remaining"] for it in forecasts() if it["remaining"])["estimate"] < 4


@pytest.mark.timed
def test_a_tracker_in_the_child_is_followed_and_shown_once(script):
    script("""
        import traineta
        with traineta.Tracker(max_epochs=50, stop=traineta.Patience(3)) as eta:
            while not eta.should_stop:
                work()
                eta.report(1)
    """)
    done = traineta("run", "--json-file", "forecasts", *JOB)
    assert done.stderr.count("finished in") == 1
    assert forecasts()[-1]["stop"]["estimate"] == 4
    found = answer("estimate", *JOB)
    assert found["seconds_to_cap"]["estimate"] - found["seconds"]["estimate"] > 45 * 0.4


def test_the_reads_of_workers_count_once(script):
    script("""
        for _ in range(3):
            subprocess.run(["sh", "-c", "cat large/* > /dev/null; sleep 0.5"])
        time.sleep(1)
    """)
    traineta("run", *JOB)
    reads = [it for it in journal.read(journal_paths()[-1])[1] if isinstance(it, events.IoSampled)]
    assert reads[-1].logical_bytes == pytest.approx(3 * 10 * 2**22, 0.05)


def test_bytes_input_and_status_pass_through(script):
    script("""
        os.write(1, bytes(range(256)) * 5000 + sys.stdin.buffer.read())
        os.write(2, b"a\\r\\nb")
        sys.exit(7)
    """)
    done = traineta("run", "--quiet", *JOB, text=False, stdin=None, input=b"typed")
    assert (done.returncode, done.stderr) == (7, b"a\r\nb")
    assert done.stdout == bytes(range(256)) * 5000 + b"typed"
    assert answer("estimate", "--dry-run", *JOB)["basis"] is None


def test_the_child_sees_a_terminal_only_where_there_is_one(script):
    script("print(sys.stdout.isatty(), sys.stderr.isatty())")
    ours, theirs = os.openpty()
    traineta("run", *JOB, capture_output=False, stdout=theirs, stderr=subprocess.PIPE)
    assert os.read(ours, 99) == b"True False\r\n"


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_reaches_the_child_once(script, send, name):
    script(f"""
        import signal
        signal.signal(signal.{name}, lambda *_: print("caught"))
        time.sleep(0.5)
        print("ready", flush=True)
        time.sleep(1)
    """)
    command = [*TRAINETA, "run", "--quiet", *JOB]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() == b"ready\n"
        send(process.pid, signal.Signals[name])
        assert process.stdout.read() == b"caught\n"
    assert process.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_fatal_signal_ends_both(script, tmp_path, number):
    script("time.sleep(0.5); print('ready', flush=True); time.sleep(99)")
    with subprocess.Popen([*TRAINETA, "run", *JOB], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
    assert process.returncode == -number
    wait_for(lambda: not processes_in(tmp_path), 10)


def test_a_closed_pipe_reaches_the_child():
    with subprocess.Popen([*TRAINETA, "run", "--quiet", "yes"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
    assert process.returncode == -signal.SIGPIPE


def test_a_home_that_cannot_be_written_does_not_stop_the_job(script, home):
    home.write_text("a file in the way")
    done = traineta("run", *JOB, "--epochs", 2)
    assert (done.returncode, done.stdout.count("\n"), done.stderr.count("Warning")) == (0, 2, 1)


@pytest.mark.timed
def test_a_live_run_is_in_the_ledger_until_it_ends(script):
    script("""
        file = os.open("small/0.bin", os.O_RDONLY)
        os.fsync(file)
        while not os.path.exists("stop"):
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
            os.pread(file, 2**22, 0)
            time.sleep(0.1)
    """)
    assert answer("storage", "small", "--peak", 100)["peak_bytes_per_s"] == 100e6
    with subprocess.Popen([*TRAINETA, "run", "--data", "small", *JOB]):
        try:
            taken = wait_for(lambda: answer("storage", "large")["taken_bytes_per_s"])
        finally:
            Path("stop").touch()
    assert 5e6 < taken < 50e6
    assert answer("storage", "large")["runs"] == 0


def test_an_absent_command_or_dataset_is_refused(script):
    done = traineta("run", "no-such-program")
    assert (done.returncode, "no-such-program" in done.stderr) == (127, True)
    assert "absent" in refusal("run", "--data", "absent", *JOB)
