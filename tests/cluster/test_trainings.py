"""The trainings that reading a shell script finds, beside those that a real shell starts."""

import os
import subprocess
from pathlib import Path

import pytest

from traineta.cluster.job_spec import read_job, with_steps
from traineta.cluster.job_to_run import job_to_run
from traineta.cluster.trainings import steps_of
from traineta.cluster.unrolling import unrolled
from traineta.session.workload.identity import workload_hash

TRAIN = "python train.py"
READABLE = [
    f"for s in 1 2 3; do {TRAIN} --seed $s; done",
    f"for s in {{1..4}}; do {TRAIN} $s; done",
    f"for s in {{10..0..5}} lr{{3,4}}; do {TRAIN} $s; done",
    f"N=3; for s in $(seq 0 $((N-1))) `seq 2` $(seq 1 3 7); do {TRAIN} $s; done",
    f'A=(a "b c" d); for m in "${{A[@]}}"; do {TRAIN} "$m"; done',
    f'A=(a b); B=(1 2); for i in "${{!A[@]}}"; do {TRAIN} ${{A[$i]}} ${{B[i]}}; done',
    f"A=(a b c); for ((i=0; i<${{#A[@]}}; i++)); do {TRAIN} $i; done",
    f"for ((i = 1; i <= 8; i *= 2)); do {TRAIN} $i; done",
    f'M="a b"; for m in $M; do for f in 0 1 2; do {TRAIN} \\\n $m \\\n $f > log; done; done',
    f"for s in ${{UNSET:-1 2 3}} $GIVEN; do {TRAIN} $s; done",
    f"i=0; while [ $i -lt 3 ]; do {TRAIN} $i; i=$((i+1)); done",
    f"i=0; until (( i >= 2 )); do {TRAIN} $i; let i++; done",
    f"i=0; while [[ $i -ne 2 ]]; do {TRAIN} $i; ((i+=1)); done",
    f'go() {{ local m=$1; shift; {TRAIN} $m "$@"; }}; go a 1; go b 2 3',
    f"go() {{ [ $1 = b ] && return; {TRAIN} $1; }}; go a; go b; go c",
    f'for a in x y; do for b in x y; do if [ "$a" != "$b" ]; then {TRAIN} $a $b; fi; done; done',
    f"for a in 1 2 3 4; do [[ $a == 2 ]] && continue; [ $a -gt 3 ] && break; {TRAIN} $a; done",
    f"for a in x y z; do case $a in x|y) n=1;; *) n=2;; esac; {TRAIN} $n; done",
    f"for a in 1 2 3; do if [ $a = 1 ]; then n=a; elif [ $a = 2 ]; then n=b; else n=c; fi\n"
    f"{TRAIN} $n; done",
    f"for c in configs/*.yaml; do {TRAIN} $c; done",
    f"for c in c d; do if [ -f configs/$c.yaml ]; then continue; fi; {TRAIN} $c; done",
    f"{TRAIN} 1 && {TRAIN} 2 || exit 1; exit 0; {TRAIN} 3",
    f"cd configs && for s in 1 2; do {TRAIN} $s 2>&1 | tee log; done",
    f"for s in 1 2; do CUDA_VISIBLE_DEVICES=$s nohup {TRAIN} $s > log & wait; done",
    'for m in a b; do bash "$(dirname "$0")/inner.sh" $m; done; ./inner.sh c',
    'HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"; source $HERE/inner.sh',
    f"bash -c 'for s in 1 2; do {TRAIN} $s; done'",
    f"sh -c 'for s in {{1..3}}; do {TRAIN} $s; done'",
    f'for s; do {TRAIN} $s; done; for s in "$@"; do {TRAIN} $s; done',
    'PY=python; command="$PY train.py"; $command 1; eval "$command 2"',
]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIVEN", "7 8")
    Path("configs").mkdir()
    Path("configs/a.yaml").touch()
    Path("configs/b.yaml").touch()
    Path("inner.sh").write_text(f"#!/bin/sh\nfor s in 1 2; do {TRAIN} $1 $s; done\n")
    Path("inner.sh").chmod(0o755)


def trainings(script, *arguments):
    Path("job.sh").write_text(script)
    steps = steps_of(unrolled(["bash", "job.sh", *arguments]))
    return [step for step in steps if step.trains]


@pytest.mark.parametrize("script", READABLE)
def test_reading_finds_the_trainings_that_bash_starts(script, tmp_path):
    found = trainings(script, "p", "q")
    python = tmp_path / "bin" / "python"
    python.parent.mkdir()
    python.write_text(f'#!/bin/sh\nshift; echo "$*" >> {tmp_path}/started\n')
    python.chmod(0o755)
    path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["bash", "job.sh", "p", "q"], env=os.environ | {"PATH": path}, check=False)
    started = Path("started").read_text().splitlines()
    assert len(found) == len(started)
    for step, line in zip(found, started, strict=True):
        assert step.place.is_sure
        assert step.is_started_by(line.split(" ", len(step.arguments) - 1))


@pytest.mark.parametrize(
    "script",
    [
        f"for s in $(cat seeds); do {TRAIN} $s; done",
        f"for s in $NOT_SET; do {TRAIN} $s; done",
        f"for c in made_later/*.yaml; do {TRAIN} $c; done",
        f"while read -r line; do {TRAIN} $line; done < list",
        f"while true; do {TRAIN}; done",
        f"for s in {{1..999999}}; do {TRAIN} $s; done",
        f"for a in {{1..999}}; do for b in {{1..999}}; do {TRAIN}; done; done",
        f"seq 3 | xargs -n1 {TRAIN}",
    ],
)
def test_a_loop_that_cannot_be_read_has_no_count(script):
    [step] = trainings(script)
    assert step.place.repeats
    assert not step.place.is_sure


def test_conditions_that_cannot_be_read_leave_trainings_unsure():
    first, second, third, last = trainings(
        f"if grep -q a b; then {TRAIN} 1; else {TRAIN} 2; fi\n"
        f"for s in 3; do grep -q a b && continue; {TRAIN} $s; done\n"
        f'[ -z "$NOT_SET" ] && exit 1\n{TRAIN} 4'
    )
    assert [step.place.is_sure for step in (first, second, third)] == [False] * 3
    assert first.place.excludes(second.place)
    assert not first.place.excludes(third.place)
    assert last.place.is_sure


@pytest.mark.parametrize(
    ("command", "trains"),
    [
        ("python -u main.py --is_training 1", True),
        ("python main.py --do_train --do_eval", True),
        ("python main.py --epochs 3 --test_size 0.2 --eval_steps 5", True),
        ("python has_a_loop.py", True),
        ("srun torchrun --nproc_per_node 2 -m pkg.finetune", True),
        ("python -m torch.distributed.launch --nproc_per_node=2 train_eval.py", True),
        ("$PYTHON train.py", True),
        ("yolo detect train data=a.yaml", True),
        ("./build/net --epochs 3", True),
        ("python main.py", False),
        ("python main.py --is_training 0 --epochs 3", False),
        ("python main.py --mode test --epochs 3", False),
        ("python train.py --eval-only", False),
        ("python test.py --epochs 3", False),
        ("python has_a_loop.py --report", False),
        ("python prepare_train_data.py", False),
        ("python -m pip install accelerate", False),
        ("cp train.py backup/", False),
        ("sbatch --wrap python train.py", False),
    ],
)
def test_what_trains(command, trains):
    Path("has_a_loop.py").write_text("for epoch in range(3):\n    loss.backward()\n")
    assert len(trainings(f"python fit.py\n{command}")) == 1 + trains


def test_a_program_with_a_switch_for_training_trains_only_with_it():
    found = trainings("python main.py --train --epochs 4 --patience 2\npython main.py --epochs 9")
    assert [(step.epochs, step.patience) for step in found] == [(4, 2)]


def test_a_program_that_repeats_is_the_training_where_nothing_else_is():
    found = trainings("python other.py\nfor s in 1 2; do python main.py $s; done")
    assert [step.program for step in found] == ["main.py"] * 2


def test_a_script_with_one_training_has_no_steps():
    Path("job.sh").write_text(f"python prepare.py\n{TRAIN}\npython test.py")
    assert job_to_run(["sh", "job.sh"]).steps == ()


def test_more_turns_of_a_loop_make_another_workload():
    def workload(seeds):
        Path("job.sh").write_text(f"for s in {seeds}; do {TRAIN} --seed $s; done")
        return workload_hash(with_steps(read_job(["sh", "job.sh"])))

    assert workload("1 2") == workload("3 4") != workload("1 2 3")
