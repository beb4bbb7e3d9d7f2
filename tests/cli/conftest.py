import subprocess
import textwrap

import pytest
import tiers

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
