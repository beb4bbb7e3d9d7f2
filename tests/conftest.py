import gc
import os
import signal
import subprocess
import textwrap
from types import SimpleNamespace

import pytest
import servers
import tiers
from hypothesis import Phase, settings
from rig import Clock

from traineta import tracker
from traineta.portable import guard
from traineta.session.tracking import tracked_run

os.environ.setdefault("KERAS_BACKEND", "torch")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["YOLO_OFFLINE"] = os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["WANDB_ERROR_REPORTING"] = "false"
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
gc.set_threshold(50_000)  # or collecting among the frameworks' objects slows every test

# Shrinking and explaining a failure can take minutes, since examples go through real files.
_PHASES = Phase.explicit, Phase.generate
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, phases=_PHASES)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def yolo_settings(tmp_path_factory):
    os.environ["YOLO_CONFIG_DIR"] = str(tmp_path_factory.mktemp("yolo"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a history of its own, and sees every fault."""
    monkeypatch.setenv("TRAINETA_HOME", str(tmp_path / "home"))
    ours = ("TRAINETA_DATABASE", "TRAINETA_DISABLE", "TRAINETA_NOTIFY")
    for name in (*ours, "RANK", "SLURM_JOB_ID", "PYTHONUNBUFFERED"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(guard, "STRICT", True)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def close_runs(home, monkeypatch):
    """A run that a test leaves open ends with it, and not at exit, in the real home."""
    closers = []
    monkeypatch.setattr(
        tracked_run, "atexit", SimpleNamespace(register=closers.append, unregister=id)
    )
    yield
    for close in closers:
        close()
    for run in list(tracker._RUNS):  # one that never began would write to the next test's database
        if run._early:
            run._early.discard()


@pytest.fixture
def guard_on(monkeypatch):
    monkeypatch.setattr(guard, "STRICT", False)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def receiver():
    with servers.receiver() as server:
        yield server


def needed(*names):
    """The path of the first of these programs that is installed."""
    return next(filter(None, map(servers.program, names)), None) or tiers.missing(names[0])


@pytest.fixture(scope="session")
def postgres():
    needed("pg_ctl")
    with servers.postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.server)])
def either_database(request, home, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("TRAINETA_DATABASE", request.getfixturevalue("postgres").new_database())


@pytest.fixture(scope="module")
def cluster():
    needed("slurmctld")
    with servers.slurm(nodes=2, cpus=4) as running:
        yield running


@pytest.fixture
def slurm(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cluster.environment["SLURM_CONF"])
    monkeypatch.chdir(tmp_path)
    yield cluster
    cluster.ask("scancel", "--partition=main")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = needed("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


JOB = """
import argparse, os, pathlib, subprocess, sys, time

parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=12)
parser.add_argument("--data", type=pathlib.Path)
parser.add_argument("--style", default="end")
arguments, _ = parser.parse_known_args()
with open(os.environ["STARTS"], "a") as starts:
    print(os.environ.get("TRAINETA_PARTIAL_RUN"), file=starts)

def work():
    '''Takes 0.1 s for each file, or 0.4 s with none.'''
    for file in sorted(arguments.data.iterdir()) if arguments.data else range(4):
        if arguments.data:
            file.read_bytes()
        time.sleep(0.1)

def train(after=lambda epoch: None):
    for epoch in range(1, arguments.epochs + 1):
        if arguments.style == "begin":
            print(f"Epoch {epoch}/{arguments.epochs}")
        work()
        if arguments.style == "end":
            print(f"epoch {epoch}/{arguments.epochs} loss 0.5")
        after(epoch)
"""


@pytest.fixture
def script(tmp_path, tmp_path_factory, monkeypatch):
    """Writes a job whose epochs take a known time, and makes datasets of 4 and 10 files."""
    monkeypatch.chdir(tmp_path)
    # Beyond the working folder, where a partial run's scratch layer would discard it.
    monkeypatch.setenv("STARTS", str(tmp_path_factory.mktemp("starts") / "starts"))
    for name, files in (("small", 4), ("large", 10)):
        (tmp_path / name).mkdir()
        for number in range(files):
            (tmp_path / name / f"{number}.bin").write_bytes(bytes(2**22))

    def write(ending="train()"):
        (tmp_path / "train.py").write_text(JOB + textwrap.dedent(ending))

    write()
    return write


@pytest.fixture(scope="session")
def layers():
    """For a test that needs the namespaces which many containers forbid."""
    if subprocess.run("unshare -Urm true", shell=True, capture_output=True).returncode:
        tiers.missing("user namespaces")
