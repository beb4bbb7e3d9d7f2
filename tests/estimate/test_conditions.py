import os
import time

import pytest

from traineta.cluster.job_spec import read_job
from traineta.history import database, ledger
from traineta.session.workload import dataset
from traineta.session.workload.identity import workload_hash


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nets").mkdir()
    files = {"train.py": "from nets import big", "nets/big.py": "from .parts import *"}
    for name, text in (files | {"nets/parts.py": "", "notes.py": "", "c.yaml": "depth: 1"}).items():
        (tmp_path / name).write_text(text)
    return tmp_path


def workload(flags=""):
    return workload_hash(read_job(f"python train.py --config c.yaml {flags}".split()))


def test_what_can_be_scaled_or_takes_no_time_is_the_same_workload(project):
    before = workload("--epochs 5 --data ./a --seed 1 --output-dir x")
    (project / "notes.py").write_text("# unrelated")
    assert workload("--epochs=9 --data ./b --lr 0.1") == before
    assert workload("--epochs 5 --data ./a --batch-size 8") != before


@pytest.mark.parametrize("name", ["train.py", "nets/parts.py", "c.yaml"])
def test_a_change_to_the_code_or_the_settings_is_another_workload(project, name):
    before = workload()
    (project / name).write_text("changed = 1")
    assert workload() != before


def test_a_large_folder_is_counted_once_and_again_when_it_changes(tmp_path):
    folder, counted = tmp_path / "data" / "cats", []
    folder.mkdir(parents=True)
    for number in range(dataset.LEAST_FILES_KEPT):
        (folder / f"{number}.JPG").write_bytes(b"xx")
    (folder / "loop").symlink_to(folder.parent)
    (folder / "broken").symlink_to("nowhere")
    for _ in range(2):
        found = dataset.dataset_at(folder.parent, counted.append)
        assert found == dataset.Dataset(10_000, 5000, ".jpg")
        assert counted == [1000, 2000, 3000, 4000, 5000]
    (folder / "labels.csv").write_bytes(b"x")
    os.utime(folder, (1, 1))  # a file system's clock may be coarse
    assert dataset.dataset_at(folder.parent, counted.append).bytes == 10_001


def test_a_dead_runs_share_expires(monkeypatch):
    with database.connect() as connection:
        ledger.set_peak(connection, "disk", 100)
        ledger.claim(connection, "alive", "disk", 20, lasts_s=100)
        ledger.claim(connection, "dead", "disk", 30, lasts_s=10)
        ledger.claim(connection, "elsewhere", "nfs", 40, lasts_s=100)
        assert ledger.load_on(connection, "disk").taken == 50
        later = time.time() + 20
        monkeypatch.setattr(time, "time", lambda: later)
        assert ledger.load_on(connection, "disk").taken == 20
