"""What MLflow and W&B really write."""

import hashlib
import random
import time
from collections import Counter
from pathlib import Path

import mlflow
import pytest
import servers
import wandb
from mlflow.entities import Metric
from mlflow.store.tracking.rest_store import RestStore
from rig import answer, journal_paths, python, refusal, watched

from traineta.history import journal
from traineta.logs.find import logs_at
from traineta.logs.readers import mlflow_stores
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides

pytestmark = pytest.mark.framework


VALUES = [0.9, 0.7, 0.6, 0.65, 0.62]
SETTINGS = {"max_epochs": 40, "early_stopping_patience": 6, "token": "hunter2"}
KEYS = "state", "checks", "max_checks", "patience", "metric", "last"


def gist(facts):
    return tuple(facts[key] for key in KEYS)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with servers.mlflow_server(tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture(params=["folder", "sqlite", "server"])
def store(request, tmp_path, monkeypatch):
    """A client with an experiment of its own, and what a user would name."""
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setattr(mlflow_stores, "ASKED_EVERY_S", 0)
    monkeypatch.chdir(tmp_path)
    where, uri = {
        "folder": lambda: (tmp_path / "mlruns", (tmp_path / "mlruns").as_uri()),
        "sqlite": lambda: (tmp_path / "mlflow.db", f"sqlite:///{tmp_path}/mlflow.db"),
        "server": lambda: (request.getfixturevalue("server"),) * 2,
    }[request.param]()
    client = mlflow.MlflowClient(uri)
    client.experiment = client.create_experiment(tmp_path.name)
    return client, f"{where}/#/experiments/{client.experiment}" if where == uri else where


def logged_run(client, values, ago_s=0, with_steps=True, settings=SETTINGS):
    began_ms = int((time.time() - ago_s - 60 * len(values)) * 1000)
    run = client.create_run(client.experiment, start_time=began_ms).info.run_id
    for name, value in settings.items():
        client.log_param(run, name, value)
    for epoch, value in enumerate(values):
        at_ms = began_ms + 60_000 * (epoch + 1)
        client.log_metric(run, "train/loss", 0.5, at_ms, epoch * with_steps)
        client.log_metric(run, "val/loss", value, at_ms, epoch * with_steps)
    return run


def test_mlflow_is_watched_imported_and_reported(store):
    client, where = store
    client.set_terminated(earlier := logged_run(client, [3, 2, 1], ago_s=9000, with_steps=False))
    time.sleep(2.1 if Path(where).is_dir() else 0)  # a folder's time is that of its files
    run_id = logged_run(client, VALUES)
    run = latest_run(Path(where), Overrides(), to_the_end=False)
    facts = run.to_dict(run.result(time.time()))
    assert gist(facts) == ("running", 5, 40, 6, "val/loss", 0.62)
    assert facts["speed"] == pytest.approx(1 / 60)

    client.log_metric(run_id, "val/loss", 0.5, step=5)
    client.set_terminated(run_id, "FAILED")
    run.poll(to_the_end=False)
    assert gist(run.to_dict(run.result(time.time()))) == ("failed", 6, 40, 6, "val/loss", 0.5)

    one = next(
        Path(where).glob(f"*/{earlier}"), f"{where}/{'runs/' * ('#' in str(where))}{earlier}"
    )
    assert gist(watched(Path(one))) == ("ended", 3, 40, 6, "val/loss", 1)
    assert answer("import", where)["imported"] == 2
    assert "hunter2" not in Path(answer("report", where)["output"]).read_text()


def test_a_run_that_mlflow_closes_after_a_crash_has_only_ended(tmp_path):
    code = f"""
        import mlflow
        mlflow.set_tracking_uri({(tmp_path / "mlruns").as_uri()!r})
        mlflow.start_run()
        mlflow.log_param("epochs", 50)
        for epoch, value in enumerate({VALUES}):
            mlflow.log_metric("val_loss", value, epoch)
        raise MemoryError
    """
    assert "MemoryError" in python(code, env={"MLFLOW_ALLOW_FILE_STORE": "true"}).stderr
    [log] = logs_at(tmp_path / "mlruns")
    assert mlflow_stores.FolderRun(log.path).facts().status == "FINISHED"
    facts = watched(log.path)
    assert (*gist(facts), facts["remaining"]) == ("ended", 5, 50, None, "val_loss", 0.62, None)
    assert watched(log.path, max_epochs=5)["state"] == "finished"
    assert watched(log.path, patience=2)["state"] == "finished"
    answer("import", log.path)
    *_, end = journal.read(journal_paths()[0])[1]
    assert end.outcome == "abandoned"


@pytest.mark.parametrize("store", ["folder"], indirect=True)
@pytest.mark.parametrize(("cap", "state"), [(100, "ended"), (4, "finished")])
def test_a_closed_run_with_no_validation_has_finished_only_at_its_cap(store, cap, state):
    client, where = store
    run_id = client.create_run(client.experiment).info.run_id
    client.log_param(run_id, "max_steps", cap)
    for step in range(1, 5):
        client.log_metric(run_id, "loss", 1 / step, int(time.time() * 1000) + step, step)
    client.set_terminated(run_id)
    assert watched(where)["state"] == state


@pytest.mark.parametrize("store", ["folder"], indirect=True)
def test_mlflows_models_and_deleted_runs_are_no_runs(store):
    client, where = store
    run_id = logged_run(client, VALUES)
    model = client.create_logged_model(client.experiment, source_run_id=run_id)
    client.log_metric(run_id, "size", 1, model_id=model.model_id)
    client.delete_run(logged_run(client, [3, 2]))
    assert [log.path.name for log in logs_at(Path(where))] == [run_id]


@pytest.mark.parametrize(
    ("settings", "cap", "patience"),
    [
        ({"num_boost_round": 500, "early_stopping_rounds": 9}, 500, 9),
        ({"n_estimators": 80}, 80, None),
        ({"num_iterations": 80}, 80, None),
        ({"early_stopping": False, "early_stopping_patience": 5}, None, 5),
        ({"early_stopping": False, "num_beams": 1, "patience": 5}, None, 5),
        ({"early_stopping": False, "patience": 5}, None, None),
        ({"use_early_stopping": False, "early_stopping_patience": 5}, None, None),
    ],
)
def test_the_cap_and_the_patience_among_logged_settings(
    tmp_path, monkeypatch, settings, cap, patience
):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    client = mlflow.MlflowClient((tmp_path / "mlruns").as_uri())
    client.experiment = client.create_experiment("trees")
    logged_run(client, VALUES, settings=settings)
    facts = watched(Path((tmp_path / "mlruns").as_uri()))
    assert (facts["max_checks"], facts["patience"]) == (cap, patience)


def test_databricks_urls_name_a_server_an_experiment_and_a_run(server):
    client = mlflow.MlflowClient(server)
    experiment = client.experiment = client.create_experiment("pages")
    earlier = logged_run(client, [3, 2], ago_s=9000)
    logged_run(client, VALUES)
    checks_by_page = {
        f"/ml/experiments/{experiment}?o=77": 5,
        f"/ml/experiments/{experiment}/runs/{earlier}?o=77": 2,
        f"/ml/experiments/{experiment}/runs/{earlier}/model-metrics": 2,
        f"?o=77#mlflow/experiments/{experiment}/runs/{earlier}": 2,
        f"/?o=77#mlflow/experiments/{experiment}": 5,
    }
    found = {page: watched(Path(server + page))["checks"] for page in checks_by_page}
    assert found == checks_by_page


def test_a_server_is_asked_only_for_what_is_new_and_in_use(server, monkeypatch):
    def counted(*arguments, **keywords):
        page = get_history(*arguments, **keywords)
        fetched.update(metric.key for metric in page)
        return page

    def log(name, steps):
        metrics = [Metric(name, 1 / (step + 1), began_ms + step, step) for step in steps]
        client.log_batch(run_id, metrics)

    def newly_fetched():
        fetched.clear()
        run.poll(to_the_end=False)
        return fetched

    fetched = Counter()
    get_history = RestStore.get_metric_history
    monkeypatch.setattr(RestStore, "get_metric_history", counted)
    monkeypatch.setattr(mlflow_stores, "ASKED_EVERY_S", 0)
    client = mlflow.MlflowClient(server)
    run_id = client.create_run(client.create_experiment("long")).info.run_id
    began_ms = int(time.time() * 1000) - 9000
    for name in ("train/loss", "grad_norm"):
        log(name, range(300))
    log("val/loss", [99, 199, 299])
    run = latest_run(Path(server, "#/experiments/0/runs", run_id), Overrides(), to_the_end=False)
    assert fetched == {"train/loss": 300, "val/loss": 3}
    assert newly_fetched() == {}

    log("train/loss", range(300, 400))
    log("system/cpu_utilization_percentage", [5000])
    assert (newly_fetched(), run.liveness.heard) == ({}, (began_ms + 399) / 1000)
    log("val/loss", [399])
    assert newly_fetched() == {"train/loss": 101, "val/loss": 2}
    assert run.state.checks.values == [1 / 100, 1 / 200, 1 / 300, 1 / 400]

    # A value that arrives late moves the others on, so the whole history is read again.
    log("val/loss", [50, 499])
    run.poll(to_the_end=False)
    assert run.source.last_value(run.state) == 1 / 500


def test_a_database_is_found_by_its_folder_or_url_and_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    client.experiment = "0"
    run_id = logged_run(client, VALUES)
    before = hashlib.sha256((tmp_path / "mlflow.db").read_bytes()).digest()
    absolute = f"sqlite:///{tmp_path}/mlflow.db"
    for where in (tmp_path, "sqlite:///mlflow.db", f"{absolute}?timeout=9", f"{absolute}/{run_id}"):
        assert answer("watch", where, "--once")["checks"] == 5
    assert hashlib.sha256((tmp_path / "mlflow.db").read_bytes()).digest() == before


def test_a_server_that_has_no_such_run_or_a_login_in_its_url_is_refused(server):
    assert "RESOURCE_DOES_NOT_EXIST" in refusal(
        "watch", "--once", f"{server}/#/experiments/0/runs/{'0' * 32}"
    )
    said = refusal("watch", "--once", server.replace("//", "//me:hunter2@"))
    assert ("MLFLOW_TRACKING_PASSWORD" in said, "hunter2" in said) == (True, False)


@pytest.fixture(scope="module")
def wandb_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with wandb.init(mode="offline", dir=folder, config={"trainer": SETTINGS}) as run:
        for epoch, value in enumerate(VALUES):
            for _ in range(3):
                run.log({"train/loss": 0.5, "note": "long " * 3000})  # to cross the blocks
            run.log({"val": {"loss": value}, "epoch": epoch})
            time.sleep(0.02)
    wandb.teardown()
    return folder


def test_wandb_is_watched_imported_and_reported(wandb_folder, tmp_path):
    for path in (wandb_folder, wandb_folder / "wandb" / "latest-run"):
        facts = watched(path)
        assert (*gist(facts), facts["speed"] > 0) == ("finished", 5, 40, 6, "val/loss", 0.62, True)
    assert answer("import", wandb_folder)["imported"] == 1
    answer("report", wandb_folder, "--output", tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_a_wandb_file_that_is_cut_anywhere_and_grows_gives_the_same(wandb_folder, tmp_path):
    whole = next(wandb_folder.glob("wandb/offline*/*.wandb")).read_bytes()
    cuts = sorted(random.Random(0).sample(range(len(whole) // 3, len(whole)), 30))
    (path := tmp_path / "run-cut.wandb").write_bytes(whole[: cuts[0]])
    run = latest_run(path, Overrides(), to_the_end=False)
    for size in (*cuts, len(whole)):
        path.write_bytes(whole[:size])
        run.poll(to_the_end=False)
        assert run.state.checks.values == VALUES[: run.state.progress.checks]
    assert (run.state.progress.checks, run.source.outcome) == (5, "finished")


@pytest.mark.parametrize(("package", "named"), [("wandb", "wandb"), ("mlflow", "mlflow-skinny")])
def test_a_missing_package_is_named(package, named, wandb_folder):
    where = str(wandb_folder) if package == "wandb" else "http://127.0.0.1:1"
    code = f"import sys; sys.modules[{package!r}], sys.argv[1:] = None, ['watch', {where!r}]"
    done = python(f"{code}; import traineta.__main__")
    assert (done.returncode, done.stderr.endswith(f"pip install {named}\n")) == (2, True)
