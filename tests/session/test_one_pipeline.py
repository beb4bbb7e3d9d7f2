"""Every way in forecasts alike, replays as it was shown, and serves the others."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from rig import (
    TRAINETA,
    answer,
    journal_paths,
    learning_curve,
    live_run,
    reports,
    stop_check,
    tracker,
    traineta,
    watched,
)

from traineta import Forecast, Patience
from traineta.forecast.methods import recorded_method
from traineta.forecast.replay import replay
from traineta.forecast.state import events
from traineta.history import journal
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides
from traineta.session.sinks.event_list import EventList

pytestmark = pytest.mark.slow

FORECAST_KEYS = [field.name for field in dataclasses.fields(Forecast)] + ["finish"]
VALUES = [round(value, 4) for value in learning_curve(200, best_at=8)]
STOP = stop_check(Patience(5), VALUES)
JOB = "--", sys.executable, "train.py", "--epochs", 200
PRINTING = f"""
import time
for epoch, value in enumerate({VALUES[:STOP]}, start=1):
    time.sleep(0.15)
    print(f"Epoch {{epoch}}/200 train_loss=0.41 val_loss={{value}}")
"""
TRACKED = f"""
import json, time, traineta
shown = []
with traineta.Tracker(max_epochs=200, stop=traineta.Patience(5), on_forecast=shown.append) as eta:
    reason = eta.forecast().reason
    for value in {VALUES[:STOP]}:
        for _ in eta.train(range(3)):
            time.sleep(0.05)
        eta.report(value, train_loss=0.41)
print(json.dumps([reason, [forecast.to_dict() for forecast in shown]]))
"""


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "train.py").write_text


def run(*flags):
    """The forecasts that `traineta run` shows, and what it says."""
    done = traineta("run", "--json-file", "shown", *flags)
    assert done.returncode == 0, done.stderr
    rows = map(json.loads, Path("shown").read_text().splitlines())
    return [{key: row[key] for key in FORECAST_KEYS} for row in rows], done.stderr


def bare():
    done = subprocess.run([sys.executable, *map(str, JOB[2:])], capture_output=True, check=True)
    return json.loads(done.stdout)


def replayed(path):
    started, record = journal.read(path)
    return [
        it.forecast.to_dict() for it in replay(started, record, recorded_method(started.method))
    ]


def is_within(part, whole):
    """In the same order."""
    rest = iter(whole)
    return all(item in rest for item in part)


def trackers_stops(clock):
    shown = []
    with tracker(clock, max_epochs=200, stop=Patience(5), on_forecast=shown.append) as eta:
        for value in VALUES[:STOP]:
            clock.pass_(1)
            eta.report(value, train_loss=0.41)
    return [forecast.to_dict()["stop"] for forecast in shown]


@pytest.mark.parametrize("flags", [(*JOB, "--patience", 5), ("--patience", 5, *JOB)])
def test_run_forecasts_the_stop_of_a_tracker_that_is_given_the_same_values(train, clock, flags):
    train(PRINTING)
    shown, said = run(*flags)
    assert is_within(trackers_stops(clock), [forecast["stop"] for forecast in shown])
    assert is_within(shown, replayed(journal_paths()[0]))
    assert "Following val_loss (--metric), where lower is better (--mode), with patience 5" in said
    assert f"at epoch {STOP} of 200." in said


def test_with_no_rule_run_says_that_it_assumes_none(train):
    train(PRINTING + "time.sleep(4)")
    shown, said = run(*JOB)
    assert "with no early stop (--patience)" in said
    assert "assumes no early stop (--patience)" in said
    assert {it["stop"]["estimate"] for it in shown[:-1]} == {200}
    assert "no early stop is assumed (--patience" in shown[-2]["reason"]
    assert answer("estimate", "--dry-run", *JOB)["basis"] == "history"


def test_a_tracker_on_the_real_clock_replays_as_it_was_shown(train):
    train(TRACKED)
    shown = bare()[1]
    assert len(shown) > STOP
    assert is_within(shown, replayed(journal_paths()[0]))


def test_run_applies_the_events_of_a_tracker_as_they_are(train, clock):
    train(TRACKED)
    shown, _ = run(*JOB)
    ours, its_own = journal_paths()
    assert is_within(shown, replayed(ours))
    assert is_within(trackers_stops(clock), [forecast["stop"] for forecast in shown])
    assert watched(ours)["last"] == watched(its_own)["last"] == VALUES[STOP - 1]


@pytest.mark.timed
def test_a_partial_run_replays_with_the_values_that_its_profile_holds(train):
    train(PRINTING)
    assert answer("estimate", "--yes", *JOB, "--patience", 5)["seconds"]["estimate"] < 200 * 0.15
    [path] = journal_paths()
    [profile] = [it.profile for it in journal.read(path)[1] if isinstance(it, events.Profiled)]
    count = len(profile.stopping.values)
    assert profile.stopping.values == VALUES[:count]
    assert f"from {count} epochs" in replayed(path)[-2]["reason"]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("epoch,val_loss,elapsed\n", "{0},{1},{2}\n"),
        ("", "Epoch {0}/200\n9/9 - 60s - loss: 0.4100 - val_loss: {1:.4f}\n"),
    ],
    ids=["a table", "console output"],
)
def test_the_import_of_a_log_replays_as_watch_showed_it(train, header, line):
    log, shown = Path("log.txt"), []
    for epoch, value in enumerate(VALUES[:STOP], start=1):
        with log.open("a") as file:
            file.write((header if epoch == 1 else "") + line.format(epoch, value, 60 * epoch))
        os.utime(log, (1e9 + 60 * epoch,) * 2)
        if epoch == 1:
            watching = latest_run(log, Overrides(max_epochs=200), to_the_end=True)
        watching.poll(to_the_end=True)
        shown.append(watching.to_dict(watching.result(1e9 + 60 * epoch))["remaining"])
    answer("import", log)
    again = latest_run(
        journal_paths()[0], Overrides(max_epochs=200), True, (record := EventList(),)
    )
    statuses = replay(again.source.started, record.events, recorded_method("auto"))
    assert all(shown)
    assert is_within(shown, [status.forecast.to_dict()["remaining"] for status in statuses])


@pytest.mark.timed
def test_a_tracked_run_serves_estimate(train):
    train(TRACKED)
    began = time.monotonic()
    bare()
    took_s, found = time.monotonic() - began, answer("estimate", "--dry-run", *JOB)
    assert found["basis"] == "history"
    assert found["seconds"]["estimate"] == pytest.approx(took_s, abs=0.3 * took_s)
    assert found["seconds_to_cap"]["estimate"] > 200 * 0.15


def test_a_process_knows_when_it_began_to_a_fraction_of_a_second():
    before = time.time()
    code = "from traineta.session.sources.own_profile import _began; print(_began())"
    began = float(subprocess.check_output([sys.executable, "-c", code]))
    assert began == pytest.approx(before, abs=0.15)


@pytest.mark.timed
@pytest.mark.parametrize(("ending", "basis"), [("pass", "history"), ("os._exit(1)", None)])
def test_of_several_fits_in_a_process_only_the_whole_serves_estimate(train, ending, basis):
    train(f"""if True:
        import os, time, traineta
        for fold in range(3):
            with traineta.Tracker(max_epochs=4) as eta:
                for epoch in range(4):
                    time.sleep(0.2)
                    eta.report(1)
                if fold == 2:
                    {ending}
    """)
    subprocess.run([sys.executable, *map(str, JOB[2:])])
    found = answer("estimate", "--dry-run", *JOB)
    assert found["basis"] == basis
    assert not basis or found["seconds"]["estimate"] > 3 * 4 * 0.2


def test_a_run_serves_a_tracker_and_a_tracker_serves_a_run(train, tmp_path):
    train(PRINTING)
    run(*JOB)
    train(TRACKED)
    assert "from 1 earlier run" in bare()[0]
    train(PRINTING)
    shown, _ = run(*JOB, "--patience", 5)
    assert "from 2 earlier runs" in shown[STOP // 2]["reason"]
    assert shown[STOP // 2]["stop"]["estimate"] == STOP
    assert {it["name"] for it in answer("ls")["runs"]} == {f"{tmp_path.name}/train"}
    assert len(answer("rm", "--name", f"{tmp_path.name}/train")["removed"]) == 3


def test_watch_draws_on_imported_logs(train):
    rows = [f"{epoch},{value}\n" for epoch, value in enumerate(VALUES)]
    Path("old.csv").write_text("".join(["epoch,val_loss\n", *rows[:50]]))
    Path("new.csv").write_text("".join(["epoch,val_loss\n", *rows[:3]]))
    flags = "watch", "new.csv", "--once", "--patience", 5
    alone = answer(*flags)["stop"]
    answer("import", "old.csv")
    assert answer(*flags)["stop"]["estimate"] == STOP
    assert answer(*flags)["stop"]["high"] < alone["high"]


def test_watch_warns_of_a_time_limit(train):
    with live_run("late", 90_000, limit_s=600):
        [path] = journal_paths()
        assert "will probably miss the time limit" in traineta("watch", path, "--once").stdout
        with subprocess.Popen([*TRAINETA, "watch", path], stderr=subprocess.PIPE) as watch:
            assert any(b"will probably miss the time limit" in line for line in watch.stderr)
            watch.kill()


def test_a_report_has_the_score_of_the_closing_line(clock, capsys, tmp_path):
    with tracker(clock, max_epochs=200, stop=Patience(5), display=True, record=True) as eta:
        reports(eta, clock, VALUES[:STOP], seconds=0.7)
    [score] = re.findall(r"were \d+% off.* of the time", capsys.readouterr().err)
    answer("report", journal_paths()[0], "--output", tmp_path / "report.html")
    assert score in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_epochs_that_are_printed_as_they_begin_all_count(train):
    train("import time\nfor e in range(4): print(f'Epoch {e + 1}/4'); time.sleep(0.5)")
    assert "at epoch 4 of 4." in run(*JOB[:3])[1]
