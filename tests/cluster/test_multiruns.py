"""Hydra's multiruns, read from a command's words."""

from pathlib import Path

import pytest

from traineta.cluster.job_spec import read_job, with_steps
from traineta.cluster.sweeps import size_of
from traineta.session.workload.identity import workload_hash

# Each size is the number of jobs that Hydra 1.3 launches.
OVERRIDES = [
    ("seed=1,2,3", 3),
    ("seed=1,2,3 +model/size=small,large", 6),
    ("seed=range(5)", 5),
    ("seed=range(1,10,4)", 3),
    ("seed=range(10,0,-5)", 2),
    ("lr=range(start=0,stop=1,step=0.25)", 4),
    ("seed=choice(1,2) name=a", 2),
    ("seed=sort(range(3),reverse=true)", 3),
    ("seed=shuffle(1,2,3)", 3),
    ("seed=tag(log,choice(1,2))", 2),
    ("lr=float(range(1,4))", 3),
    ("layers=[1,2,3]", 1),
    ("layers=[1,2],[3,4]", 2),
    ("+sizes={a:1,b:2}", 1),
    ("name='a,b'", 1),
    ("name='a,b',\"c,d\"", 2),
    (r"name=a\,b", 1),
    ("name=${oc.env:USER,me}", 1),
]


@pytest.mark.parametrize(("overrides", "size"), OVERRIDES)
def test_the_size_of_a_multirun(overrides, size):
    assert size_of(["train.py", "-m", *overrides.split()]) == size
    assert size_of(["train.py", *overrides.split(), "--multirun"]) == size


@pytest.mark.parametrize(
    ("words", "size"),
    [
        ("python -m train gpus=0,1", 1),
        ("train.py -m resnet gpus=0,1", 1),
        ("train.py -m --gpus=0,1", 1),
        ("python -m train seed=1,2 -m", 2),
        ("train.py hydra.mode=MULTIRUN seed=1,2", 2),
        ("train.py -m model=glob(*)", None),
        ("train.py -m seed=range(0,5,0)", None),
        ("train.py -m hydra/sweeper=optuna lr=0.1,0.2", None),
    ],
)
def test_what_is_no_sweep_or_has_no_known_size(words, size):
    assert size_of(words.split()) == size


def test_a_longer_sweep_is_another_workload():
    def workload(override):
        return workload_hash(read_job(["python", "train.py", "-m", override]))

    assert workload("seed=1,2") == workload("seed=3,4") != workload("seed=1,2,3")
    assert workload("epochs=10,40") != workload("epochs=10,20")


def test_the_sweeps_of_a_script_add_up(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.sh").write_text("for d in a b; do python train.py -m data=$d 'seed=range(3)'; done")
    assert with_steps(read_job(["sh", "job.sh"])).trainings == 6
