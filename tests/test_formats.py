"""What each released version has stored must still open. Add samples, and never change one."""

import gzip
import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from dataclasses import fields, replace
from pathlib import Path
from typing import get_args

import pytest
from rig import answer, digits, python, refusal, reports, tracker

from traineta import Job, Patience
from traineta.distribution import from_values, summary
from traineta.forecast.state import events
from traineta.history import database, earlier_runs, index, journal, ledger, stored
from traineta.history.indexer import JournalIndexer
from traineta.history.snapshot import RunSnapshot
from traineta.history.summary import Summary
from traineta.integrations import _pickles

SAMPLES = Path(__file__).with_name("formats")
JOURNALS = SAMPLES / "journal-1"
RELEASED = SAMPLES / "written-by-6880d76"
SECOND_RELEASE = SAMPLES / "written-by-fe5ae4f"


def test_the_sample_journals_hold_every_kind_of_event():
    kinds = {type(event) for path in JOURNALS.iterdir() for event in journal.read(path)[1]}
    assert kinds == set(get_args(events.Event))


@pytest.mark.parametrize(
    ("name", "checks", "last"),
    [
        ("tracked", 6, 0.55),
        ("monitored", 4, None),
        ("imported", 3, 0.75),
        ("summarised", 4, 0.65),
        ("attached", 3, 0.5),
        ("job", 3, 0.5),
        ("thinned", 2, 0.5),
    ],
)
def test_a_journal_of_version_1(name, checks, last, tmp_path):
    facts = answer("watch", JOURNALS / f"{name}.jsonl", "--once")
    assert (facts["state"], facts["checks"], facts["last"]) == ("finished", checks, last)
    answer("report", JOURNALS / f"{name}.jsonl", "--output", tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_database_of_revision_0001(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "history.sqlite")) as connection:
        connection.executescript((SAMPLES / "database-0001.sql").read_text())
    assert {run["id"]: run["done"] for run in answer("ls")["runs"]} == {
        "tracked": 6,
        "monitored": 4,
        "imported": 3,
    }
    with database.connect() as connection:
        assert index.summary(connection, "tracked").values == [0.9, 0.7, 0.6, 0.5, 0.52, 0.55]
        assert index.summary(connection, "monitored").profile.steady.seconds == 10
        assert ledger.load_on(connection, "nfs server:/data").peak == 1e9


@pytest.mark.parametrize(
    ("version", "stop"), [(1, (100, 53, 315)), (2, (124, 60, 232)), (3, (124, 60, 232))]
)
def test_a_model_of_each_version(clock, version, stop):
    method = SAMPLES / f"model-{version}.npz"
    eta = tracker(clock, max_epochs=500, stop=Patience(10), method=method)
    reports(eta, clock, [1 / check for check in range(1, 31)])
    assert tuple(eta.forecast().to_dict()["stop"].values()) == pytest.approx(stop, abs=1)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_model_of_each_version_times_a_sweep(clock, version):
    method = SAMPLES / f"model-{version}.npz"
    with Job(parts=30, method=method, clock=clock, display=False, record=False) as job:
        for trial in range(20):
            with job.begin(params={"seed": trial}):
                clock.pass_(100)
        left = job.forecast().remaining
    assert 800 < left.quantile(0.1) < left.estimate < left.quantile(0.9) < 1200


def test_a_state_dict_of_version_1(clock):
    eta = tracker(clock, max_epochs=9, stop=Patience(2))
    eta.load_state_dict(json.loads((SAMPLES / "state-1.json").read_text()))
    assert (eta.should_stop, eta.forecast().stop.estimate) == (True, 6)


def test_a_newer_journal_or_database_is_refused_by_name(home, tmp_path):
    text = (JOURNALS / "tracked.jsonl").read_text()
    (tmp_path / "next.jsonl").write_text(
        text.replace('"traineta_journal":1', '"traineta_journal":2')
    )
    assert "next.jsonl was written by a newer traineta" in refusal("watch", tmp_path / "next.jsonl")
    with database.connect() as connection:
        connection.exec_driver_sql("UPDATE traineta_version SET version_num = '9999'")
        connection.commit()
    assert "history.sqlite is from a newer traineta" in refusal("ls")


def holds(whole, part):
    """Whether `whole` has all that `part` has, at any depth. It may have more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part or (whole != whole and part != part)


def test_every_field_has_a_stored_key_of_its_own():
    assert set(stored.TAGS) == set(get_args(events.Event))
    formats = [events.Started, RunSnapshot, Summary, *set(stored.TAGS) - {events.Summarised}]
    for kind in formats:  # it grows meanwhile
        assert kind in stored.KEYS
        formats += stored._inner_kinds(kind).values()
    for kind, keys in stored.KEYS.items():
        assert set(keys) == {field.name for field in fields(kind)}, kind
        assert len(set(keys.values())) == len(keys)


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("*.jsonl")), ids=lambda path: path.stem)
def test_a_journal_is_written_again_with_the_same_tags_keys_and_values(path):
    """But for what is told by other events today, which the next test is about."""
    started, record = journal.read(path)
    ours = [json.loads(journal.encode(it)) for it in (started, *record)]
    theirs = [json.loads(line) for line in path.read_text().splitlines()]
    if any(it.get("event") == "advanced" for it in theirs):
        told_anew = ("advanced", "fit_began", "replanned", "reached", "estimated")
        ours, theirs = (
            [it for it in part if it.get("event") not in told_anew] for part in (ours, theirs)
        )
        theirs[1].pop("expected_s", None)
    assert holds(ours, theirs)


def test_a_commands_positions_and_estimate_as_6880d76_stored_them():
    record = list(journal.read(JOURNALS / "monitored.jsonl")[1])
    [estimated] = [it for it in record if isinstance(it, events.Estimated)]
    [plan] = [it.plan for it in record if isinstance(it, events.FitBegan)]
    reached = [(it.at, it.done) for it in record if isinstance(it, events.Reached)]
    assert summary(from_values(estimated.seconds)) == pytest.approx(
        {"estimate": 45, "low": 40, "high": 50}, abs=0.02
    )
    assert (plan.max_epochs, plan.read_from) == (4, "epochs")
    assert reached == [(5, 0), (15, 1), (25, 2), (35, 3), (45, 4)]


def test_an_event_of_a_later_version_is_passed_over(tmp_path):
    header, *lines = (JOURNALS / "imported.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "run.jsonl").write_text("".join([header, '{"event":"new","at":0}\n', *lines]))
    assert len(list(journal.read(tmp_path / "run.jsonl")[1])) == len(lines)


@pytest.mark.parametrize(("column", "kind"), [("card", RunSnapshot), ("summary", Summary)])
@pytest.mark.parametrize(("release", "count"), [(RELEASED, 5), (SECOND_RELEASE, 6)])
def test_the_json_in_the_database_is_written_again_as_it_was(release, count, column, kind):
    uri = f"{(release / 'home' / 'history.sqlite').as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        rows = connection.execute(f"SELECT {column} FROM traineta_runs").fetchall()
    records = [json.loads(text) for (text,) in rows]
    assert len(records) == count
    assert holds([stored.to_record(stored.from_record(it, kind)) for it in records], records)


@pytest.mark.parametrize("with_its_database", [True, False])
def test_a_released_home(home, tmp_path, with_its_database):
    shutil.copytree(RELEASED / "home", home)
    if not with_its_database:
        (home / "history.sqlite").unlink()
    runs = answer("ls")["runs"]
    assert [(run["name"], run["state"], run["done"], run["cap"]) for run in runs] == [
        ("vision/tracked.py", "finished", 6, 30),
        ("vision/train.py", "finished", 5, 5),
        ("vision/tracked", "finished", 6, 30),
        ("vision", "abandoned", 4, None),
    ]
    for run in runs:
        assert answer("watch", run["id"], "--once")["checks"] == run["done"]
        answer("report", run["id"], "--output", tmp_path / "report.html")
        assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")
    eta = tracker(max_epochs=30, stop=Patience(3), name="vision/tracked", record=True)
    assert "from 2 earlier runs" in eta.forecast().reason


@pytest.fixture
def second_home(home):
    """The home that fe5ae4f has written, as that of the test."""
    shutil.copytree(SECOND_RELEASE / "home", home)
    for packed in home.rglob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return home


@pytest.mark.parametrize("with_its_database", [True, False])
def test_a_home_with_a_job_printed_folds_and_a_long_run(second_home, tmp_path, with_its_database):
    if not with_its_database:
        (second_home / "history.sqlite").unlink()
    folds, job, long = sorted(answer("ls")["runs"], key=lambda run: run["name"])
    assert (folds["name"], folds["parts"]) == ("vision/folds", {"done": 3, "total": 3})
    assert (long["name"], long["done"], long["cap"]) == ("vision/long", 800, 900)
    assert (job["name"], job["parts"]) == ("vision/job", {"done": 3, "total": 3})
    for run, checks in (folds, 4), (long, 800), (job, 5):
        facts = answer("watch", run["id"], "--once")
        assert (facts["state"], facts["checks"]) == ("finished", checks)
        answer("report", run["id"], "--output", tmp_path / "report.html")
        assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_database_with_a0001_comes_to_one_series(second_home):
    def rows(query):
        with closing(sqlite3.connect(second_home / "history.sqlite")) as connection:
            return connection.execute(query).fetchall()

    assert rows("SELECT * FROM traineta_additions") == [("a0001",)]
    before = rows("SELECT * FROM traineta_runs")
    with database.connect() as connection:
        [long] = index.named(connection, "vision/long", 9)
    assert len(long.values) == 800
    assert rows("SELECT * FROM traineta_runs") == before
    assert rows("SELECT * FROM traineta_version") == [(database.REVISION,)]
    assert not rows("SELECT * FROM sqlite_master WHERE name = 'traineta_additions'")


def test_released_journals_give_the_summaries_that_were_stored_of_them(second_home, monkeypatch):
    monkeypatch.setattr(journal, "RECENT_BYTES", 2000)
    paths = list(second_home.rglob("*.jsonl"))
    assert len(paths) == 6
    for path in paths:
        indexer = JournalIndexer(path)
        indexer.catch_up()
        with database.connect() as connection:
            kept = index.summary(connection, path.stem)
        replayed = replace(indexer.summary(), workload=None)  # which they did not store
        # Their last digits depend on NumPy's version.
        assert replayed.seconds_per_phase == pytest.approx(kept.seconds_per_phase, rel=1e-9)
        assert replace(replayed, seconds_per_phase=kept.seconds_per_phase) == kept
    [cached] = earlier_runs.read_summaries("vision/long", 9, but="")
    assert len(cached.values) == 800


@pytest.mark.parametrize("fits", [True, False])
def test_a_released_long_journal_opens_whether_its_summaries_fit(second_home, monkeypatch, fits):
    """If they no longer do, since the state's classes have changed, only the second case stays."""
    monkeypatch.setattr(journal, "RECENT_BYTES", 2000)
    if not fits:
        monkeypatch.setattr(stored, "summary_layout", lambda: "another")
    [path] = second_home.glob("runs/vision-long-*/*.jsonl")
    skimmed = list(journal.JournalReader(path, skims=True).new_events())
    assert any(isinstance(event, events.Summarised) for event in skimmed) == fits
    indexer = JournalIndexer(path)
    indexer.catch_up()
    with database.connect() as connection:
        assert replace(indexer.summary(), workload=None) == index.summary(connection, path.stem)


def test_a_released_pickled_tracker_carries_on():
    eta = pickle.loads((SECOND_RELEASE / "tracker.pickle").read_bytes())
    assert eta.state_dict()["values"] == [5, 4, 3, 3.5]
    assert eta.state_dict()["progress"]["batches"] == 16
    eta.report(2.995)  # within its min_delta
    assert not eta.should_stop
    eta.report(3.6)
    assert eta.should_stop


def test_a_patience_is_pickled_by_its_public_name_and_loaded_by_any_that_it_had():
    rule = Patience(3, 0.5, "max")
    pickled = pickle.dumps(rule, 0)
    assert b"ctraineta\nPatience\n" in pickled
    for module in (b"traineta", b"traineta.portable.patience", b"traineta.stopping.rules"):
        older = pickled.replace(b"ctraineta\n", b"c%s\n" % module)
        assert python(f"import pickle; print(pickle.loads({older!r}))").stdout == f"{rule}\n"


def test_every_name_that_6880d76_could_pickle_in_a_callback_is_found():
    for module, members in _pickles.RELEASED_NAMES.items():
        for member in members:
            assert callable(pickle.loads(f"c{module}\n{member}\n.".encode()))


@pytest.mark.framework
def test_a_released_pickled_callback_follows_another_study():
    import optuna

    eta = pickle.loads((SECOND_RELEASE / "eta-optuna.pickle").read_bytes())
    study = optuna.create_study()
    study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=3, callbacks=[eta])
    assert (eta.forecast().fraction, eta.forecast().remaining.estimate) == (1, 0)
    assert b"traineta.portable" not in pickle.dumps(eta)


def test_a_released_state_dict_is_loaded_whole_and_saved_as_it_was(clock):
    saved = json.loads((RELEASED / "state_dict.json").read_text())
    eta = tracker(clock, max_epochs=30, stop=Patience(3))
    eta.load_state_dict(saved)
    assert eta.state_dict() | {"run_id": saved["run_id"]} == saved
    assert eta.forecast().remaining.estimate > 0
    reports(eta, clock, [0.61, 0.63])
    assert eta.should_stop


@pytest.mark.framework
def test_a_released_lightning_checkpoint():
    import lightning
    import torch

    from traineta.integrations.lightning import ETA

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            return self.layer(batch).sum()

        def validation_step(self, batch):
            self.log("val_loss", 3.6)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    eta, data = ETA(display=False), torch.utils.data.DataLoader(torch.ones(4, 1), 2)
    callbacks = [lightning.pytorch.callbacks.EarlyStopping("val_loss", patience=3), eta]
    trainer = lightning.Trainer(
        max_epochs=30, callbacks=callbacks, logger=False, enable_checkpointing=False
    )
    trainer.fit(Model(), data, data, ckpt_path=RELEASED / "lightning.ckpt")
    assert eta.state_dict()["values"] == pytest.approx([5, 4, 3, 3.5, 3.6, 3.6])
    assert eta.forecast().stop.estimate == 6


@pytest.mark.framework
@pytest.mark.filterwarnings("ignore:traineta forecasts with its own model")
@pytest.mark.parametrize("framework", ["xgboost", "lightgbm"])
@pytest.mark.parametrize("release", [RELEASED, SECOND_RELEASE], ids=lambda path: path.name)
def test_a_released_pickled_callback_follows_another_fit(release, framework):
    """6880d76's for LightGBM was made with a fitted model whose file is gone."""
    import lightgbm
    import xgboost

    eta = pickle.loads((release / f"eta-{framework}.pickle").read_bytes())
    images, labels = digits()
    if framework == "xgboost":
        xgboost.train({}, xgboost.DMatrix(images, labels), 7, callbacks=[eta])
    else:
        lightgbm.train({"verbose": -1}, lightgbm.Dataset(images, labels), 7, callbacks=[eta])
    assert (eta.forecast().stop.estimate, answer("ls")["total"]) == (7, 0)
