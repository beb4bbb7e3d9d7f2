import functools
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from rig import (
    journal_paths,
    learning_curve,
    loop,
    reports,
    steps,
    stop_check,
    tracker,
    wait_for,
)

from traineta import Patience
from traineta.history import database, earlier_runs, shared
from traineta.portable import background

RULE = Patience(10)

pytestmark = pytest.mark.usefixtures("either_database")


def start(clock, rule=RULE, **keywords):
    return tracker(
        clock, **{"max_epochs": 500, "stop": rule, "record": True, "name": "a"} | keywords
    )


def record(clock, values, rule=RULE, **keywords):
    with start(clock, rule, **keywords) as eta:
        reports(eta, clock, values[: rule and stop_check(rule, values)])


def stop_after(clock, values, rule=RULE, **keywords):
    eta = start(clock, rule, **keywords)
    reports(eta, clock, values)
    return eta.forecast().stop


def long_curve(seed):
    return learning_curve(500, seed, best_at=150, noise=0.0001)


@pytest.fixture
def five_runs(clock):
    for seed in range(5):
        record(clock, long_curve(seed))


def miss(stop, truth):
    return abs(np.log(stop.estimate / truth))


@pytest.mark.usefixtures("five_runs")
@pytest.mark.parametrize("checks", [0, 10])
def test_earlier_runs_sharpen_the_stop(clock, checks):
    values = long_curve(9)
    truth = stop_check(RULE, values)
    alone = stop_after(clock, values[:checks], record=False)
    assert miss(stop_after(clock, values[:checks]), truth) < miss(alone, truth) / 2


@pytest.mark.usefixtures("five_runs")
def test_unlike_runs_lose_their_weight(clock):
    values = [5 * value for value in learning_curve(30, best_at=12)]
    values = values[: stop_check(RULE, values) - 2]
    alone = stop_after(clock, values, record=False)
    assert stop_after(clock, values).estimate == alone.estimate


@pytest.mark.usefixtures("five_runs")
def test_runs_of_another_name_are_not_used(clock):
    assert stop_after(clock, [1.0], name="b") == stop_after(clock, [1.0], record=False)


@pytest.mark.parametrize("earlier_rule", [None, Patience(30)])
def test_a_repeated_curve_is_replayed_under_todays_rule(clock, earlier_rule):
    values = learning_curve(200)
    record(clock, values, earlier_rule)
    assert stop_after(clock, values[:3]).estimate == stop_check(RULE, values)


def test_a_resumed_run_counts_once(clock):
    values = learning_curve(200)
    with start(clock) as first:
        reports(first, clock, values[:10])
    with start(clock) as second:
        second.load_state_dict(first.state_dict())
        reports(second, clock, values[10 : stop_check(RULE, values)])
    third = start(clock)
    reports(third, clock, values[:2])
    assert "from 1 earlier run," in third.forecast().reason
    assert third.forecast().stop.estimate == stop_check(RULE, values)


def test_the_pace_and_a_streams_length_are_known_before_the_first_step(clock):
    with start(clock, None, max_epochs=4) as eta:
        for _ in range(4):
            loop(eta.train(iter(range(50))), clock, 1)
            reports(eta, clock, [1.0], seconds=10)
    assert start(clock, None, max_epochs=10).forecast().remaining.estimate == pytest.approx(600)


def test_a_slow_first_epoch_is_expected_even_at_another_pace(clock):
    with start(clock, None, max_epochs=5) as eta:
        for seconds in (30, 10, 10, 10, 10):
            reports(eta, clock, [1.0], seconds)
    eta = start(clock, None, max_epochs=5)
    reports(eta, clock, [1.0], 60)
    assert eta.forecast().remaining.estimate == pytest.approx(4 * 20)


@pytest.fixture
def named_database(tmp_path, monkeypatch, either_database):
    url = os.environ.get("TRAINETA_DATABASE", f"sqlite:///{tmp_path}/shared.sqlite")
    monkeypatch.setenv("TRAINETA_DATABASE", url)


@pytest.mark.usefixtures("five_runs")
def test_the_index_is_rebuilt_from_the_journals_that_can_be_read(clock):
    before = stop_after(clock, [])
    with database.connect() as connection:
        database.RUNS.metadata.drop_all(connection)
        connection.exec_driver_sql("DROP TABLE traineta_version")
        connection.commit()
    journal_paths()[0].with_name("damaged.jsonl").write_text("{\n")
    assert start(clock).forecast().stop == before


def test_a_history_that_hangs_holds_up_no_step(clock, monkeypatch):
    record(clock, learning_curve(100))
    released = threading.Event()
    for module in (earlier_runs, shared):
        held = functools.partial(
            lambda real, *it: released.wait() and real(*it), module.read_summaries
        )
        monkeypatch.setattr(module, "read_summaries", held)
    monkeypatch.setattr(background, "LONGEST_WAIT_S", 0.01)
    eta = start(clock, max_steps=100, validate_every=5)
    steps(eta, clock, 3, 1)
    assert "earlier run" not in eta.forecast().reason
    released.set()
    assert wait_for(lambda: "1 earlier run" in eta.forecast().reason)


@pytest.mark.usefixtures("guard_on", "named_database")
@pytest.mark.parametrize("fault", ["newer", "TRAINETA_DATABASE"])
def test_a_broken_database_gives_one_warning(clock, monkeypatch, fault):
    record(clock, learning_curve(100))
    if fault == "newer":
        with database.connect() as connection:
            connection.exec_driver_sql("UPDATE traineta_version SET version_num = '9999'")
            connection.commit()
    else:
        monkeypatch.setenv("TRAINETA_DATABASE", "no url")
    with pytest.warns(RuntimeWarning, match=fault) as heard:
        record(clock, learning_curve(100))
    assert len(heard) == 1
    assert len(journal_paths()) == 2


@pytest.mark.usefixtures("named_database")
def test_homes_can_share_a_database(clock, tmp_path, monkeypatch):
    record(clock, learning_curve(100))
    monkeypatch.setenv("TRAINETA_HOME", str(tmp_path / "elsewhere"))
    eta = start(clock)
    assert "1 earlier run" in eta.forecast().reason


@pytest.mark.usefixtures("named_database")
def test_runs_that_start_at_once_all_get_on_record():
    code = "import traineta\nwith traineta.Tracker(display=False) as eta: eta.report(1)"
    command = [sys.executable, "-c", f"import traineta.history.shared; {code}"]
    sweep = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(4)]
    assert [process.communicate()[1] for process in sweep] == [b""] * 4
    with database.connect() as connection:
        assert len(connection.execute(database.RUNS.select()).all()) == 4


def test_the_migrations_give_the_table_that_the_code_expects():
    with database.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "traineta_version"})
        assert context.get_current_revision() == database.REVISION
        assert compare_metadata(context, database.RUNS.metadata) == []


def test_runs_that_a_less_patient_rule_cut_short_are_not_taken_for_long_ones(clock):
    def stop_at_15(seed, patience, record):
        rule, values = Patience(patience), learning_curve(200, seed, best_at=12, noise=0.001)
        with tracker(clock, max_epochs=200, stop=rule, record=record, name="raised") as eta:
            reports(eta, clock, values[:15])
            estimate = eta.forecast().stop.estimate
            reports(eta, clock, values[15 : stop_check(rule, values)])
        return abs(estimate - stop_check(rule, values))

    stop_at_15(0, 7, True), stop_at_15(1, 7, True)
    assert stop_at_15(2, 14, True) <= stop_at_15(2, 14, False)
