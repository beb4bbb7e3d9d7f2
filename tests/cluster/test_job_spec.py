import time

import pytest
from hypothesis import HealthCheck, given, settings, strategies

from traineta.cluster.directives import read_request, time_limit_s, time_option
from traineta.cluster.job_spec import read_job, with_steps


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(body, *arguments, newline="\n"):
        (tmp_path / "job.sbatch").write_text(f"#!/bin/bash\n{body}\n", newline=newline)
        return read_job(["job.sbatch", *arguments])

    return read


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 5400),
        ("12:00", 720),
        ("0:30", 60),
        ("1:02:03", 3780),
        ("1-12", 129_600),
        ("1-06:30", 109_800),
        ("2-00:00:01", 172_860),
        ("0", None),
        ("UNLIMITED", None),
    ],
)
def test_time_is_read_as_slurm_reads_it(text, seconds):
    assert time_limit_s(text) == seconds


@given(strategies.integers(1, 10**6))
def test_a_suggested_time_reads_back_as_itself(minutes):
    assert time_limit_s(time_option(minutes * 60 - 59)) == minutes * 60


@pytest.mark.parametrize(
    ("lines", "nodes", "gpus"),
    [
        (["-N3", "--gres gpu"], 3, 1),
        (["--nodes=2-4 --gpus=a100:7"], 2, 4),
        (["--gres=tmpfs:9G,gpu:2080ti"], 1, 1),
        (["--gres=gpu:t4:1,gpu:a100_3g.20gb:2"], 1, 3),
        (["--gres=gpu:4", "--gres=gpu:2 # was --gres=gpu:8"], 1, 2),
        (["--gpus-per-task=2", "--ntasks-per-node=4"], 1, 8),
        (["--gpus-per-task=1 -n 8 -N 2"], 2, 4),
        (['--comment="try -N 9"', "--gres=mps:100"], 1, None),
        (["-N 2", "hetjob", "-N 5"], 2, None),
    ],
)
def test_nodes_and_gpus(lines, nodes, gpus):
    request = read_request("".join(f"#SBATCH {line}\n" for line in lines))
    assert (request.nodes, request.gpus_per_node) == (nodes, gpus)


def test_directives_end_at_the_first_command_and_start_at_the_margin():
    script = "#SBATCH -t 5\n\n# note\n##SBATCH -t 6\n  #SBATCH -t 7\nset -e\n#SBATCH -t 8\n"
    assert read_request(script).time_limit_s == 300


@pytest.mark.parametrize(
    ("body", "epochs", "data"),
    [
        ("python t.py --warmup-epochs 5 --epochs=9 --data ./a --data-workers 2", 9, "./a"),
        ("python t.py --epochs 3 --epochs 4 --dataset cifar10", 4, None),
        ("python t.py --save_every_n_epochs 2 --start-epoch 3 --data_dir cats", None, "cats"),
        ("python t.py trainer.max_epochs=8 data=birds data.data_dir=/b", 8, "/b"),
        ("python t.py --num_train_epochs 3.0 --train_file x.jsonl", 3, "x.jsonl"),
        ('N=${N:-7}; R=/r; python t.py --epochs $N --data "$R/a b"', 7, "/r/a b"),
        (': "${N:=6}"\npython t.py --epochs ${N} --data ${1:-/d}', 6, "/d"),
        ("N=4\npython t.py --epochs $((N * 2 + 1)) --data $SCRATCH/d", 9, None),
        ("python t.py --epochs $(cat n) --data /d/${SLURM_ARRAY_TASK_ID:-0}", None, None),
        ("A=(--epochs 2\n# --epochs 3\n)\nA+=(--data '/a b')\npython t.py \"${A[@]}\"", 2, "/a b"),
        ('C="python t.py --epochs 5"\nC+=" --data /d"\necho $C --epochs 6\nsrun $C', 5, "/d"),
        ('C="python t.py --epochs 5 --data /d"\neval "$C"', 5, "/d"),
        ("srun bash -lc 'cd x && python t.py --epochs 5'", 5, None),
        ("apptainer exec i.sif bash <<END\npython t.py --epochs 5\nEND", 5, None),
        ("cat <<END\npython t.py --epochs 5\nEND", None, None),
        ('go() { python t.py --epochs "$1"; }\nno() { python t.py --epochs 1; }\ngo 12', 12, None),
        ("N=5\nif [ -f x ]; then N=6; fi\npython t.py --epochs $N", None, None),
        ("N=5\n[ -f x ] && N=6\npython t.py --epochs $N", None, None),
        ("if x; then t.py --epochs 1 --data /d\nelse t.py --epochs 2 --data /d; fi", None, "/d"),
        ("for n in 1 2; do python t.py --epochs $n --data /d; done", None, "/d"),
        ("python prep.py --data /raw\npython train.py --data /d\ne.py --data /t", None, "/d"),
        ("python t.py --data '$HOME/d' --epochs 2 > log 2>&1 &\nwait", 2, "$HOME/d"),
        ("python t.py --data s3://bucket/d --epochs -1", None, None),
    ],
)  # fmt: skip
def test_epochs_and_data_are_what_the_command_would_receive(read, body, epochs, data):
    for newline in ("\n", "\r\n"):
        job = read(body, newline=newline)
        assert (job.epochs, job.data) == (epochs, data)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_trainings_are_counted_whatever_the_lines_end_with(read, newline):
    job = read("for seed in 1 2 3; do\n  python train.py --seed $seed\ndone", newline=newline)
    assert with_steps(job).trainings == 3


def test_a_no_break_space_from_a_web_page_is_named_only_where_it_hides_an_option(read):
    with pytest.raises(ValueError, match="line 2 has a no-break space"):
        read("#SBATCH\xa0--time=90\npython train.py")
    assert read("#SBATCH -J a\xa0b -t 90 #\xa0-\npython train.py").request.time_limit_s == 5400


def test_a_script_gets_its_arguments_and_its_folder(read):
    job = read('cd "$SLURM_SUBMIT_DIR"\ncd work\npython t.py --data d/ "$@"', "--epochs", "4")
    assert (job.epochs, job.data, str(job.data_path)) == (4, "d/", "work/d")
    assert read("cd $SCRATCH\npython t.py --data d/").data_path is None


def test_reading_executes_nothing(read, tmp_path):
    read("A=$(touch ran)\nB=`touch ran`\neval touch ran\n: ${C:=$(touch ran)}\nbash -c 'touch ran'")
    assert [path.name for path in tmp_path.iterdir()] == ["job.sbatch"]


@pytest.mark.parametrize(
    "body",
    [
        "f() { f; f; }\nf",
        "A=aaaaaaaa\n" + "A=$A$A$A\n" * 200 + "python t.py $A",
        "A=(a b)\n" + 'A=("${A[@]}" "${A[@]}")\n' * 200,
        "A=9\n" + "A=$((A * A))\n" * 200,
    ],
    ids=["recursion", "text", "array", "number"],
)
def test_a_script_that_explodes_is_read_quickly(read, body):
    began = time.process_time()
    assert read(f"{body}\npython train.py --epochs 7").epochs == 7
    assert time.process_time() - began < 10


def test_a_script_that_nests_too_deeply_is_refused(read):
    with pytest.raises(ValueError, match=r"job\.sbatch .* nests too deeply"):
        read("(" * 5000 + "x" + ")" * 5000)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#!/bin/sh\n#SBATCH --time=$T\n", "--time"),
        (b"#!/bin/sh\n#SBATCH -N many\n", "--nodes"),
        (b"#!/bin/sh\n#SBATCH -J 'open\n", "line 2"),
        (b"\x7fELF\0\0", "not UTF-8"),
        (b"", "empty"),
    ],
)
def test_a_bad_script_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "job.sh").write_bytes(content)
    with pytest.raises(ValueError, match=f"job.sh.*{cause}"):
        read_job([str(tmp_path / "job.sh")])


PIECES = "python t.py --epochs --data = ; \n $ { } ( ) [ ] @ A :- ` ' \" \\ 3 / if then fi && <<E f"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=400)
@given(strategies.lists(strategies.sampled_from([*PIECES.split(" "), " "]), max_size=25))
def test_any_text_gives_a_job(read, pieces):
    job = read("true\n" + "".join(pieces))
    assert job.epochs is None or job.epochs > 0


@pytest.mark.parametrize(
    ("line", "lead_s"),
    [
        ("--signal=B:USR1@600", 660),
        ("--signal SIGTERM@90", 150),
        ("--signal=R:10@30", 90),
        ("--signal=RB:USR2", 120),
        ("--sig=USR1", 120),
        ("--signal=USR1@900 --signal=USR1@0", 0),
        ("--time=5", 0),
    ],
)
def test_a_signal_may_come_a_minute_before_its_time(line, lead_s, monkeypatch):
    assert read_request(f"#SBATCH {line}\n").signal_lead_s == lead_s
    monkeypatch.setenv("SBATCH_SIGNAL", "INT@5")
    assert read_request(f"#SBATCH {line}\n").signal_lead_s == 65
