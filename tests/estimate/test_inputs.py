"""A workload is what the job reads, and only a whole run of it becomes a profile."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from rig import (
    TRAINETA,
    answer,
    journal_paths,
    monitored,
    processes_in,
    recorded_events,
    traineta,
)

from traineta.cluster.job_spec import read_job
from traineta.forecast.state import events
from traineta.forecast.stopping.unstated import FinishedRun, infer_rule
from traineta.session.workload.identity import workload_hash
from traineta.session.workload.inputs import InputRecord, InputsNow

COMMAND = ("--", sys.executable, "train.py")
SETTINGS = "seed: 1\nlr: 0.1\noutput_dir: a\nmodel:\n  name: small\n  epochs: 4\n"
READS = """
    import json, os, sys, time
    from pathlib import Path
    settings = Path("conf", "config" + ".yaml").read_text()
    def variable(name): return os.getenv(name.upper())
    variable("model"), variable("hf_token"), variable("local_rank"), {**os.environ}
    os.environ["ONLY_SET"] = "1"
    if os.path.exists("results.json"): Path("results.json").read_text()
    Path("results.json").write_text(str(time.time()))
    epochs = int(settings.split()[-1])
    for epoch in range(epochs):
        time.sleep(0.1)
        print(f"Epoch {epoch + 1}/{epochs} loss 0.5")
"""
HANDLES = """
    import os, signal, sys, time
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    for epoch in range(1, 1001):
        print(f"Epoch {epoch}/1000 val_loss 0.5", os.getpid(), flush=True)
        time.sleep(0.1)
"""


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf").mkdir()
    Path("conf/config.yaml").write_text(SETTINGS)


def write(code):
    Path("train.py").write_text(textwrap.dedent(code))


def edit(old, new):
    Path("conf/config.yaml").write_text(SETTINGS.replace(old, new))


def estimate():
    return answer("estimate", "--dry-run", *COMMAND)


def recorded(kind):
    return [event for event in recorded_events() if isinstance(event, kind)]


def is_same_after(name, before, after):
    Path(name).write_text(before)
    record = InputRecord(read_job(["train"]))
    record.add_file(Path(name).absolute())
    inputs = record.inputs()
    Path(name).write_text(after)
    return InputsNow().of(inputs).digest == inputs.digest


@pytest.mark.parametrize(
    ("name", "before", "after", "is_same"),
    [
        ("a.yaml", "seed: 1\nlr: 0.1", "# tuned\r\nseed: 22\r\n\r\nlr: 3e-4\r\n", True),
        ("a.json", '{"out_dir": "a", "seed": 1}', '{"out_dir": "b/c", "seed": 2}', True),
        (".env", "HF_TOKEN=abc\nMODEL=small", "HF_TOKEN=def\nMODEL=small", True),
        (".env", "HF_TOKEN=abc\nMODEL=small", "HF_TOKEN=abc\nMODEL=large", False),
        ("a.json", '{"seed": 1, "width": 8}', '{"seed": 1, "width": 80}', False),
        ("a.yaml", "name: resnet18", "name: resnet152", False),
        ("a.yaml", "seed: [1]", "seed: [1, 2, 3]", False),
        ("a.yaml", "seed: 1,2", "seed: 1,2,3", False),
        ("a.yaml", "num_seed: 1", "num_seed: 5", False),
        ("a.yaml", "max_token: 64", "max_token: 512", False),
        ("a.toml", "[a]\nepochs = 1\n[b]\nepochs = 2", "[a]\nepochs = 9\n[b]\nepochs = 2", False),
    ],
)
def test_only_what_may_bear_on_time_counts_in_a_file(name, before, after, is_same):
    assert is_same_after(name, before, after) == is_same


def test_data_and_temporary_files_are_no_inputs():
    names = ["data/index.json", "passing.yaml", *(f"labels/{n}.txt" for n in range(12))]
    record = InputRecord(read_job(["train", "--data-dir", "data"]))
    for path in map(Path, names):
        path.parent.mkdir(exist_ok=True)
        path.write_text("1")
        record.add_file(path.absolute())
    Path("passing.yaml").unlink()
    assert record.inputs().files == []


def test_a_models_name_counts_in_a_command_and_a_runs_name_does_not():
    def hashed(word):
        return workload_hash(read_job(["python", "train.py", word]))

    assert hashed("model.name=small") != hashed("model.name=large")
    assert hashed("wandb.name=first") == hashed("wandb.name=second")


@pytest.mark.slow
def test_an_estimate_notices_what_the_job_has_read(monkeypatch, tmp_path):
    write(READS)
    Path("results.json").write_text("0")
    monkeypatch.setenv("MODEL", "a-small-one")
    assert traineta("run", *COMMAND).returncode == 0
    inputs = recorded(events.Profiled)[0].profile.inputs
    assert (inputs.files, inputs.variables) == (["conf/config.yaml", "train.py"], ["MODEL"])
    assert "a-small-one" not in journal_paths()[0].read_text()
    monkeypatch.setenv("HF_TOKEN", "another")
    edit("seed: 1", "seed: 2")
    assert estimate()["basis"] == "history"
    edit("epochs: 4", "epochs: 4000")
    assert (estimate()["basis"], estimate()["seconds"]["estimate"] > 200) == ("scaling", True)
    edit("small", "large")
    assert estimate()["suggested_time_s"] is None
    assert "a file or variable that it reads has changed" in estimate()["reason"]
    edit("", "")
    monkeypatch.setenv("MODEL", "large")
    assert estimate()["suggested_time_s"] is None


@pytest.mark.framework
def test_an_estimate_notices_the_files_that_hydra_has_composed():
    write("""
        import hydra, time
        @hydra.main(config_path="conf", config_name="config", version_base=None)
        def main(config):
            for epoch in range(config.epochs):
                time.sleep(config.model.seconds)
                print(f"Epoch {epoch + 1}/{config.epochs} loss 0.5")
        main()
    """)
    Path("conf/model").mkdir()
    Path("conf/model/small.yaml").write_text("seconds: 0.1")
    Path("conf/config.yaml").write_text("defaults: [{model: small}, _self_]\nepochs: 4")
    assert traineta("run", *COMMAND).returncode == 0
    Path("conf/model/unused.yaml").write_text("seconds: 9")
    assert estimate()["basis"] == "history"
    Path("conf/config.yaml").write_text("defaults: [{model: small}, _self_]\nepochs: 4000")
    assert estimate()["seconds"]["estimate"] > 200
    Path("conf/model/small.yaml").write_text("seconds: 1")
    assert estimate()["suggested_time_s"] is None


def epochs_of(values, cap=100):
    return [(at, f"Epoch {at}/{cap} val_loss {value}") for at, value in enumerate(values, 1)]


@pytest.mark.parametrize(
    "code", ["open('conf/config.yaml')", "hydra.main(config_path='conf', config_name='config')"]
)
def test_with_no_hooks_what_the_code_names_counts(code, monkeypatch):
    write(f"{code}; os.environ.get('MODEL')")
    monitored(epochs_of([4, 3, 2, 1], cap=4), 4.1)
    assert estimate()["basis"] == "history"
    edit("small", "large")
    assert estimate()["basis"] is None
    edit("", "")
    monkeypatch.setenv("MODEL", "large")
    assert estimate()["basis"] is None


def is_same_job_after(script, change):
    Path("job.sh").write_text(f"#!/bin/bash\n{script}\n")
    job = read_job(["job.sh"])
    earlier = (workload_hash(job), InputRecord(job).inputs())
    change()
    job = read_job(["job.sh"])
    return earlier == (workload_hash(job), InputsNow(job).of(earlier[1]))


@pytest.mark.parametrize(
    ("script", "name", "is_same"),
    [
        ("python train.py --model $MODEL", "MODEL", False),
        ("export MODEL=${SIZE:-small}; python train.py", "SIZE", False),
        ("python train.py --seed ${SEED:-1}", "SEED", True),
        ("cp -r data $LOCAL_SCRATCH; python train.py", "LOCAL_SCRATCH", True),
        ("# was $MODEL\npython train.py", "MODEL", True),
    ],
)
def test_a_variable_that_the_shell_reads_counts(script, name, is_same, monkeypatch):
    assert is_same_job_after(script, lambda: monkeypatch.setenv(name, "2")) == is_same


@pytest.mark.parametrize(
    "reading",
    ["source conf/env.sh", '. "$(dirname "$0")/conf/env.sh"', "export $(cat conf/env.sh)"],
)
@pytest.mark.parametrize(("text", "is_same"), [("M=b\nSEED=1", False), ("M=a\nSEED=2", True)])
def test_a_file_that_the_shell_reads_counts(reading, text, is_same):
    file = Path("conf/env.sh")
    file.write_text("M=a\nSEED=1")
    script = f"{reading}\npython train.py"
    assert is_same_job_after(script, lambda: file.write_text(text)) == is_same


def test_the_callers_variable_overrides_a_scripts_default(monkeypatch):
    Path("job.sh").write_text("#!/bin/bash\npython train.py --epochs ${EPOCHS:-9}\n")
    assert read_job(["job.sh"]).epochs == 9
    monkeypatch.setenv("EPOCHS", "900")
    assert read_job(["job.sh"]).epochs == 900


@pytest.mark.parametrize(("model", "is_same"), [("small", True), ("large", False)])
def test_a_script_that_starts_its_own_monitor_is_judged_as_that_sees_it(
    model, is_same, monkeypatch
):
    script = f"#!/bin/bash\ncd conf\nexport MODEL={model}\ntraineta run -- python train.py\n"
    Path("job.sh").write_text(script)
    with monkeypatch.context() as within:
        within.chdir("conf")
        within.setenv("MODEL", "small")
        record = InputRecord(read_job(["python", "train.py"]))
        record.add_variable("MODEL")
        record.add_file(Path("config.yaml").absolute())
    inputs = record.inputs()
    assert (InputsNow(read_job(["job.sh"])).of(inputs) == inputs) == is_same


STOPPED = epochs_of([0.9, 0.7, 0.5, 0.4, 0.41, 0.42, 0.43])


@pytest.mark.parametrize(
    ("flags", "name", "patience"),
    [(["--seed=2"], "small", 3), (["--no-stop"], "small", None), ([], "large", None)],
)
def test_a_patience_is_learnt_only_from_the_same_workload(flags, name, patience):
    write("open('conf/config.yaml')")
    monitored(STOPPED, 7.1)
    edit("small", name)
    monitored(STOPPED[:3], 3.1, *flags)
    rules = [found.rule.patience for found in recorded(events.HistoryFound) if found.rule]
    assert rules[:1] == ([patience] if patience else [])


@pytest.mark.parametrize(("flags", "is_recalled"), [(["--itr=3"], True), (["--itr=6"], False)])
def test_parts_are_recalled_only_from_the_same_workload(flags, is_recalled):
    write("")
    lines = [f"Epoch {epoch}/3 val_loss {1 / epoch}" for _ in range(3) for epoch in (1, 2, 3)]
    monitored(list(enumerate(lines, 1)), 9.1, "--itr=3")
    monitored(list(enumerate(lines, 1)), 9.1, *flags)
    assert bool(recorded(events.JobRecalled)) == is_recalled


def test_no_patience_is_learnt_from_values_that_rounding_has_made_equal():
    run = FinishedRun([1.9, 1.6, 1.4, 1.3] + [1.2] * 13, 100)
    assert infer_rule([run]) is None
    assert infer_rule([run, run]) is None
    assert infer_rule([run, FinishedRun([1.9, 1.4] + [1.3] * 13, 100)]).patience == 12


def test_a_run_that_showed_nothing_and_ended_at_once_does_not_displace_a_real_one():
    write("")
    monitored(epochs_of([4, 3, 2, 1], cap=4), 4.1)
    monitored([], 0.2)
    assert estimate()["seconds"]["estimate"] == pytest.approx(4.1, rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("said", ["", "Resuming from epoch 10/10"])
def test_a_resume_with_nothing_left_is_no_profile(said):
    write(f"""
        start = 10
        print("{said}")
        for epoch in range(start, 10): print("Epoch", epoch)
    """)
    assert traineta("run", *COMMAND).returncode == 0
    assert not recorded(events.Profiled)


@pytest.mark.slow
def test_a_launcher_that_leaves_the_training_in_the_background_is_no_profile(tmp_path):
    write("import time; time.sleep(60)")
    Path("go.sh").write_text(f"nohup {sys.executable} train.py >log 2>&1 &\n")
    try:
        assert traineta("run", "--", "sh", "go.sh").returncode == 0
    finally:
        for process in processes_in(tmp_path):
            process.kill()
    assert not recorded(events.Profiled)


@pytest.mark.slow
@pytest.mark.parametrize("is_for_the_script", [False, True])
def test_a_handled_sigterm_is_an_interruption(is_for_the_script):
    write(HANDLES)
    flags = [] if is_for_the_script else ["--no-attach"]
    with subprocess.Popen([*TRAINETA, "run", *flags, *COMMAND], stdout=subprocess.PIPE) as run:
        script = int(run.stdout.readline().split()[-1])
        os.kill(script if is_for_the_script else run.pid, signal.SIGTERM)
        run.communicate()
    assert (run.returncode, recorded(events.Ended)[0].outcome) == (0, "interrupted")
    assert not recorded(events.Profiled)


@pytest.mark.slow
def test_an_estimate_notices_that_a_data_file_has_grown():
    write("""
        import pathlib, sqlite3, time
        for name in ("rows.csv", "features.pkl"):
            open(name, "rb").read()
        sqlite3.connect(pathlib.Path("rows.db"))
        for epoch in range(4):
            time.sleep(0.2)
            print(f"Epoch {epoch + 1}/4 loss 0.5")
        sqlite3.connect("results.db").execute("create table scores (score)")
    """)
    data_files = [Path("rows.csv"), Path("features.pkl"), Path("rows.db")]
    for path in data_files:
        path.write_bytes(bytes(1000))
    assert traineta("run", *COMMAND).returncode == 0
    Path("results.db").unlink()
    for path in data_files:
        path.write_bytes(bytes(10_000))
        assert estimate()["suggested_time_s"] is None
        assert "a file or variable that it reads has changed" in estimate()["reason"]
        path.write_bytes(bytes(1050))
        assert estimate()["basis"] == "history"


def test_with_no_hooks_a_data_file_that_the_code_names_counts():
    write("pandas.read_csv('rows.csv')")
    Path("rows.csv").write_text("1,2\n" * 100)
    monitored(epochs_of([4, 3, 2, 1], cap=4), 4.1)
    assert estimate()["basis"] == "history"
    Path("rows.csv").write_text("1,2\n" * 1000)
    assert estimate()["basis"] is None


@pytest.mark.slow
def test_an_estimate_says_that_it_leaves_out_what_a_script_queues(monkeypatch, tmp_path):
    Path("sbatch").write_text("#!/bin/sh\necho Submitted batch job 1\n")
    Path("sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    Path("all.sh").write_text("for seed in 1 2 3; do sbatch job.sh $seed; done\n")
    assert traineta("run", "--", "sh", "all.sh").returncode == 0
    reason = answer("estimate", "--here", "--dry-run", "--", "sh", "all.sh")["reason"]
    assert "What it hands to sbatch is not counted" in reason
