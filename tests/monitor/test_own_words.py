"""Under `traineta run` a job keeps its own words, and starts whether or not it can be read."""

import ctypes
import faulthandler
import os
import subprocess
import time
from pathlib import Path

import pytest
from rig import TRAINETA, refusal

from traineta.cluster import job_to_run as reading
from traineta.cluster import shell
from traineta.cluster.job_spec import read_job
from traineta.cluster.job_to_run import job_to_run
from traineta.cluster.launch import launch_words

TRAINING = b"python train.py --epochs 7\n"
NODES = b"#!/bin/bash\n#SBATCH --nodes=3\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def crash():
    faulthandler.disable()
    ctypes.string_at(0)


def write(name, content, mode=0o644):
    Path(name).write_bytes(content)
    Path(name).chmod(mode)


@pytest.mark.parametrize(
    ("content", "mode", "words", "in_front"),
    [
        (b"#!/bin/bash -e\n", 0o755, "./job.sh a", ""),
        (b"#!/bin/bash -e\n", 0o755, "bash .//job.sh a", ""),
        (b"#!/bin/bash -e\n", 0o755, "job.sh a", "/bin/bash -e"),
        (b"#!/bin/bash -e\r\n", 0o644, "./job.sh a", "/bin/bash -e"),
        (b"#!/bin/sh 'open\n", 0o644, "./job.sh", "/bin/sh 'open"),
        (b"#!/bin/sh\nexit\n\0\xff", 0o644, "./job.sh", "/bin/sh"),
        (b"[[ a ]]\n", 0o755, "./job.sh", "bash"),
        (b"", 0o644, "./job.sh", "bash"),
        (b"\x7fELF\0\0", 0o755, "./job.sh", ""),
        (b"", 0o644, "./absent.sh", ""),
        (b"", 0o644, "A=1 ./job.sh", "env"),
        (b"", 0o644, "x" * 5000, ""),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_what_cannot_start_by_itself_gets_words_in_front(content, mode, words, in_front):
    write("job.sh", content, mode)
    assert launch_words(words.split()) == [*in_front.split(), *words.split()]


@pytest.mark.parametrize(
    ("content", "epochs"),
    [
        (NODES + b'retry() { "$@" || retry "$@"; }\nretry true\n' + TRAINING, 7),
        (NODES + b"#SBATCH --time=<hh:mm:ss>\n#SBATCH -J 'open\n" + TRAINING, 7),
        (NODES + TRAINING + b"exit\n\x1f\x8b\0\xff", 7),
        (NODES + TRAINING + b"# padding\n" * 2**19, 7),
        (NODES + b"echo " + b"$(" * 3000 + b")" * 3000 + b"\n" + b"( " * 3000 + b") " * 3000, None),
    ],
    ids=["recursion", "directives", "payload", "huge", "nested"],
)
def test_what_can_be_read_of_a_bad_script_is_kept(content, epochs):
    write("job.sh", content, 0o755)
    job = job_to_run(["./job.sh", "\udcff"])
    assert job.launch == ("./job.sh", "\udcff")
    assert (job.request.nodes, job.epochs) == (3, epochs)


@pytest.mark.parametrize(
    "fault",
    [lambda: 1 / 0, crash, lambda: time.sleep(60)],
    ids=["exception", "crash", "hang"],
)
def test_a_parser_that_fails_costs_only_the_commands(fault, monkeypatch):
    parse = shell.parse
    monkeypatch.setattr(shell, "parse", lambda text: fault() if "python" in text else parse(text))
    monkeypatch.setattr(reading, "LONGEST_READING_S", 1)
    write("job.sh", NODES + TRAINING)
    job = job_to_run(["bash", "./job.sh"])
    assert (job.launch, job.request.nodes, job.epochs) == (("bash", "./job.sh"), 3, None)
    assert os.listdir() == ["job.sh"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("content", "words", "training"),
    [
        (b"#!/bin/sh\n" + TRAINING, "./job.sh", "python train.py --epochs 7"),
        (b"#!/usr/bin/env perl\n1;\n", "./job.sh a", "/usr/bin/env perl job.sh a"),
        (b"echo trained\n", "sh ./job.sh a", "sh job.sh a"),
    ],
)
def test_a_workload_does_not_depend_on_how_its_script_is_started(content, words, training):
    write("job.sh", content, 0o755)
    job = job_to_run(words.split())
    assert job == read_job(words.split())
    assert job.training.words == tuple(training.split())


def test_sbatch_is_given_the_script_and_its_arguments():
    write("job.sh", NODES + TRAINING, 0o755)
    for words in (["./job.sh", "job.sh"], ["bash", "./job.sh", "job.sh"]):
        assert read_job(words).batch_words == [str(Path("job.sh").absolute()), "job.sh"]


@pytest.mark.parametrize(
    "line",
    [
        "$RUN ./job.sh $'\\xff' ''",
        "$RUN bash ./job.sh",
        "cat job.sh | $RUN bash /dev/stdin",
        "$RUN bash <(cat job.sh)",
        "mkfifo pipe.sh; cat job.sh > pipe.sh & $RUN bash pipe.sh; rm pipe.sh",
        "here=$PWD; mkdir gone; cd gone; rmdir ../gone; $RUN $here/job.sh",
        "cp job.sh sbatch; PATH=$PWD:$PATH; $RUN sbatch job.sh",
        "$RUN ./absent.sh",
        "echo 'print(1)' > train.py; $RUN ./train.py",
    ],
)
def test_a_job_does_what_it_does_bare(line):
    write("job.sh", b'#!/bin/bash\n#SBATCH --time=<hh:mm:ss>\necho "$0" "$@"\nexit 3\n\0', 0o755)

    def outcome(run):
        done = subprocess.run(
            ["bash", "-c", line], env=os.environ | {"RUN": run}, capture_output=True, timeout=60
        )
        return done.stdout, done.returncode

    assert outcome(" ".join([*TRAINETA, "run", "--quiet", "--"])) == outcome("")


def test_a_partial_run_starts_the_script_by_its_own_words():
    write("job.sh", b'#!/bin/bash\necho "$0"; exit 1\n', 0o755)
    assert "(its last line: ./job.sh)" in refusal("estimate", "--yes", "--epochs", 3, "./job.sh")


def test_estimate_refuses_a_pipe_and_does_not_wait_for_it():
    os.mkfifo("job.sh")
    assert "no plain file" in refusal("estimate", "--dry-run", "./job.sh")
