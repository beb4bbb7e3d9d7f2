import os
from types import SimpleNamespace

import pytest
from hypothesis import settings
from rig import Clock

from traineta.live import guard, session

os.environ.setdefault("KERAS_BACKEND", "torch")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ["YOLO_OFFLINE"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def yolo_settings(tmp_path_factory):
    os.environ["YOLO_CONFIG_DIR"] = str(tmp_path_factory.mktemp("yolo"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test has a history of its own, and sees every fault."""
    monkeypatch.setenv("TRAINETA_HOME", str(tmp_path / "home"))
    for name in ("TRAINETA_DATABASE", "TRAINETA_DISABLE", "RANK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(guard, "STRICT", True)
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def close_runs(home, monkeypatch):
    """A run that a test leaves open ends with it, and not at exit, in the real home."""
    closers = []
    monkeypatch.setattr(session, "atexit", SimpleNamespace(register=closers.append, unregister=id))
    yield
    for close in closers:
        close()


@pytest.fixture
def guard_on(monkeypatch):
    monkeypatch.setattr(guard, "STRICT", False)


@pytest.fixture
def clock():
    return Clock()
