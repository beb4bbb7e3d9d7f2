"""A partial run loses no file and leaves no run in a tracker, with real namespaces and without."""

import json
import os
import re
import shlex
import signal
import socket
import stat
import subprocess
import sys
import textwrap
import urllib.request
from pathlib import Path

import pytest
import servers
from rig import TRAINETA, recorded_values, refusal, wait_for

pytestmark = [pytest.mark.usefixtures("layers"), pytest.mark.slow]

AS_WE_ARE = ()
UNPRIVILEGED = "unshare", "--map-user=1234", "--map-group=1234"
# These limits are those of the new user namespace, and not the machine's.
NO_NAMESPACES = "echo 0 | tee /proc/sys/user/max_mnt_namespaces /proc/sys/user/max_user_namespaces"
JOB = "--", sys.executable, "train.py"
DESTRUCTIVE = """
    import os, pathlib, shutil, sys, time
    shutil.rmtree("old", ignore_errors=True)
    os.mkdir("old")
    for folder in [".", *sys.argv[2::2]]:
        os.makedirs(folder, exist_ok=True)
        pathlib.Path(folder, "best.pt").write_text("junk")
        assert pathlib.Path(folder, "best.pt").read_text() == "junk"
    pathlib.Path("new.pt").write_text("junk")
"""
EPOCHS = """
    for epoch in (1, 2):
        time.sleep(0.1)
        print(f"epoch {epoch}/2 loss 0.5")
"""
PYTORCH = """
    import torch
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for epoch in range(1, 3):
        model(torch.ones(4)).sum().backward()
        optimizer.step()
        torch.save(model.state_dict(), "out/best.pt")
        print(f"epoch {epoch}/2 loss 0.5")
"""
KERAS = """
    import keras, numpy
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    saver = keras.callbacks.ModelCheckpoint("out/best.keras")
    model.fit(numpy.ones((8, 4)), numpy.ones(8), epochs=2, callbacks=[saver])
"""
TRANSFORMERS = """
    import os, transformers
    config = transformers.GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1)
    pushes = "TRAINETA_PARTIAL_RUN" in os.environ
    arguments = transformers.TrainingArguments(
        "out", num_train_epochs=2, save_strategy="epoch", save_total_limit=1, push_to_hub=pushes
    )
    rows = [{"input_ids": [1, 2], "labels": [1, 2]}] * 8
    model = transformers.GPT2LMHeadModel(config)
    transformers.Trainer(model, arguments, train_dataset=rows).train()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, with checkpoints. Its name has all that a mount's options mind."""
    folder = tmp_path / "a, b:c"
    put(folder / "best.pt", folder / "old" / "1.ckpt")
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.chdir(folder)
    return folder


def put(*checkpoints):
    for path in map(Path, checkpoints):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"trained {path.name}")


def write_job(*parts):
    Path("train.py").write_text("".join(map(textwrap.dedent, parts)))


def contents(*folders):
    paths = [path for folder in folders for path in folder.rglob("*")]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def after(setup):
    """Words that run a command in namespaces of its own, once a shell has prepared those."""
    return "unshare", "-Urm", "sh", "-c", f'({setup}) > /dev/null && exec "$@"', "sh"


def estimate(inside, *words, status=0):
    """What it says on standard error."""
    command = [*inside, *TRAINETA, "estimate", "--yes", "--fresh", "--json", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == status, done.stderr
    if status == 0:
        assert json.loads(done.stdout)["basis"] == "partial-run"
    return done.stderr


def earlier_versions(notices):
    pairs = re.findall(r"(?:changed|vanished): (.*) \(earlier version: (.*)\)", notices)
    return {Path(path): Path(copy).read_bytes() for path, copy in pairs}


def assert_all_can_be_had(before, now, notices):
    lost = {path: held for path, held in before.items() if held and now.get(path) != held}
    assert lost
    assert earlier_versions(notices) == lost
    appeared = {path for path, held in now.items() if held and path not in before}
    assert set(map(Path, re.findall("appeared: (.*)", notices))) >= appeared


@pytest.mark.framework
@pytest.mark.parametrize(
    ("code", "checkpoint"),
    [
        pytest.param(PYTORCH, "out/best.pt", id="pytorch"),
        pytest.param(KERAS, "out/best.keras", id="keras"),
        pytest.param(TRANSFORMERS, "out/checkpoint-1/model.safetensors", id="transformers"),
    ],
)
def test_a_frameworks_checkpoints_survive(project, monkeypatch, code, checkpoint):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")  # so a push would fail the job
    write_job(code)
    put(checkpoint)
    before = contents(project)
    estimate(AS_WE_ARE, *JOB)
    assert contents(project) == before
    notices = estimate(after(NO_NAMESPACES), *JOB)
    assert_all_can_be_had(before, contents(project), notices)


@pytest.mark.parametrize(
    "inside", [AS_WE_ARE, UNPRIVILEGED, after(NO_NAMESPACES)], ids=["own", "user", "copies"]
)
def test_every_folder_that_a_job_names_is_protected(project, tmp_path, monkeypatch, inside):
    far = tmp_path / "far"
    names = "flag", "linked", "exported", "inherited", "settings", "literal", "entered"
    put(*(far / name / "only" / "best.pt" for name in names))
    (far / "parent").mkdir()
    (project / "link").symlink_to(far / "linked" / "only")
    (project / "settings.yaml").write_text(f"trainer:\n  folder: {far}/settings/only\n")
    monkeypatch.setenv("SCRATCH", str(far / "inherited"))
    write_job(
        f"""
        import os, sys
        folders = ["link", os.environ["RESULTS"], "{far}/literal/only"]
        folders.append(open("settings.yaml").read().split("folder: ")[1].strip())
        for folder in folders:
            sys.argv += ["--to", folder]
        """,
        DESTRUCTIVE,
        EPOCHS,
    )
    Path("job.sh").write_text(
        f"export RESULTS={far}/exported/only\n"
        f'(cd {far}/entered/only; echo junk > best.pt; touch new.pt; cd "$OLDPWD")\n'
        f"cd {shlex.quote(str(project))}\n"
        f"{sys.executable} train.py --out {far}/flag/only --save-dir $SCRATCH/only "
        f"--log_dir {far}/parent/absent/yet\n"
    )
    before = contents(project, far)
    notices = estimate(inside, "job.sh")
    if inside in (AS_WE_ARE, UNPRIVILEGED):
        assert (contents(project, far), notices) == (before, "")
    else:
        assert_all_can_be_had(before, contents(project, far), notices)
    assert list((tmp_path / "temp").iterdir()) == []


def test_the_job_keeps_its_user_and_reaches_what_lies_beneath_the_layer(project, monkeypatch):
    (project / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(project / "temp"))
    monkeypatch.setenv("TRAINETA_HOME", "home")
    write_job(
        DESTRUCTIVE,
        """
        import socket, traineta
        assert os.getuid() == os.getgid() == 1234
        socket.socket(socket.AF_UNIX).connect("s")
        with traineta.Tracker(max_epochs=2, display=False) as eta:
            for epoch in range(2):
                time.sleep(0.1)
                eta.report(0.5)
        pathlib.Path(os.environ["TRAINETA_HOME"], "reached").touch()
        """,
    )
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(project / "s"))
        server.listen()
        estimate(UNPRIVILEGED, *JOB)
    assert Path("best.pt").read_text() == "trained best.pt"
    assert Path("home/reached").exists()
    assert list(Path("temp").iterdir()) == []
    assert recorded_values() == [0.5, 0.5]


def test_a_mount_within_the_working_folder_is_seen_and_protected(project, tmp_path):
    put(tmp_path / "disk" / "best.pt")
    (project / "mounted").mkdir()
    write_job("import os\nassert os.listdir('mounted') == ['best.pt']", DESTRUCTIVE, EPOCHS)
    mounting = after(f"mount --bind {tmp_path}/disk mounted")
    estimate(mounting, *JOB, "--to", "mounted")
    assert (tmp_path / "disk" / "best.pt").read_text() == "trained best.pt"
    # The kernel lets no other user cover a mount.
    notices = estimate((*mounting, *UNPRIVILEGED), *JOB, "--to", "mounted")
    assert earlier_versions(notices)[project / "mounted" / "best.pt"] == b"trained best.pt"


def test_a_temp_folder_that_is_too_small_is_passed_over(project):
    write_job(DESTRUCTIVE, "open('large.pt', 'wb').write(bytes(2**22))", EPOCHS)
    before = contents(project)
    estimate(after("mount -t tmpfs -o size=1m none $TMPDIR"), *JOB)
    assert contents(project) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_a_folder_of_another_group_gets_copies(project):
    write_job(DESTRUCTIVE, EPOCHS)
    os.chown("old", -1, 4321)
    assert project / "old" / "1.ckpt" in earlier_versions(estimate(UNPRIVILEGED, *JOB))


def test_a_layer_is_thrown_away_when_the_estimate_is_killed(project, tmp_path):
    write_job(DESTRUCTIVE, "time.sleep(99)")
    before = contents(project)
    temp = tmp_path / "temp"
    with subprocess.Popen([*UNPRIVILEGED, *TRAINETA, "estimate", "--yes", *JOB]) as process:
        wait_for(lambda: any("new.pt" in files for _, _, files in os.walk(temp)))
        process.kill()
    wait_for(lambda: not list(temp.glob("traineta-layer-*")), 10)
    assert contents(project) == before


@pytest.mark.parametrize("ending", ["1 / 0", "os.kill(os.getppid(), 15)\ntime.sleep(99)"])
def test_a_job_that_fails_or_is_interrupted_has_its_changes_named(project, home, ending):
    write_job(DESTRUCTIVE, ending)
    before = contents(project)
    status = 2 if ending == "1 / 0" else 128 + signal.SIGTERM
    notices = estimate(after(NO_NAMESPACES), *JOB, status=status)
    assert_all_can_be_had(before, contents(project), notices)
    [kept] = (home / "kept").iterdir()
    assert stat.S_IMODE(kept.stat().st_mode) == 0o700
    assert {path.name for path in kept.rglob("*") if path.is_file()} == {"best.pt", "1.ckpt"}


def test_with_no_room_for_the_copies_nothing_is_run(project, home):
    write_job(DESTRUCTIVE, EPOCHS)
    Path("best.pt").write_bytes(bytes(2**21))
    (home / "kept").mkdir(parents=True)
    before = contents(project)
    inside = after(f"mount -t tmpfs -o size=1m none {home}/kept && {NO_NAMESPACES}")
    assert "nothing was run, since the 2 MB" in estimate(inside, *JOB, status=2)
    assert contents(project) == before


def test_the_question_is_true(project, monkeypatch):
    write_job(
        """
        import time
        for epoch in range(1, 99):
            time.sleep(0.3 + 0.2 * (epoch % 3) if epoch <= 8 else 4)
            open("epochs", "w").write(str(epoch))
            print(f"epoch {epoch}/98 loss 0.5")
        """
    )
    assert f"writes in {project} goes to a scratch layer" in refusal("estimate", *JOB)
    monkeypatch.setenv("TRAINETA_NO_LAYER", "1")
    question = refusal("estimate", *JOB)
    assert f"may overwrite files in {project}" in question
    assert "up to eight epochs" in question
    estimate(AS_WE_ARE, *JOB)
    assert int(Path("epochs").read_text()) <= 8


@pytest.fixture
def mlflow_server(tmp_path):
    port = servers.free_port()
    store = f"--backend-store-uri={(tmp_path / 'store').as_uri()}"
    command = [sys.executable, "-m", "mlflow", "server", store, "--workers=1", f"--port={port}"]
    variables = {"MLFLOW_ALLOW_FILE_STORE": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | variables, start_new_session=True
    ) as server:
        try:
            wait_for(lambda: servers._listens("127.0.0.1", port), 120)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(server.pid, signal.SIGKILL)


@pytest.mark.framework
def test_trackers_stay_offline_whatever_the_script_says(project, monkeypatch, mlflow_server):
    monkeypatch.setenv("WANDB_BASE_URL", mlflow_server)  # a fault must reach no other machine
    write_job(
        f"""
        import time, mlflow, wandb
        mlflow.set_tracking_uri("{mlflow_server}")
        mlflow.set_experiment("junk")
        mlflow.log_metric("loss", 1)
        mlflow.log_text("junk", "junk.txt")
        mlflow.MlflowClient("{mlflow_server}").create_run("0")
        mlflow.MlflowClient("{mlflow_server}").create_registered_model("junk")
        assert wandb.init(mode="online", dir=".").offline
        """,
        EPOCHS,
    )
    before = contents(project)
    estimate(after(NO_NAMESPACES), *JOB)
    assert contents(project) == before

    def ask(route, **body):
        url = f"{mlflow_server}/api/2.0/mlflow/{route}"
        content = json.dumps(body).encode() if body else None
        request = urllib.request.Request(url, content, {"Content-Type": "application/json"})
        with urllib.request.urlopen(request) as reply:
            return json.load(reply)

    experiments = ask("experiments/search", max_results=9)["experiments"]
    assert [experiment["name"] for experiment in experiments] == ["Default"]
    assert not ask("runs/search", experiment_ids=["0"]).get("runs")
    assert not ask("registered-models/search").get("registered_models")
