"""Real faults, in a process that trains for real. It must end as it would have without traineta."""

import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
from contextlib import closing

import pytest
from rig import answer, journal_paths, refusal, reports, tracker, watched

from traineta.history import journal

pytestmark = [pytest.mark.framework, pytest.mark.slow]


TRAINING = """
import hashlib, os, random, time, numpy, torch

keywords, workers, each_epoch = {{}}, 0, lambda epoch: None
{fault}
random.seed(0), numpy.random.seed(0), torch.manual_seed(0)
inputs = torch.randn(64, 8)
loader = torch.utils.data.DataLoader(inputs, 8, shuffle=True, num_workers=workers)
model = torch.nn.Sequential(torch.nn.Dropout(0.1), torch.nn.Linear(8, 1))

def train(batches):
    for batch in batches:
        model.zero_grad()
        noise = (random.random() + numpy.random.random()) / 100
        (model(batch + noise) - batch[:, :1]).square().mean().backward()
        for weight in model.parameters():  # an optimiser would take seconds to import
            weight.data -= 0.05 * weight.grad
    return (model(inputs) - inputs[:, :1]).square().mean()

if keywords is None:
    best, waited = 99, 0
    while waited < 4:
        loss = train(loader).item()
        best, waited = (loss, 0) if loss < best else (best, waited + 1)
else:
    import traineta
    with traineta.Tracker(max_epochs=99, stop=traineta.Patience(4), name="a", **keywords) as eta:
        for epoch in range(99):
            eta.report(train(eta.train(loader)))
            each_epoch(epoch)
            eta.forecast()
            if eta.should_stop:
                break
weights = b"".join(it.detach().numpy().tobytes() for it in model.parameters())
print(hashlib.sha256(weights).hexdigest())
"""

FAULTS = {
    "none": "",
    "a full disk": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))",
    "a read-only home": "os.environ['TRAINETA_HOME'] = '/proc/traineta'",
    "a missing home": "os.environ.update(TRAINETA_HOME='', HOME='/dev/null', XDG_DATA_HOME='')",
    "a working folder that is gone": """
        os.mkdir("gone"), os.chdir("gone"), os.rmdir("../gone")
    """,
    "a closed pipe": "reader, writer = os.pipe(); os.close(reader); os.dup2(writer, 2)",
    "a clock that jumps": """
        leaps = __import__("itertools").cycle([0, 1, -1e6, 2, 1e9, 3, 3, -1e12, 1e15])
        keywords = {"clock": lambda: time.time() + next(leaps)}
    """,
    "forked workers": "workers = 2",
    "a second tracker": """
        import traineta
        other = traineta.Tracker(max_epochs=9, name="a")
        each_epoch = other.report
    """,
    "a forecaster that raises": """
        from traineta.forecast.stopping.learned import LearnedForecaster
        LearnedForecaster.__call__ = lambda *_: 1 / 0
    """,
}


def start(fault, folder):
    command = [sys.executable, "-c", TRAINING.format(fault=textwrap.dedent(fault))]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, env=os.environ | {"PYTHONUNBUFFERED": ""}, **pipes)


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return start("keywords = None", tmp_path_factory.mktemp("alone")).communicate()[0]


@pytest.fixture
def unharmed(weights, clock):
    """Leaves an earlier run on record, and checks on it and on the training afterwards."""
    with tracker(clock, max_epochs=3, name="a", record=True) as eta:
        reports(eta, clock, [3, 2, 1])
    [earlier] = journal_paths()

    def check(process):
        output, errors = process.communicate(timeout=120)
        assert (process.returncode, output, len(weights)) == (0, weights, 65), errors
        assert errors.count("Warning: traineta") <= 1
        assert "Traceback" not in errors
        assert watched(earlier)["checks"] == 3
        return errors

    return check


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_the_process(unharmed, tmp_path, fault):
    unharmed(start(FAULTS[fault], tmp_path))
    assert all(list(journal.read(path)[1]) for path in journal_paths())
    assert answer("ls")["total"] == len(journal_paths())


def test_torn_and_foreign_journals(unharmed, tmp_path):
    [path] = journal_paths()
    texts = [
        path.read_bytes()[:-9],
        b"\xff" * 99,
        b'{"traineta_journal":9}\n',
        path.read_bytes() + b"[]\n",
    ]
    for number, text in enumerate(texts):
        path.with_stem(f"other-{number}").write_bytes(text)
    assert "Warning" not in unharmed(start("", tmp_path))
    states = [run["state"] for run in answer("ls")["runs"]]
    assert (len(states), states.count("damaged")) == (4, 1)


def test_a_locked_database(unharmed, tmp_path, home):
    with closing(sqlite3.connect(home / "history.sqlite")) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        unharmed(start("", tmp_path))
    assert [run["state"] for run in answer("ls")["runs"]] == ["finished"] * 2


def test_a_damaged_database_is_rebuilt(unharmed, tmp_path, home):
    (home / "history.sqlite").write_bytes(b"damage" * 999)
    assert "Warning" not in unharmed(start("", tmp_path))
    assert "will be rebuilt" in refusal("ls")
    assert answer("ls")["total"] == 2


def test_a_suspended_process(unharmed, tmp_path):
    process = start("each_epoch = lambda epoch: epoch == 3 and os.kill(os.getpid(), 19)", tmp_path)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    time.sleep(2)
    process.send_signal(signal.SIGCONT)
    assert "Warning" not in unharmed(process)


def test_kill_9_in_the_middle_of_a_write(unharmed, tmp_path):
    """The write is cut short at the size limit, and the next one kills."""
    fault = """
        import resource, signal, traineta
        signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), 9))
        limit = resource.RLIMIT_FSIZE, (4000, 4000)
        each_epoch = lambda epoch: epoch == 3 and resource.setrlimit(*limit)
    """
    killed = start(fault, tmp_path)
    killed.communicate()
    torn = journal_paths()[-1]
    assert (killed.returncode, torn.read_bytes().endswith(b"\n")) == (-9, False)
    assert (watched(torn)["state"], watched(torn)["checks"] >= 4) == ("failed", True)
    unharmed(start("", tmp_path))
