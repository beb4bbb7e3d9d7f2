"""Optuna and Ray Tune themselves, with their callbacks and their storages."""

import json
import os
import pickle
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import optuna
import pytest
from rig import answer, journal_paths, python, refusal, traineta, watched

from traineta import Tracker, TrainetaError
from traineta.forecast.state import events
from traineta.history import journal
from traineta.integrations.optuna import ETA
from traineta.logs.readers import optuna_storage

pytestmark = pytest.mark.framework


def objective(trial):
    value = trial.suggest_float("x", 0, 1) + trial.suggest_categorical("kind", [0, 1])
    time.sleep(0.1)
    if trial.number % 4 == 3:
        raise optuna.TrialPruned
    return value


def states():
    record = journal.read(journal_paths()[0])[1]
    return [it.state for it in record if isinstance(it, events.PartEnded)]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_study_is_forecast_and_its_pruned_trials_are_no_failures(workers):
    eta, seen = ETA(n_trials=24, display=False), []

    def look(study, trial):
        seen.append((time.time(), eta.forecast().remaining.estimate))

    optuna.create_study().optimize(objective, n_trials=24, n_jobs=workers, callbacks=[eta, look])
    at, estimate = seen[11]
    assert estimate == pytest.approx(seen[-1][0] - at, rel=0.35)
    assert sorted(states()) == ["finished"] * 18 + ["pruned"] * 6
    assert [(it["state"], it["parts"]) for it in answer("ls")["runs"]] == [
        ("finished", {"done": 24, "total": 24})
    ]


def test_a_run_within_a_trial_joins_and_one_alone_is_listed_as_pruned():
    def train(trial):
        with Tracker(max_epochs=5, display=False) as eta:
            eta.report(1)
            raise optuna.TrialPruned

    optuna.create_study().optimize(train, n_trials=2, callbacks=[ETA(2, display=False)])
    optuna.create_study().optimize(train, n_trials=1)
    assert [it["state"] for it in answer("ls")["runs"]] == ["pruned", "finished"]


def test_a_timeout_or_a_stop_ends_it_and_it_serves_again(clock):
    def stopping(trial):
        clock.pass_(60)
        seen.append(eta.forecast().remaining.estimate)
        if trial.number == 11:
            trial.study.stop()
        return 0

    eta, seen = ETA(timeout=3600, clock=clock, display=False), []
    optuna.create_study().optimize(stopping, callbacks=[eta])
    assert (seen[9], eta.forecast().fraction) == (pytest.approx(3000, rel=0.02), 1)
    again = pickle.loads(pickle.dumps(ETA(n_trials=1, display=False, record=False)))
    optuna.create_study().optimize(lambda trial: 0, n_trials=1, callbacks=[again])
    assert again.forecast().parts == {"done": 1, "total": 1}


def test_wrong_arguments_raise_at_once():
    for keywords in ({"n_trials": 0}, {"timeout": "1h"}):
        with pytest.raises(TrainetaError, match=next(iter(keywords))):
            ETA(**keywords)


@pytest.fixture(
    params=["file", "url", "journal", pytest.param("postgresql", marks=pytest.mark.server)]
)
def storage(request, tmp_path, monkeypatch):
    """What Optuna is given, and what `watch` is."""
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    url = f"sqlite:///{tmp_path}/optuna.db"
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        yield url.replace("postgresql://", "postgresql+psycopg://"), url
    elif request.param == "journal":
        backend = optuna.storages.journal.JournalFileBackend(str(tmp_path / "optuna.log"))
        yield optuna.storages.JournalStorage(backend), tmp_path / "optuna.log"
    else:
        yield url, url if request.param == "url" else tmp_path / "optuna.db"
    monkeypatch.undo()
    time.tzset()


@pytest.mark.timed
def test_a_storage_is_watched(storage):
    optuna.create_study(storage=storage[0]).optimize(objective, n_trials=1)
    study = optuna.create_study(storage=storage[0], study_name="shared")
    study.optimize(objective, n_trials=9, n_jobs=2)
    times = [it.duration.total_seconds() for it in study.trials]
    facts = answer("watch", storage[1], "--once", "--parts", 109)
    assert (facts["state"], facts["parts"]) == ("running", {"done": 9, "total": 109})
    assert facts["last"] == study.trials[-1].value
    assert facts["remaining"]["estimate"] == pytest.approx(50 * sum(times) / 9, rel=0.6)
    assert "of 2 studies, shared is the latest" in " ".join(facts["assumptions"])
    assert "--parts" in answer("watch", storage[1], "--once")["reason"]
    assert "shared: finished in" in traineta("watch", storage[1], "--parts", 9).stdout


def test_a_pause_and_a_trial_that_was_left_behind_do_not_count(tmp_path):
    study, now = optuna.create_study(storage=f"sqlite:///{tmp_path}/optuna.db"), datetime.now()
    for minutes_ago in [5000, 4999, 4998, *range(10, 0, -1)]:
        trial = optuna.trial.create_trial(value=1)
        if minutes_ago == 4998:
            trial = optuna.trial.create_trial(state=optuna.trial.TrialState.RUNNING)
        else:
            trial.datetime_complete = now - timedelta(minutes=minutes_ago - 1)
        trial.datetime_start = now - timedelta(minutes=minutes_ago)
        study.add_trial(trial)
    facts = watched(tmp_path / "optuna.db", parts=22)
    assert facts["parts"] == {"done": 12, "total": 22}
    assert facts["remaining"]["estimate"] == pytest.approx(600, rel=0.05)


def add_trial(study, began_minutes_ago, minutes=1, state="COMPLETE"):
    value = 1 if state == "COMPLETE" else None
    trial = optuna.trial.create_trial(value=value, state=optuna.trial.TrialState[state])
    trial.datetime_start = datetime.now() - timedelta(minutes=began_minutes_ago)
    trial.datetime_complete = trial.datetime_start + timedelta(minutes=minutes)
    study.add_trial(trial)


def execute(database, *statements):
    with closing(sqlite3.connect(database)) as connection, connection:
        for statement in statements:
            connection.execute(statement)


@pytest.fixture(scope="module")
def ten_trials(tmp_path_factory):
    """A database with a trial in each of the ten minutes before its stamp, and that stamp."""
    database = tmp_path_factory.mktemp("study") / "optuna.db"
    study = optuna.create_study(storage=f"sqlite:///{database}")
    for minutes_ago in range(10, 0, -1):
        add_trial(study, minutes_ago)
    return database, study.trials[-1].datetime_complete.timestamp()


@pytest.fixture(params=["JST-9", "CET-1", "PST8"])
def zone(request, monkeypatch):
    monkeypatch.setenv("TZ", request.param)
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("maker", ["4.5.0", "5.0.0"])
@pytest.mark.parametrize("local_count", [0, 4, 10])
def test_the_times_are_true_whichever_versions_made_and_used_a_database(
    ten_trials, zone, tmp_path, maker, local_count
):
    original, ended_at = ten_trials
    database = Path(shutil.copy(original, tmp_path))
    # Before version 5, Optuna stamped in local time.
    execute(
        database,
        f"update version_info set library_version = '{maker}'",
        "update trials set datetime_start = datetime(datetime_start, 'localtime'), "
        f"datetime_complete = datetime(datetime_complete, 'localtime') "
        f"where number < {local_count}",
    )
    os.utime(database, (ended_at, ended_at))
    trials = optuna_storage.latest_study(database)[0].trials
    assert trials[-1].ended == pytest.approx(ended_at, abs=2)
    # West of UTC, older trials in local time only seem to be of an earlier sitting.
    if time.timezone < 0 or local_count != 4:
        assert trials[0].began == pytest.approx(ended_at - 600, abs=30)


@pytest.mark.parametrize(("lost_for", "has_heartbeat"), [(720, False), (9, True)])
def test_a_trial_that_was_failed_long_after_its_death_is_not_timed(
    tmp_path, lost_for, has_heartbeat
):
    study = optuna.create_study(storage=f"sqlite:///{tmp_path}/optuna.db")
    add_trial(study, 20 + lost_for, lost_for, "FAIL")
    for minutes_ago in range(20, 0, -2):
        add_trial(study, minutes_ago, 2)
    if has_heartbeat:
        beat = "select trial_id, datetime_start from trials where number = 0"
        execute(
            tmp_path / "optuna.db", f"insert into trial_heartbeats (trial_id, heartbeat) {beat}"
        )
    facts = watched(tmp_path / "optuna.db", parts=26)
    assert facts["parts"] == {"done": 11, "total": 26}
    assert facts["remaining"]["estimate"] == pytest.approx(1800, rel=0.05)


def on_grid(trial):
    return trial.suggest_int("a", 0, 9) + trial.suggest_int("b", 0, 9)


GRID = {"a": [1, 2, 3], "b": [1, 2]}


def test_a_storage_tells_the_size_of_its_grid(storage):
    study = optuna.create_study(storage=storage[0], sampler=optuna.samplers.GridSampler(GRID))
    study.optimize(on_grid, n_trials=4)
    assert answer("watch", storage[1], "--once")["parts"] == {"done": 4, "total": 6}


@pytest.mark.parametrize(
    ("ending", "is_read"), [("\n", True), ('{"op\n', True), ("?\n{}\n", False)]
)
def test_a_journals_last_line_may_be_blank_or_torn(tmp_path, ending, is_read):
    journal_file = tmp_path / "optuna.log"
    backend = optuna.storages.journal.JournalFileBackend(str(journal_file))
    study = optuna.create_study(storage=optuna.storages.JournalStorage(backend))
    study.optimize(on_grid, n_trials=3)
    journal_file.write_text(journal_file.read_text() + ending)
    if is_read:
        assert watched(journal_file, parts=9)["parts"] == {"done": 3, "total": 9}
    else:
        assert "is damaged at line" in refusal("watch", journal_file, "--once")


def planned_counts(path):
    """The counts that each loop was planned with, in order."""
    counts = {}
    for event in journal.read(path)[1]:
        if isinstance(event, events.PartsPlanned) and event.told_by == "loop":
            counts.setdefault(event.loop, []).append(event.count)
    return list(counts.values())


def test_the_callback_counts_by_a_grid():
    study = optuna.create_study(sampler=optuna.samplers.GridSampler(GRID))
    study.optimize(on_grid, n_trials=100, callbacks=[ETA(100, display=False)])
    assert planned_counts(journal_paths()[0]) == [[100, 6, 6]]


def test_the_callback_ends_with_a_max_trials_callback_that_comes_after_it():
    def every_other_pruned(trial):
        totals.append(eta.forecast().parts["total"])
        if trial.number % 2:
            raise optuna.TrialPruned
        return 0

    totals = []
    eta = ETA(display=False)
    callbacks = [eta, optuna.study.MaxTrialsCallback(20)]
    optuna.create_study().optimize(every_other_pruned, callbacks=callbacks)
    assert totals[20] == pytest.approx(39, abs=2)
    [run] = answer("ls")["runs"]
    assert (run["state"], run["parts"]) == ("finished", {"done": 39, "total": 39})


def test_run_counts_by_a_grid_or_a_max_trials_callback(tmp_path):
    (tmp_path / "tune.py").write_text(
        f"""import optuna
objective = lambda trial: trial.suggest_int("a", 0, 9) + trial.suggest_int("b", 0, 9)
study = optuna.create_study(sampler=optuna.samplers.GridSampler({GRID}))
study.optimize(objective, n_trials=2)
study.optimize(objective, n_trials=100)
study = optuna.create_study()
study.optimize(objective, n_trials=3)
study.optimize(objective, callbacks=[optuna.study.MaxTrialsCallback(8)])
"""
    )
    assert traineta("run", "--", sys.executable, tmp_path / "tune.py").returncode == 0
    assert list(map(set, planned_counts(journal_paths()[0]))) == [{2}, {4}, {3}, {5}]


def test_a_storage_that_cannot_be_read_is_refused_without_its_password(tmp_path, postgres):
    optuna.create_study(storage=f"sqlite:///{tmp_path}/optuna.db")
    assert "no study with a trial" in refusal("watch", tmp_path / "optuna.db", "--once")
    said = refusal("watch", f"{postgres.new_database()}?password=hunter2", "--once")
    assert ("Optuna's storage" in said, "hunter2" in said) == (True, False)


@pytest.mark.timed  # Ray may not start its second worker in time on a busy machine
def test_ray_tune_with_asha_and_with_schedulers_that_pause_trials(tmp_path):
    code = f"""
        import json, os, pathlib, time, ray
        from ray import tune
        from traineta.integrations.ray import ETA

        class Model(tune.Trainable):
            def step(self):
                # Both workers are to take part, however late the second starts.
                workers = pathlib.Path({str(tmp_path)!r}, self.config["name"])
                workers.mkdir(exist_ok=True)
                (workers / str(os.getpid())).touch()
                while len(os.listdir(workers)) < 2:
                    time.sleep(0.05)
                return {{"loss": self.config["x"] + 1 / (self.iteration + 1)}}

            def save_checkpoint(self, folder):
                return {{}}

            def load_checkpoint(self, checkpoint):
                pass

            def reset_config(self, config):
                return True

        class Clock(tune.Callback):
            now = 0

            def on_trial_result(self, **_):
                # A step takes a minute, on each of two workers.
                self.now += 30
                forecast = eta.forecast()
                seen.append([self.now, forecast.remaining and forecast.remaining.estimate])

        ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
        schedulers = {{
            "asha": tune.schedulers.ASHAScheduler(max_t=8, grace_period=2, reduction_factor=2),
            "hyperband": tune.schedulers.HyperBandScheduler(max_t=9),
            "pbt": tune.schedulers.PopulationBasedTraining(
                "training_iteration",
                perturbation_interval=3,
                hyperparam_mutations={{"x": tune.uniform(0, 1)}},
                synch=True,
            ),
        }}
        for name, scheduler in schedulers.items():
            clock, seen = Clock(), []
            eta = ETA(name=name, clock=lambda: clock.now)
            tune.Tuner(
                Model,
                param_space={{
                    "name": name, "x": tune.uniform(0, 1), "kind": tune.grid_search(["a", "b"])
                }},
                tune_config=tune.TuneConfig(
                    num_samples=4, scheduler=scheduler, metric="loss", mode="min", reuse_actors=True
                ),
                run_config=tune.RunConfig(
                    storage_path={str(tmp_path)!r},
                    stop={{"training_iteration": 9}},
                    callbacks=[eta, clock],
                    verbose=0,
                ),
            ).fit()
            print(json.dumps(seen))
    """
    # With no such file in the home, Ray asks the clouds' metadata addresses where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    on_loopback = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    done = python(code, env=on_loopback | {"HOME": str(tmp_path)})
    assert (done.returncode, "RuntimeWarning: traineta" in done.stderr) == (0, False), done.stderr
    assert done.stderr.count("with 8 of 8 trials done.") == 3
    for path in journal_paths():
        record = list(journal.read(path)[1])
        plans = [it for it in record if isinstance(it, events.PartsPlanned)]
        ends = [it.state for it in record if isinstance(it, events.PartEnded)]
        assert (plans[0].count, plans[-1].workers, ends) == (8, 2, ["finished"] * 8)
    # By half way, HyperBand has yet to halve, and no trial of the population has ended.
    _, *pausing = [json.loads(line) for line in done.stdout.splitlines() if line.endswith("]]")]
    # HyperBand's trials that have not begun are timed by those of its longest bracket.
    for seen, tolerance in zip(pausing, (0.6, 0.35), strict=True):
        at, estimate = seen[len(seen) // 2]
        assert estimate == pytest.approx(seen[-1][0] - at, rel=tolerance)
